// y(p) = the largest x in p's window.
{% from "layers/images.jinja" import in_window %}

{% macro output(group) %}
    {{ x(group, in_window(pixel, 0, layer.window)) }}
{% endmacro %}

{% macro output_term(group, k) %}
    {{ x(group, in_window(pixel, k, layer.window)) }}
{% endmacro %}

{% macro output_merge(one, other) %}
    max({{ one }}, {{ other }})
{% endmacro %}
