// Sums the partial gradients of a range of dense texels. Several invocations share each texel.
#include "passes/descent/texel_info.glsl"
uniform Table parameters;
uniform int texels, first_dense_texel;
uniform int replica_partials;  // the vec4s of one replica's partial gradients

// One for each workgroup. Texel t of partition p is at first_partial + p * stride + t - first_texel.
struct Segment { int first_texel, end_texel, first_partial, stride, partition_count, split_shift; };
layout(std430) restrict readonly buffer PartialGradients { vec4 partial_gradients[]; };
layout(std430) restrict readonly buffer Segments { Segment segments[]; };

// Only the invocation for which it returns true has the texel's whole sum.
bool sum_partial_gradients(Segment segment, int texel, out vec4 total) {
    int split_count = 1 << segment.split_shift, width = INVOCATION_COUNT >> segment.split_shift;
    int split = invocation / width, first = replica * replica_partials + segment.first_partial + texel - segment.first_texel;
    total = vec4(0.0);
    // Several loads in flight hide the memory's latency.
    for (int part = split; part < segment.partition_count; part += 4 * split_count) {
{% for index in range(4) %}
        vec4 term{{ index }} = partial_gradients[first + min(part + {{ index }} * split_count, segment.partition_count - 1) * segment.stride];
{% endfor %}
{% for index in range(4) %}
        if (part + {{ index }} * split_count < segment.partition_count) total += term{{ index }};
{% endfor %}
    }
    if (split_count > 1) {
        workspace[invocation] = total;
        barrier();
        if (split == 0) for (int other = 1; other < split_count; ++other) total += workspace[invocation + other * width];
    }
    return split == 0 && segment.first_texel + invocation < segment.end_texel;
}

int get_texel(Segment segment) {
    return min(segment.first_texel + (invocation & ((INVOCATION_COUNT >> segment.split_shift) - 1)), segment.end_texel - 1);
}
