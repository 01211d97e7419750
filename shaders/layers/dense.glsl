// y = x W + b. Each unit's row of the parameter block holds its weights, then its bias.

{% macro definitions() %}
#include "common/lanes.glsl"
{% endmacro %}

{% macro output(group) %}
    {{ column(group, inputs) if layer.bias else "vec4(0.0)" }}
{% endmacro %}

{% macro output_term(group, k) %}
    {{ x(k) }} * {{ weights(group, k) }}
{% endmacro %}

{% macro x_gradient_term(group, k) %}
    {{ weights(k, group) }} * {{ dy(k) }}
{% endmacro %}

// The bias is the weight of one more input, which is always 1.
{% macro weight_gradient(group, k) %}
    outerProduct({{ "append_one" if layer.bias else "keep_first_lanes" }}({{ x(k) }}, {{ inputs }} - 4 * {{ k }}), {{ dy(group) }})
{% endmacro %}
