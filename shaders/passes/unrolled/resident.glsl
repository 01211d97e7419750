// Many training steps in one draw, with weights, gradient and moments in registers.
//
// A fragment can write only {{ attachment_count }} texels, so a model has several fragments, its partitions. All run the
// same loop, and each writes its own range of this:
//
//     | cost | weights | moments | last period's metrics | the period before | ... | the first |
//
// A period is a run of steps whose (loss, accuracy) are summed into one entry of that log. With
// a split factor of 4, the fragments of a quad share each batch.
{% include "passes/examples.glsl" %}
{% include "passes/unrolled/learn.glsl" %}
{% include "passes/unrolled/weights.glsl" %}
{% include "passes/unrolled/descend.glsl" %}
#include "passes/{{ "quad_sums" if split_factor > 1 else "quad_order" }}.glsl"

uniform Table moments0, moments1;
uniform int partition_count;
uniform int step_count, batch_size, epoch_rows;
uniform int period_count, period_steps;  // a period also ends with its epoch
uniform float weight_scale;

{# The state is written without its padding, so that it takes as few fragments as it can. #}
{% set floats = ["metrics.x"] %}
{% for array in ["w", "moment0", "moment1"][:1 + optimizer_variant.moment_count] %}
{% for index in network.indices | sum(start=[]) %}{{ floats.append(lane(array, index)) or "" }}{% endfor %}
{% endfor %}
{% set state = floats | batch(4, "0.0") | list %}
const int SPLIT_FACTOR = {{ split_factor }};
const bool HAS_ROW_LOOP = {{ has_row_loop | lower }};  // a batch of one row for each lane is faster without a loop
const int STATE_TEXELS = {{ state | length }};

// Runs a step on the rows from `first` up to `end`, and returns their metrics.
vec2 run_step(int first, int end, int lane_index, uint key, uint done) {
    float share = weight_scale / float(end - first);
    vec2 metrics = vec2(0.0);
    clear_gradient();
    do {
        int position = first + lane_index;
        learn(min(position, end - 1), key, position < end ? share : 0.0, metrics);
    } while (HAS_ROW_LOOP && (first += SPLIT_FACTOR) < end);
{% if split_factor > 1 %}
    metrics = sum_quad(metrics.xyxy).xy;
    // A loop of one iteration ends a basic block, and compile time grows with the square of a block.
{% for texels in range(network.texels) | batch(32) %}
    do {
{% for t in texels %}
        g[{{ t }}] = sum_quad(g[{{ t }}]);
{% endfor %}
    } while ({{ "false" if loop.first else "step_count < 0" }});
{% endfor %}
{% endif %}
    descend(done);
    return metrics;
}

void run(int fragment) {
    int lane_index = quad_order(fragment), replica = lane_index / partition_count, partition_index = lane_index - replica * partition_count;
    load_weights(replica);
{% for moment in range(optimizer_variant.moment_count) %}
{% for t in range(network.texels) %}
    moment{{ moment }}[{{ t }}] = TEXEL(moments{{ moment }}, replica * {{ network.texels }} + {{ t }});
{% endfor %}
{% endfor %}
{% for attachment in range(attachment_count) %}
    result[{{ attachment }}] = vec4(0.0);
{% endfor %}

    // A quad that logs only early periods exits after them.
    int first_entry = 2 * ((partition_index & -SPLIT_FACTOR) * {{ attachment_count }} - STATE_TEXELS);
    int position = get_batch_start(), done = 0, entry = period_count - 1;
    uint epoch_now = get_epoch();
    vec2 metrics, earlier = vec2(0.0);
    do {
        uint key = begin_epoch(epoch_now);
        int period_end = min(position + min(period_steps, step_count - done) * batch_size, epoch_rows);
        vec2 total = vec2(0.0);
        do {
            int end = min(position + batch_size, period_end);
            metrics = run_step(position, end, lane_index & (SPLIT_FACTOR - 1), key, get_step_count() + uint(done++));
            total += float(end - position) / float(epoch_rows) * metrics;
            position = end;
        } while (position < period_end);
        if (position == epoch_rows) {
            position = 0;
            ++epoch_now;
        }

        vec4 pair = vec4(total, (entry & 1) == 0 ? earlier : total);
        int attachment = STATE_TEXELS + (entry >> 1) - partition_index * {{ attachment_count }};
{% for attachment in range(attachment_count) %}
        if (attachment == {{ attachment }}) result[{{ attachment }}] = pair;
{% endfor %}
        earlier = total;
    } while (done < step_count && --entry >= first_entry);

{% for texel in state %}
    if (partition_index == {{ loop.index0 // attachment_count }}) result[{{ loop.index0 % attachment_count }}] = vec4({{ texel | join(", ") }});
{% endfor %}
}
