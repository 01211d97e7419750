// y = g x, with one trained gain for each input. The table is one unit.

{% macro output(group) %}
    {{ table(0, group) }} * {{ x(group) }}
{% endmacro %}

{% macro x_gradient(group) %}
    {{ table(0, group) }} * {{ dy(group) }}
{% endmacro %}

{% macro weight_gradient(group, k) %}
    mat4({{ x(k) }} * {{ dy(k) }}, vec4(0.0), vec4(0.0), vec4(0.0))
{% endmacro %}
