// Some groups of one value of a fully convolutional network: see shaderlearn/compiler/squares.py.
#include "common/quotient.glsl"
#include "common/winograd.glsl"
#include "common/mask_outside.glsl"
{{ definitions }}
{% include "passes/fetching.glsl" %}

// A texture holds a window of its value, from `corner` on, which wraps around the far edges.
// So a tile has its neighbours whatever the padding is.
ivec2 to_window_position(ivec2 at, ivec2 corner, ivec2 size) { return at - corner + size * ivec2(lessThan(at, corner)); }
ivec2 round_to_squares(ivec2 size) { return (size + 1) & ~1; }

// The input is an image, with a layer for each group. `scale` is 1 / its size.
struct InputImage { sampler2DArray texels; ivec2 corner; vec2 scale; };
uniform InputImage input_image;
uniform sampler2D features;  // or the caller's texture
uniform ivec2 size0;

vec4 fetch_input_group(int group, ivec2 at) {
    return textureLod(input_image.texels, vec3((vec2(to_window_position(at, input_image.corner, size0)) + 0.5) * input_image.scale, group), 0.0);
}

// Other values are buffers: a texel of zeros, then the squares of each draw, row by row.
// The attachments are the four pixels of each of that draw's groups.
struct Squares { sampler2DArray texels; vec3 fold; ivec2 corner; int pitch, area; };
{% for number in buffers %}
uniform Squares squares{{ number }};
{% endfor %}

int get_attachment(int group, ivec2 at) { return 4 * (group & {{ draw_groups - 1 }}) + 2 * (at.y & 1) + (at.x & 1); }
int get_square(int group, ivec2 at, ivec2 size, ivec2 corner, int pitch, int area) {
    ivec2 square = to_window_position(at, corner, round_to_squares(size)) >> 1;
    return all(lessThan(uvec2(at), uvec2(size))) ? 1 + group / {{ draw_groups }} * area + square.y * pitch + square.x : 0;
}
#define GROUP(from, group, at, size) FETCH(from, get_attachment(group, at), get_square(group, at, size, from.corner, from.pitch, from.area))

uniform ivec2 corner;
uniform int pitch;

ivec2 get_fragment_pixel(int fragment, ivec2 size) {
{% if is_copy %}
    return corner + fold_index(fragment, fragments.z);
{% else %}
    int row = divide_integers(fragment, pitch);
    ivec2 pixel = corner + 2 * ivec2(fragment - row * pitch, row);
    return pixel - round_to_squares(size) * ivec2(greaterThanEqual(pixel, size));
{% endif %}
}

void run(int fragment) {
{{ statements -}}
{% for name in results %}
    result[{{ loop.index0 }}] = {{ name }};
{% endfor %}
{% if is_opaque %}
    result[0].a = 1.0;
{% endif %}
}
