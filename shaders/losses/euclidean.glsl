// (y - target)^2 / 2, summed over the outputs
#include "losses/mse.glsl"
float euclidean_value(float y, float target) { return 0.5 * mse_value(y, target); }
float euclidean_derivative(float y, float target) { return 0.5 * mse_derivative(y, target); }
