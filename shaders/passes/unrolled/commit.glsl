// Gathers the partitions that the resident fragments wrote into the parameter textures.
#include "passes/quad_order.glsl"
uniform Buffer staging;
// For each lane of a model's texels, its offset in the staged state: 0 for the cost, and negative for
// padding. The moments' offsets follow, `parameter_count` further on each.
uniform Table state_offsets;
uniform int staging_offset, partition_count, texels, parameter_count;

float fetch_staged(int replica, int state_offset) {
    int texel = state_offset >> 2, partition_index = replica * partition_count + (texel >> 3);
    return FETCH(staging, texel & 7, staging_offset + quad_order(partition_index))[state_offset & 3];
}

vec4 gather_texel(int replica, ivec4 state_offset, int attachment) {
    ivec4 at = max(state_offset, 0) + attachment * parameter_count;
    vec4 values = vec4(fetch_staged(replica, at.x), fetch_staged(replica, at.y), fetch_staged(replica, at.z), fetch_staged(replica, at.w));
    return mix(vec4(0.0), values, greaterThanEqual(state_offset, ivec4(min(attachment, 1))));
}

void run(int fragment) {
    int replica = fragment / texels;
    ivec4 state_offset = ivec4(TEXEL(state_offsets, fragment - replica * texels));
{% for attachment in range(attachment_count) %}
    result[{{ attachment }}] = gather_texel(replica, state_offset, {{ attachment }});
{% endfor %}
}
