// y = z * P(N <= z) for a standard normal N: the exact form, not the tanh approximation.
float normal_density(float z) { return 0.39894228 * exp(-0.5 * min(z * z, 170.0)); }

// Abramowitz and Stegun 26.2.17, within 7.5e-8.
float normal_cdf(float z) {
    float t = 1.0 / (1.0 + 0.2316419 * abs(z));
    float series = 0.31938153 + t * (-0.35656378 + t * (1.78147794 + t * (-1.82125598 + t * 1.33027443)));
    float tail = normal_density(z) * t * series;
    return z > 0.0 ? 1.0 - tail : tail;
}

float gelu_value(float z) { return z * normal_cdf(z); }
float gelu_derivative(float z) { return normal_cdf(z) + z * normal_density(z); }
