// A row's scaled features, laid out like a unit's weights: the bias's input, 1, follows the last.
{% include "passes/examples.glsl" %}
uniform Table constants;
uniform int count;
uniform int classes, row_stride;  // row_stride: texels for each class

vec4 fetch_features(int row, int texel) {
    vec4 scaled = TEXEL(constants, texel) * fetch_row_texel(get_row_at(get_batch_start() + row), texel);
    return append_one(scaled, {{ layout.inputs }} - 4 * texel);
}
