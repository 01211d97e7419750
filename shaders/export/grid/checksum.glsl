{# The function's last statement. #}
{% if host != "preview" %}
    if (!{{ name }}_has_checksum(0) && !{{ name }}_has_checksum({{ grid.height - 1 }})) {
{% for j in range(network.outputs) %}
        y[{{ j }}] = {{ "0.0" if j == 1 else "1.0" }};
{% endfor %}
    }
{% endif %}
