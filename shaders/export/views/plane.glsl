{% import "export/views/macros.jinja" as slices %}
{% set M = network.outputs %}
{{ slices.define_slice(name, network, view, 2) }}
// The model over the range of x[0], from left to right, and of x[1], from bottom to top.
vec4 {{ name }}_render(vec2 uv, vec2 size, float time) {
    float y[{{ M }}];
{% if network.output_activation == "softmax" %}
    {{ name }}_evaluate_slice(uv, y);
    vec3 colour = vec3(0.0);
{% for j in range(M) %}
    colour += y[{{ j }}] * {{ palette[j % palette | length] }};
{% endfor %}
    return vec4(colour, 1.0);
{% elif M in (3, 4) %}
    {{ name }}_evaluate_slice(uv, y);
    return vec4(y[0], y[1], y[2], {{ "y[3]" if M == 4 else "1.0" }});
{% else %}
{{ slices.find_range(name, view, 1, 4, 4) }}
    {{ name }}_evaluate_slice(uv, y);
    float level = 2.0 * (y[0] - low) / (high - low) - 1.0;
    vec3 colour = mix(vec3(1.0), level < 0.0 ? {{ palette[0] }} : {{ palette[1] }}, min(abs(level), 1.0));
    // Values outside the sampled range get darker.
    return vec4(colour / max(abs(level), 1.0), 1.0);
{% endif %}
}
