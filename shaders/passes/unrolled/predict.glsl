{% import "generators/inline.jinja" as inline %}
// The prediction shader. A fragment takes several rows, to load the weights once for them all,
// and writes their outputs end to end.
{% include "passes/examples.glsl" %}
{% include "passes/micro_batch.glsl" %}
{{ ops.definitions }}
vec4 w[{{ network.texels }}], c[{{ network.constant_texels }}];
{% include "passes/unrolled/weights.glsl" %}

uniform int chunk_rows;  // for each fragment

void predict(int row, int chunk_row) {
{% for op in ops.chain %}
{{ inline.compute_on_row(code, op) -}}
{% endfor %}
{% for index in range(4 * attachment_count // network.outputs * network.outputs) %}
    if (chunk_row == {{ index // network.outputs }}) {{ lane("result", index) }} = {{ lane(code.name(ops.chain[-1]), index % network.outputs) }};
{% endfor %}
}

void run(int fragment) {
    load_weights(0);
{% for attachment in range(attachment_count) %}
    result[{{ attachment }}] = vec4(0.0);
{% endfor %}
    int chunk_row = 0;
    do {
        predict(get_row_at(get_row_position(fragment * chunk_rows + chunk_row)), chunk_row);
    } while (++chunk_row < chunk_rows);
}
