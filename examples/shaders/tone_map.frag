// Tone-maps radiance for display, with a background colour where there is no surface.
uniform sampler2D light, coverage;
in vec2 uv;
out vec4 colour;

void main() {
    vec3 value = texture(coverage, uv).a > 0.5 ? max(texture(light, uv).rgb, 0.0) : vec3(0.02);
    colour = vec4(pow(value / (1.0 + value), vec3(1.0 / 2.2)), 1.0);
}
