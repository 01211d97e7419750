// y = max(z, 0)
float relu_value(float z) { return max(z, 0.0); }
float relu_derivative(float y) { return y > 0.0 ? 1.0 : 0.0; }
