#version 330 core
// One square around each data point.
#include "window/quad.glsl"
uniform vec2 size;     // of the viewport, in pixels
uniform float radius;  // in pixels
in vec3 centre;  // (x, y, 1 if the point is near the slice)
in vec4 style;  // (r, g, b, 1 for a test point)

out vec2 offset;  // in pixels
flat out vec4 point_style;
flat out vec2 appearance;  // (radius, opacity)

void main() {
    appearance = mix(vec2(0.6 * radius, 0.45), vec2(radius, 1.0), centre.z);
    offset = (2.0 * get_corner() - 1.0) * (1.4 * appearance.x + 1.0);
    point_style = style;
    gl_Position = to_clip_space(centre.xy + offset / size);
}
