// y = z above zero, leak * z below. The leak is never negative, so y has the sign of z.
float leaky_relu_value(float z, float leak) { return z > 0.0 ? z : leak * z; }
float leaky_relu_derivative(float y, float leak) { return y > 0.0 ? 1.0 : leak; }
