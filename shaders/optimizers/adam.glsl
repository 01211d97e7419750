// Adam: the recent mean gradient over its recent root mean square, both corrected for starting
// at zero. AdamW is the same with a weight decay that bypasses the two averages.
#include "common/bias_correction.glsl"
uniform vec2 update_rate;     // 1 - betas, computed on the host, where 1 - 0.999 keeps its precision
uniform vec2 log_betas;
uniform float eps;
uniform float decoupled_decay;

vec3 step_factors(float rate, float t) {
    float root = sqrt(compute_bias_correction(log_betas.y, t));
    return vec3(rate * root / compute_bias_correction(log_betas.x, t), eps * root, 1.0 - rate * decoupled_decay);
}

void update(inout vec4 w, vec4 g, inout vec4 mean, inout vec4 squares, vec3 factors) {
    mean += update_rate.x * (g - mean);
    squares += update_rate.y * (g * g - squares);
    w = factors.z * w - factors.x * mean / (sqrt(squares) + factors.y);
}
