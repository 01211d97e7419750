// The Hessian of cross-entropy is the sum of p_k (delta_kl - p_l) x x^T over the rows. A fragment
// sums the 4 x 4 block of one pair of parameter texels over one chunk of the rows.
{% include "passes/curvature/features.glsl" %}
uniform Buffer probabilities;
uniform Table pairs;  // (class k, its texel, class l, its texel)
uniform int chunks;
uniform float row_scale;

void run(int fragment) {
    ivec4 pair = ivec4(TEXEL(pairs, fragment / chunks));
    mat4 block = mat4(0.0);
    for (int row = fragment % chunks; row < count; row += chunks) {
        vec3 k = FETCH(probabilities, 0, row * classes + pair.x).xyz;
        float l = pair.x == pair.z ? k.y : -FETCH(probabilities, 0, row * classes + pair.z).x;
        block += outerProduct(row_scale * k.z * k.x * l * fetch_features(row, pair.w), fetch_features(row, pair.y));
    }
{% for attachment in range(attachment_count) %}
    result[{{ attachment }}] = block[{{ attachment }}];
{% endfor %}
}
