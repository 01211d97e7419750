// y = exp(x - L), where the summary encodes L = log sum exp(x).

{% macro definitions() %}
#include "activations/softmax.glsl"
{% endmacro %}

{% macro output(group) %}
    softmax_values({{ x(group) }}, {{ summary(0) }})
{% endmacro %}

{% macro x_gradient(group) %}
    {{ dy(group) }} * {{ y(group) }}
{% endmacro %}

// The gradient with respect to L is in the first component.
{% macro summary_gradient_term(group, k) %}
    vec4(-dot({{ dy(k) }}, {{ y(k) }}), 0.0, 0.0, 0.0)
{% endmacro %}
