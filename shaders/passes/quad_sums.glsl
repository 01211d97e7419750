// Reductions within a 2x2 quad. A derivative is a difference between neighbours, so with one side
// negated it is their sum, which is bit-identical on both sides.
#include "passes/quad_order.glsl"

ivec2 get_quad_position() { return ivec2(gl_FragCoord.xy) & 1; }
int get_quad_lane() { return get_quad_position().x + 2 * get_quad_position().y; }
vec4 sum_horizontally(vec4 value) { return dFdxFine(float(2 * get_quad_position().x - 1) * value); }
vec4 sum_vertically(vec4 value) { return dFdyFine(float(2 * get_quad_position().y - 1) * value); }

vec4 sum_quad(vec4 value) { return sum_vertically(sum_horizontally(value)); }

// Sums each argument over the quad. Lane n receives the sum of argument n.
vec4 reduce_scatter_quad(vec4 a, vec4 b, vec4 c, vec4 d) {
    bvec4 is_right = bvec4(get_quad_position().x), is_lower = bvec4(get_quad_position().y);
    vec4 upper = mix(sum_horizontally(a), sum_horizontally(b), is_right);
    vec4 lower = mix(sum_horizontally(c), sum_horizontally(d), is_right);
    return mix(sum_vertically(upper), sum_vertically(lower), is_lower);
}
