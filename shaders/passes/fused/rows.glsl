{% import "generators/inline.jinja" as inline %}
// Runs a row through the network with only its activations in registers. A fragment exits as soon
// as it has the slots of its partition.
{% include "passes/examples.glsl" %}
{% include "passes/micro_batch.glsl" %}
{% include "passes/fetching.glsl" %}
#include "passes/fused/slots.glsl"
{{ ops.definitions }}
{% if layout.is_labelled %}
{% include "passes/loss.glsl" %}
{% endif %}
uniform int replica_count;

void run(int fragment) {
    int partition_index = fragment / partition_stride;
    stored_row = min(fragment - partition_index * partition_stride, replica_count * count - 1);
    int replica = stored_row / count, position = get_row_position(stored_row - replica * count);
    first_parameter = replica * {{ network.texels }};
    uint key = begin_epoch(get_epoch());
    int row = get_row_at(position);
    float share = row_scale;
    vec2 metrics = vec2(0.0);

{% for op in row_pass.ops %}
{{ inline.compute_on_row(code, op) -}}
{% for slots in row_pass.slots | batch(attachment_count) %}
{% if slots[-1][0] is sameas op %}
    if ({{ "true" if loop.last else "partition_index == %d" % loop.index0 }}) {
{% for value, group in slots %}
        result[{{ loop.index0 }}] = {{ "vec4(metrics, 0.0, 0.0)" if group is none else code.value(value, group) }};
{% endfor %}
{% for attachment in range(slots | length, attachment_count) %}
        result[{{ attachment }}] = vec4(0.0);
{% endfor %}
        return;
    }
{% endif %}
{% endfor %}
{% endfor %}
}
