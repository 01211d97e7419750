// (y - target)^2
float mse_value(float y, float target) { return (y - target) * (y - target); }
float mse_derivative(float y, float target) { return 2.0 * (y - target); }
