{% import "generators/inline.jinja" as inline %}
// One row forwards and backwards as straight-line code, with all numbers in registers.
{{ ops.definitions }}
{% include "passes/loss.glsl" %}

vec4 w[{{ network.texels }}], c[{{ network.constant_texels }}];  // parameters and constants
vec4 g[{{ network.texels }}];  // the gradient

void clear_gradient() {
{% for texel in range(network.texels) %}
    g[{{ texel }}] = vec4(0.0);
{% endfor %}
}

// Adds the row's gradient to g and its (loss, accuracy) to the metrics, all multiplied by `share`.
void learn(int position, uint key, float share, inout vec2 metrics) {
    int row = get_row_at(position);
{% for op in ops.chain %}
{{ inline.compute_on_row(code, op) -}}
{% endfor %}

    mat4 block;
{% for op in ops.weight_gradients %}
{% set node, f = op.node, code.create_accessors(op) %}
{% for units in range(node.units) | batch(4) %}
{% for k in range(node.row_stride) %}
    block = {{ f.call(op.macro, units[0] // 4, k) }};
{% for unit in units %}
    g[{{ node.start_texel + unit * node.row_stride + k }}] += block[{{ unit % 4 }}];
{% endfor %}
{% endfor %}
{% endfor %}
{% endfor %}
}
