// |y - target|
float mae_value(float y, float target) { return abs(y - target); }
float mae_derivative(float y, float target) { return sign(y - target); }
