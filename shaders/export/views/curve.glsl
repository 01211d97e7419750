{% import "export/views/macros.jinja" as slices %}
{% set curve_count = [network.outputs, palette | length] | min %}
{{ slices.define_slice(name, network, view, 1) }}
// The outputs as curves over the range of x[0].
vec4 {{ name }}_render(vec2 uv, vec2 size, float time) {
    float y[{{ network.outputs }}];
    float next[{{ network.outputs }}];
{{ slices.find_range(name, view, curve_count, 17, 1) }}
    {{ name }}_evaluate_slice(uv, y);
    {{ name }}_evaluate_slice(uv + 1.0 / size, next);
    float pixels = 0.8 * size.y / (high - low);  // to a unit of output
    float height = (uv.y - 0.1) * size.y;
    float curve_distance;
    vec3 colour = vec3(1.0);
{% for j in range(curve_count) %}
    curve_distance = abs((y[{{ j }}] - low) * pixels - height) / length(vec2(1.0, (next[{{ j }}] - y[{{ j }}]) * pixels));
    colour = mix({{ palette[j] }}, colour, smoothstep(1.0, 2.0, curve_distance));
{% endfor %}
    return vec4(colour, 1.0);
}
