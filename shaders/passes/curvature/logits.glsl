// One class's logit for one row, beside the row's weight.
{% include "passes/curvature/features.glsl" %}
uniform Table parameters;

void run(int fragment) {
    int row = fragment / classes, unit = fragment - row * classes;
    float z = 0.0;
    for (int texel = 0; texel < row_stride; ++texel) {
        z += dot(TEXEL(parameters, unit * row_stride + texel), fetch_features(row, texel));
    }
    vec4 weight_texel = fetch_row_texel(get_row_at(get_batch_start() + row), {{ layout.weight_column // 4 }});
    result[0] = vec4(z, weight_texel[{{ layout.weight_column % 4 }}], 0.0, 0.0);
}
