// Points that carry each row's gradient to the corners of its cell.
{% include "passes/sparse/corners.glsl" %}
{% include "passes/sparse/tile_rows.glsl" %}
uniform int first_output;  // of the level
flat out vec4 gradient;
{% if on_slices %}
flat out vec4 face;  // its first texel, and the row's position within it
{% endif %}

void run(int point) {
    int row = get_row(point);
    vec4 x = keep_first_lanes(FETCH_ROW(inputs, inputs_stride, row, 0), {{ level_type.inputs }});
    vec4 within = grid_cell_fraction(x, resolution);
    result[0] = get_square(point, x);
    gradient = FETCH_ROW(gradients, gradients_stride, row, (first_output >> 2) + get_entry_texel(point));
{% if level_type.grid.features < 4 %}
    gradient = (first_output & 2) == 0 ? gradient : gradient.zwxy;
    gradient = keep_first_lanes((first_output & 1) == 0 ? gradient : gradient.yyyy, {{ level_type.grid.features }});
{% endif %}
{% if on_slices %}
    face = vec4(result[0].xy, within.xy);
    within.xy = vec2(0.0);
{% endif %}
    gradient *= grid_corner_weight(within, get_corner(point));
}
