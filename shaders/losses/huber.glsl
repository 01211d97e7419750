// error^2 / 2 up to an error of 1, and a straight line beyond
float huber_derivative(float y, float target) { return clamp(y - target, -1.0, 1.0); }
float huber_value(float y, float target) {
    float derivative = huber_derivative(y, target);
    return derivative * (y - target - 0.5 * derivative);
}
