{# A material's network. See shaderlearn/export/material.py. #}
{% from "export/signature.jinja" import function_statements %}
{% set features = ops.chain[grid.op_index] %}
{% set lookups, declaration, decoder = function_body.statements.partition("    vec4 %s;" % code.variables(ops.chain[grid.op_index + 1])) %}
{% set statements %}
{% for group in range(features.group_count) %}
    vec4 sum{{ group }} = vec4(0.0);
{% endfor %}
    vec2 offset = vec2(0.125, 0.375);  // a corner of a rotated square
    for (int k = 0; k < {{ 4 if is_webgl1 else "sample_count" }}; k++) {
{% if is_webgl1 %}
        if (k >= sample_count) {
            break;
        }
{% endif %}
        {{ code.value(ops.chain[0], 0) }}.xy = vec2(x[0], x[1]) + offset.x * uv_dx + offset.y * uv_dy;
        offset = vec2(-offset.y, offset.x);
    {{ lookups | trim("\n") | indent(4) }}
{% for group in range(features.group_count) %}
        sum{{ group }} += {{ code.value(features, group) }};
{% endfor %}
    }
{% for group in range(features.group_count) %}
    vec4 {{ code.value(features, group) }} = sum{{ group }} / float(sample_count);
{% endfor %}
{{ declaration }}{{ decoder -}}
{% endset %}
// The network, on the mean of the grid's features at one or four points around x.
void {{ name }}_decode_mean(in float x[2], vec2 uv_dx, vec2 uv_dy, int sample_count, out float y[{{ network.outputs }}]) {
{{ function_statements(code, ops, statements) -}}
{% include "export/grid/checksum.glsl" %}
}

