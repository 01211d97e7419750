// The model as a colour filter.
vec4 {{ name }}_filter_colour(vec4 source) {
{% if network.inputs == 4 %}
    {{ "vec4" if network.outputs == 4 else "vec3" }} colour = {{ vector_name }}(source);
{% else %}
    {{ "vec4" if network.outputs == 4 else "vec3" }} colour = {{ vector_name }}(source.rgb);
{% endif %}
    return {{ "colour" if network.outputs == 4 else "vec4(colour, source.a)" }};
}

// The filter on a chart of hues from black to white, for when there is no image.
vec4 {{ name }}_render(vec2 uv, vec2 size, float time) {
    vec3 hue = 0.5 + 0.5 * cos(6.2831853 * (uv.x - vec3(0.0, 1.0, 2.0) / 3.0));
    return {{ name }}_filter_colour(vec4(mix(hue, vec3(step(0.5, uv.y)), abs(2.0 * uv.y - 1.0)), 1.0));
}
