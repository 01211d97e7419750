#version 330 core
// Dear ImGui's triangles, whose positions are in points from the top left.
#include "window/quad.glsl"
uniform vec2 size;
in vec2 position, atlas_position;
in vec4 tint;

out vec2 uv;
out vec4 vertex_colour;

void main() {
    uv = atlas_position;
    vertex_colour = tint;
    gl_Position = to_clip_space(vec2(position.x, size.y - position.y) / size);
}
