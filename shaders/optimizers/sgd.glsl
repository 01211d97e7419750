// Gradient descent, with optional momentum and Nesterov's look-ahead.
uniform float momentum;
uniform bool nesterov;

vec3 step_factors(float rate, float t) { return vec3(rate); }

void update(inout vec4 w, vec4 g, inout vec4 velocity, inout vec4 unused, vec3 factors) {
    velocity = momentum * velocity + g;
    w -= factors.x * (nesterov ? g + momentum * velocity : velocity);
}
