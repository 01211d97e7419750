// Adamax: Adam with an exponentially decaying maximum instead of the root mean square.
#include "common/bias_correction.glsl"
uniform vec2 update_rate;  // 1 - betas
uniform vec2 log_betas;
uniform float eps;

vec3 step_factors(float rate, float t) { return vec3(rate / compute_bias_correction(log_betas.x, t)); }

void update(inout vec4 w, vec4 g, inout vec4 mean, inout vec4 peak, vec3 factors) {
    mean += update_rate.x * (g - mean);
    peak = max(peak - update_rate.y * peak, abs(g) + eps);
    w -= factors.x * mean / peak;
}
