#version 330 core
#include "window/atlas.glsl"
#include "window/colours.glsl"
uniform float scale, strength;
uniform bool is_curve;

in vec2 uv;
flat in vec4 lane;
flat in vec4 neuron_style;
out vec4 colour;

void main() {
    float value = (dot(sample_atlas(neuron_style.x, uv), lane) - neuron_style.y) * neuron_style.z;
    vec3 fill = neuron_style.w < 0.0 ? get_diverging_colour(strength * value)
                                 : mix(BACKGROUND, palette[int(max(neuron_style.w, 0.0)) & 7], strength * value);
    float line = get_contour_coverage(0.5 + 0.4 * value - uv.y, 1.5 * scale);
    colour = vec4(is_curve ? mix(mix(BACKGROUND, fill, 0.35), FOREGROUND, line) : fill, 1.0);
}
