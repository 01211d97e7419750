// Points at the texels that the saved rows touch.
{% include "passes/sparse/corners.glsl" %}
uniform Table previous_rows;

void run(int point) { result[0] = get_square(point, keep_first_lanes(TEXEL(previous_rows, get_row(point)), {{ level_type.inputs }})); }
