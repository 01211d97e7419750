#version 330 core
// Fills one atlas tile with four neurons' outputs over the displayed slice.
{% if function %}
{% import "generators/inline.jinja" as inline %}
{{ function.source }}
uniform sampler2D anchor;  // the fixed inputs
uniform ivec2 axes;        // the indices of the two varying inputs
uniform vec4 bounds;       // their minima, then their maxima
uniform ivec2 neurons;     // (network value, vec4 index)

vec4 get_input_vec4(int group, vec2 varying_inputs) {
    ivec4 index = 4 * group + ivec4(0, 1, 2, 3);
    vec4 x = mix(texelFetch(anchor, ivec2(group, 0), 0), varying_inputs.yyyy, equal(index, axes.yyyy));
    return mix(x, varying_inputs.xxxx, equal(index, axes.xxxx));
}

vec4 compute_outputs(vec2 uv) {
{% set code, ops = function.code, function.ops %}
    vec4 {{ code.name(ops.chain[0]) }}[{{ ops.chain[0].group_count }}];
{% for group in range(ops.chain[0].group_count) %}
    {{ code.value(ops.chain[0], group) }} = get_input_vec4({{ group }}, mix(bounds.xy, bounds.zw, uv));
{% endfor %}
    // Selecting only after the last op would keep every layer's output in registers.
    vec4 selected = vec4(0.0);
{% call function.prefix_calls() %}
{% for op in ops.chain %}
{{ inline.compute(code, op) if not loop.first -}}
{% for value, group in tiles if ops.values[value] is sameas op %}
    if (neurons == ivec2({{ value }}, {{ group }})) selected = {{ code.value(op, group) }};
{% endfor %}
{% endfor %}
{% endcall %}
    return selected;
}
{% else %}
uniform sampler2D predicted;  // from the host, for a model too large for one fragment

vec4 compute_outputs(vec2 uv) { return texelFetch(predicted, ivec2(gl_FragCoord.xy), 0); }
{% endif %}

uniform vec2 levels;  // the outputs for the negative and the positive class

in vec2 uv;
out vec4 texel;

void main() {
    texel = compute_outputs(uv);
{% if stores_logits %}
    // Classes are stored as logits, which are nearly linear where probabilities are steep, so an
    // interpolated border is smooth.
{% if network.output_activation in ("sigmoid", "softmax") %}
    vec4 probability = clamp(texel, 1e-7, 1.0 - 1e-7);
    texel = log(probability{{ " / (1.0 - probability)" if network.outputs == 1 }});
{% else %}
    texel = 6.0 * (texel - 0.5 * (levels.x + levels.y)) / (levels.y - levels.x);
{% endif %}
{% endif %}
}
