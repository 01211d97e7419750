// log(1 + x) for x from 0 to 1, from a Chebyshev fit, to a relative error of 2e-7.
// It keeps the digits of a small x, which 1 + x would round away, and is faster than log.
float log_one_plus(float x) {
    float square = x * x;
    float low = (-0.499999808 + 0.333308605 * x) + square * (-0.249462311 + 0.195396289 * x);
    float high = (-0.146362608 + 0.0901905844 * x) + square * (-0.0371075738 + 0.00718410532 * x);
    return x + square * (low + square * square * high);
}
