// The scattered gradient of one of a level's texels.
{% include "passes/sparse/level.glsl" %}
uniform Buffer scattered;

{% if level_type.has_slices %}
vec4 fetch_scattered(ivec2 at) { return textureLod(scattered.texels, vec3((vec2(at) + 0.5) * scattered.fold.xy, 0.0), 0.0); }

vec4 fetch_gradient(int texel) {
    int n = int(resolution), entry_texels = {{ level_type.grid.entry_texels }};
    int entry = texel / entry_texels, line = entry / n, slice = {{ "line / n" if level_type.inputs > 2 else 0 }};
    ivec2 vertex = ivec2(entry - line * n, line - slice * n);
    ivec2 at = vertex + get_slice_origin(slice * entry_texels + texel % entry_texels);
    vec4 total = fetch_scattered(at);
{% if level_type.grid.wrap %}
    if (vertex.x == 0) total += fetch_scattered(at + ivec2(n, 0));
    if (vertex.y == 0) total += fetch_scattered(at + ivec2(0, n));
    if (vertex == ivec2(0)) total += fetch_scattered(at + n);
{% endif %}
    return total;
}
{% else %}
vec4 fetch_gradient(int texel) { return FETCH(scattered, 0, texel); }
{% endif %}
