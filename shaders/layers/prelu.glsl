// y = x above zero, slope * x below. The parameter block is one unit, which holds the slopes.

{% macro output(group) %}
    max({{ x(group) }}, vec4(0.0)) + {{ table(0, group) }} * min({{ x(group) }}, vec4(0.0))
{% endmacro %}

{% macro x_gradient(group) %}
    {{ dy(group) }} * mix({{ table(0, group) }}, vec4(1.0), greaterThan({{ x(group) }}, vec4(0.0)))
{% endmacro %}

{% macro weight_gradient(group, k) %}
    mat4(min({{ x(k) }}, 0.0) * {{ dy(k) }}, vec4(0.0), vec4(0.0), vec4(0.0))
{% endmacro %}
