{% import "generators/inline.jinja" as inline %}
{% import "passes/channels.jinja" as channels %}
// Runs the model on each texel of the caller's textures.
{{ ops.definitions }}
{% include "passes/fetching.glsl" %}
{% set x = [] %}
{{ channels.declare("features", x_lanes, x) }}
void run(int fragment) {
    ivec2 at = fold_index(fragment, fragments.z);
{{ inline.declare(code, ops.chain[0]) -}}
{% for four in x | batch(4, "0.0") %}
    {{ code.value(ops.chain[0], loop.index0) }} = vec4({{ four | join(", ") }});
{% endfor %}
{% include "generators/forward.glsl" %}
{% for used in out_lanes %}
{% set attachment, first = loop.index0, out_lanes[:loop.index0] | join | length %}
    result[{{ attachment }}] = vec4(0.0, 0.0, 0.0, 1.0);
{% for unit in range(first, first + used | length) %}
    result[{{ attachment }}].{{ used[loop.index0] }} = {{ code.value(ops.chain[-1], unit // 4) }}[{{ unit % 4 }}];
{% endfor %}
{% endfor %}
}
