// y = z
float linear_value(float z) { return z; }
float linear_derivative(float y) { return 1.0; }
