// A large batch's gradient, as partial sums: a fragment for each block and each chunk of the rows.
{% include "passes/fused/blocks.glsl" %}
uniform int count, blocks, chunks, chunk_rows;

void run(int fragment) {
    int segment = fragment / chunks, first = (fragment - segment * chunks) * chunk_rows;
    int replica = segment / blocks;
    mat4 sum = sum_block(segment - replica * blocks, replica * count + first, replica * count + min(first + chunk_rows, count));
{% for attachment in range(attachment_count) %}
    result[{{ attachment }}] = sum[{{ attachment }}];
{% endfor %}
}
