// Adagrad: each weight's rate falls with the sum of its squared gradients.
uniform float lr_decay, initial_accumulator_value, eps;

vec3 step_factors(float rate, float t) { return vec3(rate / (1.0 + (t - 1.0) * lr_decay)); }

void update(inout vec4 w, vec4 g, inout vec4 squares, inout vec4 unused, vec3 factors) {
    squares += g * g;
    w -= factors.x * g / (sqrt(squares + initial_accumulator_value) + eps);
}
