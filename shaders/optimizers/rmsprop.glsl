// RMSprop: the gradient over its recent root mean square, with optional momentum.
uniform float update_rate;  // 1 - alpha
uniform float eps, momentum;

vec3 step_factors(float rate, float t) { return vec3(rate); }

void update(inout vec4 w, vec4 g, inout vec4 squares, inout vec4 velocity, vec3 factors) {
    squares += update_rate * (g * g - squares);
    velocity = momentum * velocity + g / (sqrt(squares) + eps);
    w -= factors.x * velocity;
}
