// The gradient of a block of weights, one texel of four units, summed over some stored rows.
// Block 0 holds the metrics.
#include "passes/fused/slots.glsl"
{{ ops.definitions }}

mat4 sum_block(int block, int first_row, int end_row) {
    mat4 sum = mat4(0.0);
    stored_row = first_row;
    if (block == 0) {
        do {
            sum[0] += {{ code.metrics }};
        } while (++stored_row < end_row);
    }
    block -= 1;
{% for op in ops.weight_gradients %}
{% set blocks = (op.node.units + 3) // 4 * op.node.row_stride %}
    if (block >= 0 && block < {{ blocks }}) {
        int group = block / {{ op.node.row_stride }}, k = block - group * {{ op.node.row_stride }};
        do {
            sum += {{ code.create_accessors(op).call(op.macro, "group", "k") }};
        } while (++stored_row < end_row);
    }
    block -= {{ blocks }};
{% endfor %}
    return sum;
}
