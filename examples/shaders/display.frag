// The data on the left, and on the right what the network has learned so far.
uniform sampler2D original;
in vec2 uv;
out vec4 colour;

void main() {
    vec2 position = vec2(fract(2.0 * uv.x), uv.y);
    float rgb[3];
    learned(float[2](2.0 * position.x - 1.0, 2.0 * position.y - 1.0), rgb);
    colour = uv.x < 0.5 ? texture(original, position) : vec4(rgb[0], rgb[1], rgb[2], 1.0);
}
