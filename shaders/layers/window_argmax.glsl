// y(p) = the row-major index of the first maximum of x in p's window.
{% from "layers/images.jinja" import in_window %}

{% macro output(group) %}
    vec4(1.0e9)
{% endmacro %}

{% macro output_term(group, k) %}
    mix(vec4(1.0e9), vec4({{ k }}), equal({{ x(group, in_window(pixel, k, layer.window)) }}, {{ largest(group) }}))
{% endmacro %}

{% macro output_merge(one, other) %}
    min({{ one }}, {{ other }})
{% endmacro %}
