// After the last tile, the splits of the weight gradient meet where the values were.
const int GRADIENT_OFFSET = {{ kernel.values_offset + kernel.tiling.invocation_count }};
#define STORE_GRADIENT(texel, value) workspace[GRADIENT_OFFSET + split * DENSE_TEXEL_COUNT + (texel) - FIRST_DENSE_TEXEL] = value

vec4 sum_splits(int dense_texel) {
    vec4 total = workspace[GRADIENT_OFFSET + dense_texel];
    for (int split = 1; split < {{ kernel.tiling.split_count }}; ++split) total += workspace[GRADIENT_OFFSET + split * DENSE_TEXEL_COUNT + dense_texel];
    return total;
}
