// Each fragment sums a chunk of rows, and writes one partition of this:
//
//     | metrics | the gradient's texels |
//
// With a split factor of 4, a quad shares its chunk's rows, and writes four partitions.
{% include "passes/examples.glsl" %}
{% include "passes/micro_batch.glsl" %}
{% include "passes/unrolled/learn.glsl" %}
{% include "passes/unrolled/weights.glsl" %}
{% if split_factor > 1 %}
#include "passes/quad_sums.glsl"
{% endif %}

uniform int chunks, chunk_rows;
const int SPLIT_FACTOR = {{ split_factor }}, PARTITION_COUNT = {{ partition_count }};

void run(int fragment) {
    int worker = {{ "quad_order(fragment) >> 2" if split_factor > 1 else "fragment" }};  // a fragment or a quad
    int partition_group = worker / chunks, chunk = worker - partition_group * chunks;
    int replica = partition_group / (PARTITION_COUNT / SPLIT_FACTOR), first_partition = SPLIT_FACTOR * partition_group - replica * PARTITION_COUNT;
    load_weights(replica);
    clear_gradient();

    uint key = begin_epoch(get_epoch());
    vec2 metrics = vec2(0.0);
    int end = min((chunk + 1) * chunk_rows, count);
    int row = chunk * chunk_rows{{ " + get_quad_lane()" if split_factor > 1 }};
    do {
{% for _ in range(unroll_factor) %}
        learn(get_row_position(row), key, row < end ? row_scale : 0.0, metrics);
        row += SPLIT_FACTOR;
{% endfor %}
    } while (row < end);

    vec4 outputs[SPLIT_FACTOR];
{% for attachment in range(attachment_count) %}
{% for lane_index in range(split_factor) %}
    outputs[{{ lane_index }}] = vec4(0.0);
{% endfor %}
{% for t in range(attachment, 1 + network.texels if ops.weight_gradients else 1, attachment_count) %}
    if (first_partition == {{ loop.index0 // split_factor * split_factor }}) outputs[{{ loop.index0 % split_factor }}] = {{ "g[%d]" % (t - 1) if t else "vec4(metrics, 0.0, 0.0)" }};
{% endfor %}
    result[{{ attachment }}] = {{ "reduce_scatter_quad(outputs[0], outputs[1], outputs[2], outputs[3])" if split_factor > 1 else "outputs[0]" }};
{% endfor %}
}
