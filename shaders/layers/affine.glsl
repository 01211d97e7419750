// y = x * scale + shift. The parameter block's two units are the scale and the shift.

{% macro output(group) %}
    {{ x(group) }} * {{ table(0, group) }} + {{ table(1, group) }}
{% endmacro %}

{% macro x_gradient(group) %}
    {{ dy(group) }} * {{ table(0, group) }}
{% endmacro %}

{% macro weight_gradient(group, k) %}
    mat4({{ x(k) }} * {{ dy(k) }}, {{ dy(k) }}, vec4(0.0), vec4(0.0))
{% endmacro %}
