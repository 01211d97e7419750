#include "common/penalty.glsl"
// For each dense texel of a model: (its segment, bits, l1, l2). The bits are three for its
// attachment, four for the lanes that are trained, and four for those that are penalised.
uniform Table texel_info;

vec4 mask_lanes(vec4 texel, int lanes) { return mix(vec4(0.0), texel, bvec4(lanes & ivec4(1, 2, 4, 8))); }
vec4 keep_trained_lanes(vec4 texel, vec4 info) { return mask_lanes(texel, int(info.y) >> 3); }

// Adds the penalty to the gradient of the loss.
vec4 regularize_gradient(vec4 gradient, vec4 w, vec4 info) {
    vec4 penalty = vec4(penalty_gradient(w.x, info.zw), penalty_gradient(w.y, info.zw),
                        penalty_gradient(w.z, info.zw), penalty_gradient(w.w, info.zw));
    return keep_trained_lanes(gradient, info) + mask_lanes(penalty, int(info.y) >> 7);
}

vec4 insert_cost(vec4 last_texel, float cost, int lane) { return mix(last_texel, vec4(cost), equal(LANES, ivec4(lane))); }
