// Adadelta: a step is scaled by the ratio of recent steps to recent gradients.
uniform float update_rate;  // 1 - rho
uniform float eps;

vec3 step_factors(float rate, float t) { return vec3(rate); }

void update(inout vec4 w, vec4 g, inout vec4 squares, inout vec4 squared_steps, vec3 factors) {
    squares += update_rate * (g * g - squares);
    vec4 delta = sqrt((squared_steps + eps) / (squares + eps)) * g;
    squared_steps += update_rate * (delta * delta - squared_steps);
    w -= factors.x * delta;
}
