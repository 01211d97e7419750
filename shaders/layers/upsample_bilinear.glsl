// y(p) = the bilinear interpolation of x at p's centre, clamped to the edge.
{% from "layers/images.jinja" import tap %}
{% set f = layer.factor %}

{% macro definitions() %}
vec2 bilinear_centre(ivec2 at, int factor, ivec2 size) {
    return clamp((vec2(at) + 0.5) / float(factor) - 0.5, vec2(0.0), vec2(size - 1));
}
float bilinear_weight(ivec2 source, ivec2 at, int factor, ivec2 size) {
    vec2 weights = max(1.0 - abs(bilinear_centre(at, factor, size) - vec2(source)), 0.0);
    return weights.x * weights.y;
}
{% endmacro %}

{% macro output_term(group, k) %}
    {% set source = "ivec2(bilinear_centre(%s, %d, %s)) + %s" % (pixel, f, input_size, tap(k, (2, 2))) %}
    bilinear_weight({{ source }}, {{ pixel }}, {{ f }}, {{ input_size }}) * {{ x(group, source) }}
{% endmacro %}

{% macro x_gradient_term(group, k) %}
    {% set at = "%s * %d - %d + %s" % (pixel, f, f // 2, tap(k, (2 * f, 2 * f))) %}
    bilinear_weight({{ pixel }}, {{ at }}, {{ f }}, {{ input_size }}) * {{ dy(group, at) }}
{% endmacro %}
