// A small batch's gradient, summed from the stored rows by the draw that needs it.
{% include "passes/fused/blocks.glsl" %}
uniform int count;

vec4 sum_gradient(int replica, int block, int attachment) {
    mat4 sum = sum_block(block, replica * count, (replica + 1) * count);
    return attachment == 0 ? sum[0] : attachment == 1 ? sum[1] : attachment == 2 ? sum[2] : sum[3];
}
