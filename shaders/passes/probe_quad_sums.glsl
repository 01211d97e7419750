// Each lane of a quad contributes a different hexadecimal digit, so a missing lane is visible.
#include "passes/quad_sums.glsl"

void run(int fragment) {
    int lane_index = quad_order(fragment) & 3;
    vec4 value = vec4(1 << 4 * lane_index, fragment, 1.0, 0.0);
    result[0] = sum_quad(value) + reduce_scatter_quad(vec4(0.0), value.wwwz, 2.0 * value.wwwz, 3.0 * value.wwwz);
}
