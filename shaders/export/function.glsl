{% from "export/signature.jinja" import function_statements %}
{% set N, M = network.inputs, network.outputs %}
// {{ name }}(x, y) is a network of {{ "{:,}".format(network.size) }} parameters, {{ provenance }}.
{% for line in legend %}
// {{ line }}
{% endfor %}
{% if grid %}
{% include "export/grid/instructions.glsl" %}
{% endif %}

{% if grid %}
{% include "export/grid/texture.glsl" %}
{% endif %}
{{ function_body.definitions }}
{% if material %}
{% include "export/grid/mean.glsl" %}
{% endif %}
{{ qualifier }}void {{ name }}(in float x[{{ N }}], out float y[{{ M }}]) {
{% if material %}
    {{ name }}_decode_mean(x, vec2(0.0), vec2(0.0), 1, y);
{% else %}
{% if code.zero_matrix %}
{# Mesa's Intel compiler packs the literals of multiply-adds into registers, all of which stay live
   throughout a loop. The literal of an addition is an immediate operand, and needs no register. #}
    // Adding this zero to the weights keeps Intel GPUs from spilling registers where a loop calls
    // this function. On other GPUs, a plain 0.0 is faster and gives the same result.
    float {{ name }}_zero = floor(min(abs(x[0]), 0.5));
    mat4 {{ code.zero_matrix }} = mat4({{ (["vec4(%s_zero)" % name] * 4) | join(", ") }});
{% endif %}
    // h<s>_<k> holds numbers 4k to 4k + 3 after op s. Op 0 is the input.
{{ function_statements(code, ops, function_body.statements) -}}
{% if grid %}
{% include "export/grid/checksum.glsl" %}
{% endif %}
{% endif %}
}
{% if N <= 4 and M <= 4 %}
{% set types = [none, "float", "vec2", "vec3", "vec4"] %}

{{ qualifier }}{{ types[M] }} {{ name }}{{ "_vector" if not has_overloads }}({{ types[N] }} point) {
    float x[{{ N }}];
    float y[{{ M }}];
{% for i in range(N) %}
    x[{{ i }}] = point{{ "." ~ "xyzw"[i] if N > 1 }};
{% endfor %}
    {{ name }}(x, y);
    return {{ types[M] }}({% for j in range(M) %}y[{{ j }}]{{ ", " if not loop.last }}{% endfor %});
}
{% endif %}
{% if timeline %}
{% include "export/timeline.glsl" %}
{% endif %}
{% if material %}
{% include "export/grid/material.glsl" %}
{% endif %}
