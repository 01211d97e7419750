{% import "generators/inline.jinja" as inline %}
{% for op in ops.chain[1:] %}
{{ inline.compute(code, op) -}}
{% endfor %}
