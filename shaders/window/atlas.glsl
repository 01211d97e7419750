// An atlas is a column of tiles, each with four neurons' outputs over the displayed slice.
uniform sampler2D atlas;
uniform vec2 tiling;  // (tile count, half a texel's height within a tile)

vec4 sample_atlas(float tile, vec2 uv) {
    float y = clamp(uv.y, tiling.y, 1.0 - tiling.y);
    return textureLod(atlas, vec2(uv.x, (tile + y) / tiling.x), 0.0);
}
