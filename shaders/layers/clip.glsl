// y = clamp(x, low, high). Either bound may be absent.

{% macro output(group) %}
{% set lower_bounded = x(group) if layer.low is none else "max(%s, vec4(%r))" % (x(group), layer.low) %}
    {{ lower_bounded if layer.high is none else "min(%s, vec4(%r))" % (lower_bounded, layer.high) }}
{% endmacro %}

{% macro x_gradient(group) %}
    {{ dy(group) }} * vec4(equal({{ x(group) }}, {{ y(group) }}))
{% endmacro %}
