// Each workgroup's part of the squared norm of a grid's gradient, for clipping.
{% include "workgroup/grid/sums.glsl" %}
#include "workgroup/reduce.glsl"
layout(std430) restrict writeonly buffer Squares { float squares[]; };
uniform int first_square, swept_texels;

void run() {
    float total = 0.0;
    FOR_EACH(texel, swept_texels) total += dot(get_gradient(texel), get_gradient(texel));
    total = sum_workgroup(vec2(total), 0).x;
    if (invocation == 0) squares[first_square + workgroup] = total;
}
