// Each texel's term of the gradient's squared norm, for clipping.
{% include "passes/descent/gradient.glsl" %}

void run(int fragment) {
    vec4 w, g = finish_gradient(fragments.x + fragment, w);
    result[0] = vec4(dot(g, g), 0.0, 0.0, 0.0);
}
