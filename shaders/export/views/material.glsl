// The material, lit from the top left, centred and as large as fits. Around it the canvas is transparent.
vec4 {{ name }}_render(vec2 uv, vec2 size, float time) {
    vec2 map_size = vec2({{ material.size | join(", ") }});
    vec2 pixels = map_size * min(size.x / map_size.x, size.y / map_size.y);
    vec2 at = 0.5 + vec2(uv.x - 0.5, 0.5 - uv.y) * size / pixels;
    if (max(abs(at.x - 0.5), abs(at.y - 0.5)) > 0.5) {
        return vec4(0.0);
    }
    float y[{{ network.outputs }}];
    {{ name }}_filtered(at, vec2(1.0 / pixels.x, 0.0), vec2(0.0, 1.0 / pixels.y), y);
    vec3 colour = pow(max({{ material.format_colour("albedo") or "vec3(0.7)" }}, 1.0e-6), vec3(2.2));
    vec3 normal = normalize(2.0 * {{ material.format_normal() or "vec3(0.5, 0.5, 1.0)" }} - 1.0);
    float roughness = max({{ material.format_scalar("roughness") or "0.8" }}, 0.1);
    float metallic = {{ material.format_scalar("metallic") or "0.0" }};
    vec3 light_direction = normalize(vec3(-0.5, 0.5, 0.7));
    float specular_exponent = 2.0 / pow(roughness, 4.0);
    float specular_term = (specular_exponent + 8.0) / 8.0 * pow(max(dot(normal, normalize(light_direction + vec3(0.0, 0.0, 1.0))), 1.0e-6), specular_exponent);
    vec3 reflected = (1.0 - metallic) * colour + specular_term * mix(vec3(0.04), colour, metallic);
    colour = 0.2 * {{ material.format_scalar("occlusion") or "1.0" }} * colour + max(dot(normal, light_direction), 0.0) * reflected;
    return vec4(pow(clamp(colour, 1.0e-6, 1.0), vec3(1.0 / 2.2)), 1.0);
}
