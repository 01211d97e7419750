// max(0, 1 - sign * y), where label 1 has sign +1, and labels 0 and -1 have sign -1
float hinge_sign(float target) { return target > 0.0 ? 1.0 : -1.0; }
float hinge_value(float y, float target) { return max(0.0, 1.0 - hinge_sign(target) * y); }
float hinge_derivative(float y, float target) {
    return hinge_value(y, target) > 0.0 ? -hinge_sign(target) : 0.0;
}
