// ELU, scaled on each side so that a layer keeps mean 0 and variance 1.
#include "activations/elu.glsl"
const float SELU_ABOVE = 1.05070099;
const float SELU_BELOW = 1.75809934;
float selu_value(float z) { return (z > 0.0 ? SELU_ABOVE : SELU_BELOW) * elu_value(z); }
float selu_derivative(float y) { return y > 0.0 ? SELU_ABOVE : y + SELU_BELOW; }
