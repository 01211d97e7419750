{% from "export/signature.jinja" import function_statements %}
// {{ name }}(x, y) runs the model as it is now, reading its weights from the parameter texture.
{{ function_body.definitions }}
uniform int {{ name }}_zero;  // never set
{% for table in ("parameter", "constant") %}

uniform sampler2D {{ name }}_{{ table }}s;
uniform vec3 {{ name }}_{{ table }}s_fold;  // (1 / width, 1 / height, log2 width)
vec4 {{ name }}_fetch_{{ table }}(int index) {
    vec3 fold = {{ name }}_{{ table }}s_fold;
    vec2 at = vec2(index & ((1 << int(fold.z)) - 1), index >> int(fold.z)) + 0.5;
    return textureLod({{ name }}_{{ table }}s, at * fold.xy, 0.0);
}
{% endfor %}

void {{ name }}(in float x[{{ ops.chain[0].width }}], out float y[{{ ops.chain[-1].width }}]) {
{{ function_statements(code, ops, function_body.statements) -}}
}
