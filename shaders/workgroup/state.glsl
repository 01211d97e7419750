// A parameter texel with its moments, read from one side of the ping-pong pair and written to the
// other, or to the same.
{% include "passes/optimize.glsl" %}
uniform Table moments0, moments1;
layout(rgba32f, binding = 0) writeonly uniform image2D target[{{ 1 + optimizer_variant.moment_count }}];

struct State { vec4 weights, moment0, moment1; };

State load_state(int texel) {
    return State(TEXEL(parameters, texel){% for moment in range(2) %}, {{ "TEXEL(moments%d, texel)" % moment if moment < optimizer_variant.moment_count else "vec4(0.0)" }}{% endfor %});
}

void store_state(int texel, State state) {
    ivec2 at = fold_index(texel, int(parameters.fold.z));
{% for member in ("weights", "moment0", "moment1")[:1 + optimizer_variant.moment_count] %}
    imageStore(target[{{ loop.index0 }}], at, state.{{ member }});
{% endfor %}
}

// `texel` counts within one replica.
void step_state(inout State state, vec4 gradient, vec3 factors, int texel) {
{% for moment in range(optimizer_variant.moment_count, 2) %}
    state.moment{{ moment }} = vec4(0.0);
{% endfor %}
    optimize(state.weights, gradient, state.moment0, state.moment1, factors, texel);
}
