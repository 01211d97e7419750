// y = f(x), for an f from shaders/activations/ or from the user.
{% set f = layer.activation %}
{% set argument = ", %r" % f.arguments if f.arguments else "" %}

{% macro definitions() %}
{% if f.expressions %}
float {{ f.name }}_value(float z) { return {{ f.portable_value if portable else f.expressions[0] }}; }
float {{ f.name }}_derivative(float z) {
    float y = {{ f.name }}_value(z);
    return {{ f.expressions[1] }};
}
{% else %}
#include "activations/{{ f.name }}.glsl"
{% endif %}
{% for part in ("value", "derivative") %}
vec4 {{ f.name }}_{{ part }}s(vec4 v{{ ", float a" if f.arguments }}) {
    return vec4({% for k in "xyzw" %}{{ f.name }}_{{ part }}(v.{{ k }}{{ ", a" if f.arguments }}){{ ", " if not loop.last }}{% endfor %});
}
{% endfor %}
{% endmacro %}

{% macro output(group) %}
    {{ f.name }}_values({{ x(group) }}{{ argument }})
{% endmacro %}

{% macro x_gradient(group) %}
    {{ dy(group) }} * {{ f.name }}_derivatives({{ x(group) if f.derivative_reads_input else y(group) }}{{ argument }})
{% endmacro %}
