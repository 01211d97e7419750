// The data: a position, and the colour to learn there.
in vec2 uv;
layout(location = 0) out vec2 position;
layout(location = 1) out vec4 colour;

void main() {
    position = 2.0 * uv - 1.0;
    float swirl = 6.0 * length(position - 0.2) + 2.0 * position.x * position.y;
    colour = vec4(0.5 + 0.4 * cos(swirl + vec3(0.0, 1.0, 2.0)), 1.0);
}
