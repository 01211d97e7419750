// y = 1 / (1 + e^-z), from e^-|z|, which cannot overflow and which cross-entropy needs too.
float sigmoid_value(float z) {
    float decay = exp(-abs(z));
    return (z > 0.0 ? 1.0 : decay) / (1.0 + decay);
}
float sigmoid_derivative(float y) { return y * (1.0 - y); }
