// -target * log p, summed over the outputs. The derivative is with respect to the logit, which
// holds because a row's targets sum to 1.
float categorical_crossentropy_value(float log_p, float target) { return -target * log_p; }
float categorical_crossentropy_derivative(float log_p, float target) { return exp(log_p) - target; }
