// Each workgroup's part of the gradient's squared norm, for clipping.
{% include "workgroup/gradient.glsl" %}
#include "workgroup/reduce.glsl"
layout(std430) restrict writeonly buffer Squares { float squares[]; };
uniform int square_count;  // of a replica

void run() {
    Segment segment = segments[workgroup];
    int texel = get_texel(segment);
    vec4 info = TEXEL(texel_info, texel - first_dense_texel), gradient;
    bool is_owner = sum_partial_gradients(segment, texel, gradient);
    gradient = regularize_gradient(gradient, keep_trained_lanes(TEXEL(parameters, replica * texels + texel), info), info);
    float total = sum_workgroup(vec2(is_owner ? dot(gradient, gradient) : 0.0), 0).x;
    if (invocation == 0) squares[replica * square_count + workgroup] = total;
}
