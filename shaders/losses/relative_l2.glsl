// (y - target)^2 / (y^2 + 0.01), so that bright outputs weigh no more than dark ones. The
// derivative treats the divisor as constant, so that noisy targets converge to their mean, not
// above it.
#include "losses/mse.glsl"
float relative_l2_divisor(float y) { return y * y + 0.01; }
float relative_l2_value(float y, float target) { return mse_value(y, target) / relative_l2_divisor(y); }
float relative_l2_derivative(float y, float target) { return mse_derivative(y, target) / relative_l2_divisor(y); }
