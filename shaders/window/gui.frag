#version 330 core
uniform sampler2D atlas;

in vec2 uv;
in vec4 vertex_colour;
out vec4 colour;

void main() { colour = vertex_colour * textureLod(atlas, uv, 0.0); }
