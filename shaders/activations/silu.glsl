// y = z * sigmoid(z)
#include "activations/sigmoid.glsl"
float silu_value(float z) { return z * sigmoid_value(z); }
float silu_derivative(float z) {
    float gate = sigmoid_value(z);
    return gate + z * sigmoid_derivative(gate);
}
