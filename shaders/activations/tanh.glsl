// y = tanh z, from one exp where the built-in takes two. Float32 has reached 1 by 10, and the
// clamp keeps the quotient finite.
float tanh_value(float z) {
    float exponential = exp(2.0 * clamp(z, -10.0, 10.0));
    return (exponential - 1.0) / (exponential + 1.0);
}
float tanh_derivative(float y) { return 1.0 - y * y; }
