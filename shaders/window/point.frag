#version 330 core
// Training points are discs with a light outline, and test points diamonds with a dark one.
#include "window/colours.glsl"
uniform float scale;
uniform vec3 outline;  // of training points

in vec2 offset;
flat in vec4 point_style;
flat in vec2 appearance;
out vec4 colour;

void main() {
    bool is_test = point_style.a > 0.5;
    float inside = appearance.x - (is_test ? 0.8 * (abs(offset.x) + abs(offset.y)) : length(offset));
    vec3 fill = mix(is_test ? FOREGROUND : outline, point_style.rgb, clamp(inside - scale + 0.5, 0.0, 1.0));
    colour = vec4(fill, appearance.y * clamp(inside + 0.5, 0.0, 1.0));
}
