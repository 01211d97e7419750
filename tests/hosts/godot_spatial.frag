// A mock of Godot's spatial shader, on a square that faces the camera. It outputs OUTPUT_COLOUR.
precision highp float;
const float TIME = SECONDS;
const bool OUTPUT_IS_SRGB = IS_COMPATIBILITY;
vec2 UV;
vec3 ALBEDO, NORMAL_MAP;
float ROUGHNESS, METALLIC, AO;
out vec4 host_colour;

EXPORT

void main() {
    UV = vec2(gl_FragCoord.x / WIDTH, 1.0 - gl_FragCoord.y / HEIGHT);
    fragment();
    host_colour = vec4(OUTPUT_COLOUR, 1.0);
}
