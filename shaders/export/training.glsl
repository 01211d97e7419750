#include "common/shuffle.glsl"
int get_row_at(int position);
vec4 fetch_row_texel(int row, int texel);
{% include "passes/unrolled/learn.glsl" %}
{% include "passes/unrolled/descend.glsl" %}
