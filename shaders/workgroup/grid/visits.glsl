// The large levels are updated only where the batch's rows are. Each visit, which is one texel at
// one corner of a row's cell in one level, claims its texel. The winner records it.
layout(std430) restrict buffer Claims { int claims[]; };
layout(std430) restrict buffer Visits { int visited_texels[]; };  // -1 where another visit won
uniform int swept_levels, swept_texels, visit_count;
uniform Table parameters;
{% include "workgroup/state.glsl" %}
