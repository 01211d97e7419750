// The points of a row: for each texel of an entry, one at each corner of the row's cell. On slices
// one point of 2 x 2 texels takes four corners.
{% include "passes/sparse/level.glsl" %}
{% set corners = level_type.count_corners(on_slices) %}

int get_row(int point) { return point / {{ corners * level_type.grid.entry_texels }}; }
int get_entry_texel(int point) { return point / {{ corners }} % {{ level_type.grid.entry_texels }}; }
vec4 get_corner(int point) {
    return vec4((ivec4(point % {{ corners }} * {{ 4 if on_slices else 1 }}) >> LANES) & 1);
}

vec4 get_square(int point, vec4 x) {
    vec4 vertex = grid_vertex(x, resolution, get_corner(point));
{% if on_slices %}
    int atlas_slice = get_texel_index(vec4(vertex.zw, 0.0, 0.0), get_entry_texel(point));
    return vec4(vertex.xy + vec2(get_slice_origin(atlas_slice)), 2.0, 0.0);
{% else %}
    return vec4(fold_index(fragments.x + get_texel_index(vertex, get_entry_texel(point)), fragments.z), 1.0, 0.0);
{% endif %}
}
