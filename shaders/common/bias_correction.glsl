// 1 - beta^t, given log beta. Near zero the subtraction would cancel, so a series takes over.
float compute_bias_correction(float log_beta, float t) {
    float x = max(log_beta * t, -87.0);
    float series = -x * (1.0 + x * (0.5 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x / 120.0))));
    return x > -0.1 ? series : 1.0 - exp(x);
}
