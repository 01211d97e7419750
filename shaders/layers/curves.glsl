// y = f(x), with a piecewise linear f for each of up to four channels, flat outside 0 to 1.
// The parameter block is one unit. Its texel k holds the slope of each curve's segment k, minus 1.

{% macro definitions() %}
// As `KNOTS` in filters/curves.py.
float curve_knot(int k) {
    float u = float(k) / {{ layer.segments }}.0;
    return u * (0.25 + 0.75 * u);
}
vec4 curve_run(vec4 x, int k) { return clamp(x, curve_knot(k), curve_knot(k + 1)) - curve_knot(k); }
vec4 curve_segment_mask(vec4 x, int k) { return step(curve_knot(k), x) - step(curve_knot(k + 1), x); }
{% endmacro %}

{% macro output_term(group, k) %}
    (1.0 + {{ table(0, k) }}) * curve_run({{ x(0) }}, {{ k }})
{% endmacro %}

{% macro x_gradient_term(group, k) %}
    (1.0 + {{ table(0, k) }}) * curve_segment_mask({{ x(0) }}, {{ k }}) * {{ dy(0) }}
{% endmacro %}

{% macro weight_gradient(group, k) %}
    mat4(curve_run({{ x(0) }}, {{ k }}) * {{ dy(0) }}, vec4(0.0), vec4(0.0), vec4(0.0))
{% endmacro %}
