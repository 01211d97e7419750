// -target * log p - (1 - target) * log(1 - p) for p = sigmoid(z), from the logit z itself:
// p rounds to 0 or 1 long before the loss stops changing.
#include "activations/sigmoid.glsl"
#include "activations/softplus.glsl"
float binary_crossentropy_value(float z, float target) {
    return softplus_value(-abs(z)) + abs(z) * (z > 0.0 ? 1.0 - target : target);
}
float binary_crossentropy_derivative(float z, float target) { return sigmoid_value(z) - target; }
