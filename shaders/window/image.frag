#version 330 core
// Draws an image whose first row is the top. Magnification is nearest-neighbour.
uniform sampler2D image;
uniform bool is_enlarged;

in vec2 uv;
out vec4 colour;

void main() {
    vec2 size = vec2(textureSize(image, 0)), position = vec2(uv.x, 1.0 - uv.y);
    if (is_enlarged) position = (floor(position * size) + 0.5) / size;
    colour = vec4(textureLod(image, position, 0.0).rgb, 1.0);
}
