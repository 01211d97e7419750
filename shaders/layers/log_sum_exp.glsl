// y encodes L = log sum exp(x) as a row summary that cannot overflow.

{% macro definitions() %}
#include "activations/softmax.glsl"
{% endmacro %}

{% macro output(group) %}
    SOFTMAX_EMPTY
{% endmacro %}

{% macro output_term(group, k) %}
    softmax_summary({{ x(k) }}, 4 * {{ k }}, {{ inputs }})
{% endmacro %}

{% macro output_merge(one, other) %}
    softmax_merge({{ one }}, {{ other }})
{% endmacro %}

{% macro x_gradient(group) %}
    {{ dy(0) }}.x * softmax_values({{ x(group) }}, {{ y(0) }})
{% endmacro %}
