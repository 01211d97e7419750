// Each texel's term of the gradient's squared norm, for clipping.
{% include "passes/sparse/gradient.glsl" %}

void run(int texel) {
    vec4 g = fetch_gradient(texel);
    result[0] = vec4(dot(g, g), 0.0, 0.0, 0.0);
}
