// y = log(1 + e^z), arranged so that exp cannot overflow.
#include "activations/sigmoid.glsl"
#include "common/log1p.glsl"
float softplus_value(float z) { return max(z, 0.0) + log_one_plus(exp(-abs(z))); }
float softplus_derivative(float z) { return sigmoid_value(z); }
