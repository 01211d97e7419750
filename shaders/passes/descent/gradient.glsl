// Finishes one parameter texel's gradient: the last sum, and the penalty.
#include "passes/descent/texel_info.glsl"
{% include "passes/%s.glsl" % source %}
uniform Table parameters;
uniform int texels;

vec4 finish_gradient(int fragment, out vec4 w) {
    int replica = fragment / texels;
    vec4 info = TEXEL(texel_info, fragment - replica * texels - fragments.x);
    w = keep_trained_lanes(TEXEL(parameters, fragment), info);
    return regularize_gradient(sum_gradient(replica, int(info.x), int(info.y) & 7), w, info);
}
