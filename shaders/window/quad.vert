#version 330 core
#include "window/quad.glsl"
out vec2 uv;

void main() {
    uv = get_corner();
    gl_Position = to_clip_space(uv);
}
