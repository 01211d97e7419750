// A mock of Godot's canvas shader. UV has its origin at the top left.
precision highp float;
uniform sampler2D TEXTURE;
const float TIME = SECONDS;
vec2 UV;
out vec4 COLOR;

EXPORT

void main() {
    UV = vec2(gl_FragCoord.x / WIDTH, 1.0 - gl_FragCoord.y / HEIGHT);
    COLOR = MODULATE;
    vertex();
    COLOR *= texture(TEXTURE, UV);
    fragment();
}
