// Samples patches from images, flips and transposes them, adds any noise, and writes them as
// training rows: see filters/patches.py. A fragment writes one texel of one row.
#include "common/hash.glsl"

// Images are concatenated, one pixel per texel. `changes` holds what the network should add to the
// bicubically enlarged `images`, and so has {{ scale }} times their width and height.
uniform Table images, changes;
// For each patch: its corner's index in `images` and in `changes`, the image's width, and flags.
uniform Table locations;
const int FLIP_X = 1, FLIP_Y = 2, TRANSPOSE = 4, GREY = 8;
uniform float sigma;
uniform vec3 gains;  // of a pixel, of its neighbours' differences from it, and of the change

const int SIZE = {{ patch_size }}, MARGIN = {{ margin }}, SCALE = {{ scale }}, CHANNELS = {{ layout.inputs // 9 }};
const int INPUT_SIZE = SIZE - 2, OUTPUT_SIZE = SIZE - 2 * MARGIN;

ivec4 location;
uint key;

bool has_flag(int bit) { return (location.w & bit) != 0; }

int get_offset(ivec2 position, int scale) {
    position = has_flag(TRANSPOSE) ? position.yx : position;
    ivec2 opposite = scale * SIZE - 1 - position;
    return (has_flag(FLIP_Y) ? opposite.y : position.y) * scale * location.z + (has_flag(FLIP_X) ? opposite.x : position.x);
}

float read_clean(ivec2 position, int channel) {
    vec4 colour = TEXEL(images, location.x + get_offset(position, 1));
    return has_flag(GREY) ? dot(colour.rgb, vec3(0.299, 0.587, 0.114)) : colour[channel];
}

float read_input(ivec2 position, int channel) {
{% if is_noisy %}
    // A Box-Muller normal sample, from two halves of one hash.
    uint bits = derive_subkey(key, uint(4 * (position.y * SIZE + position.x) + (has_flag(GREY) ? 0 : channel)));
    vec2 uniforms = (vec2(bits >> 16, bits & 0xffffu) + 0.5) / 65536.0;
    float normal = sqrt(max(-2.0 * log(uniforms.x), 0.0)) * cos(6.2831853 * uniforms.y - 3.1415927);
    return clamp(read_clean(position, channel) + sigma * normal, 0.0, 1.0);
{% else %}
    return read_clean(position, channel);
{% endif %}
}

// Each channel of each of the 3 x 3 taps.
float get_feature(int pixel, int index) {
    if (index >= 9 * CHANNELS) return 0.0;
    ivec2 position = ivec2(pixel % INPUT_SIZE, pixel / INPUT_SIZE) + 1;
    int tap = index / CHANNELS, channel = index % CHANNELS;
    float centre = read_input(position, channel), neighbour = read_input(position + ivec2(tap % 3, tap / 3) - 1, channel);
    return tap == 4 ? gains.x * (centre - 0.5) : gains.y * (neighbour - centre);
}

// The pixel's weight, then its targets in the order that PixelShuffle takes them.
float get_label(int pixel, int index) {
    if (index == 0 || index > {{ layout.targets }}) return float(index == 0);
    ivec2 position = ivec2(pixel % OUTPUT_SIZE, pixel / OUTPUT_SIZE) + MARGIN;
    int channel = (index - 1) / (SCALE * SCALE), subpixel = (index - 1) % (SCALE * SCALE);
    vec4 change = TEXEL(changes, location.y + get_offset(SCALE * position + ivec2(subpixel % SCALE, subpixel / SCALE), SCALE));
    return gains.z * (change[channel] + (read_clean(position, channel) - read_input(position, channel)));
}

void run(int fragment) {
    const int TEXELS = {{ layout.texels }}, FEATURE_TEXELS = {{ layout.weight_column // 4 }};
    const int GROUPS = FEATURE_TEXELS / (INPUT_SIZE * INPUT_SIZE), LABEL_GROUPS = {{ layout.label_texels }};
    int row = fragment / TEXELS, texel = fragment % TEXELS, label_texel = max(texel - FEATURE_TEXELS, 0);
    location = ivec4(TEXEL(locations, row));
    key = derive_subkey(seed, uint(row));
{% for lane in range(4) %}
    result[0][{{ lane }}] = texel < FEATURE_TEXELS
        ? get_feature(texel / GROUPS, 4 * (texel % GROUPS) + {{ lane }})
        : get_label(label_texel / LABEL_GROUPS, 4 * (label_texel % LABEL_GROUPS) + {{ lane }});
{% endfor %}
}
