// y - target * log y. The offset keeps a predicted rate of zero finite.
const float POISSON_OFFSET = 1.0e-7;
float poisson_value(float y, float target) { return y - target * log(y + POISSON_OFFSET); }
float poisson_derivative(float y, float target) { return 1.0 - target / (y + POISSON_OFFSET); }
