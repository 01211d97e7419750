// y = z above zero, e^z - 1 below
float elu_value(float z) { return z > 0.0 ? z : exp(min(z, 0.0)) - 1.0; }
float elu_derivative(float y) { return y > 0.0 ? 1.0 : y + 1.0; }
