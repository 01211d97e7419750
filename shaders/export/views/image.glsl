{% set M = network.outputs %}
{% set inputs = "vec3(point, %s_frame(time))" % name if view.is_animated else "point" %}
// The {{ view.type }}, upright, centred and as large as fits. Around it the canvas is transparent.
vec4 {{ name }}_render(vec2 uv, vec2 size, float time) {
    vec2 corner = vec2({{ view.maximum[:2] | join(", ") }});
    vec2 fit_scale = size / corner;
    vec2 point = (2.0 * uv - 1.0) * size / min(fit_scale.x, fit_scale.y);
    if (abs(point.x) > corner.x || abs(point.y) > corner.y) {
        return vec4(0.0);
    }
{% if M in (1, 3) %}
    return vec4(clamp(vec3({{ vector_name }}({{ inputs }})), 0.0, 1.0), 1.0);
{% else %}
    // The model's colours are premultiplied by its alpha.
    vec4 colour = clamp({{ vector_name }}({{ inputs }}){{ ".xxxy" if M == 2 }}, 0.0, 1.0);
    return vec4(min(colour.rgb / max(colour.a, 1.0e-4), 1.0), colour.a);
{% endif %}
}
