{% set tiling = kernel.tiling %}
{% set owned = range((kernel.dense_texel_count + tiling.invocation_count - 1) // tiling.invocation_count) %}
// One workgroup trains one replica for many steps. The weights are in shared memory, and each
// invocation keeps the moments of a few texels in its registers.
{% include "workgroup/network.glsl" %}
{% include "workgroup/state.glsl" %}
#include "passes/descent/texel_info.glsl"
#include "workgroup/reduce.glsl"
layout(std430) restrict writeonly buffer History { vec2 history[]; };
uniform int step_count, batch_size, epoch_rows, cost_lane;
uniform uint history_mask;  // the history is a ring, indexed by the step
uniform float weight_scale;
int batch_position, count;
float row_scale;

// Rows past the end of the batch repeat its last one, so they are as finite as real data.
int get_row_position(int example) { return batch_position + min(example, count - 1); }
float get_row_scale(int example) { return example < count ? row_scale : 0.0; }

#define WEIGHT(texel) workspace[texel]
{% include "workgroup/shared_gradient.glsl" %}
{% include "workgroup/rows.glsl" %}

{% macro each_owned_texel() %}
{% for i in owned %}
    if (invocation + {{ i * tiling.invocation_count }} < DENSE_TEXEL_COUNT) {
        int texel = invocation + {{ i * tiling.invocation_count }};
{{ caller(i) -}}
    }
{% endfor %}
{% endmacro %}

void run() {
{% for i in owned %}
    State state{{ i }};
    vec4 info{{ i }}, gradient{{ i }} = vec4(0.0);
{% endfor %}
{% call(i) each_owned_texel() %}
        info{{ i }} = TEXEL(texel_info, texel);
        state{{ i }} = load_state(replica * DENSE_TEXEL_COUNT + texel);
        WEIGHT(texel) = keep_trained_lanes(state{{ i }}.weights, info{{ i }});
{% endcall %}
    barrier();

    uint epoch_index = get_epoch();
    batch_position = get_batch_start();
    key = begin_epoch(epoch_index);
    vec2 batch_metrics = vec2(0.0);
    for (int step_index = 0; step_index < step_count; ++step_index) {
        count = min(batch_size, epoch_rows - batch_position);
        row_scale = weight_scale / float(count);
        metrics = vec2(0.0);
        clear_blocks();
        for (first_example = 0; first_example < count; first_example += {{ tiling.tile_rows }}) run_tile();
        store_blocks();
        workspace[VALUES_OFFSET + invocation].xy = metrics;
        barrier();

        if (invocation == INVOCATION_COUNT - 1) {
{% set loss_stage = kernel.stages | selectattr("has_loss") | first %}
            batch_metrics = vec2(0.0);
            for (int other = 0; other < {{ [kernel.count_items(loss_stage), tiling.invocation_count] | min }}; ++other) batch_metrics += workspace[VALUES_OFFSET + other].xy;
            if (replica == 0) history[(get_step_count() + uint(step_index)) & history_mask] = batch_metrics;
        }
{% call(i) each_owned_texel() %}
        gradient{{ i }} = regularize_gradient(sum_splits(texel), WEIGHT(texel), info{{ i }});
{% endcall %}
{% if optimizer_variant.clips %}
        float squared_norm = 0.0{% for i in owned %} + dot(gradient{{ i }}, gradient{{ i }}){% endfor %};
        float clip = compute_clip_factor(sum_workgroup(vec2(squared_norm), VALUES_OFFSET).x);
{% endif %}
        vec3 factors = begin_step(get_step_count() + uint(step_index));
{% call(i) each_owned_texel() %}
        state{{ i }}.weights = WEIGHT(texel);
        step_state(state{{ i }}, {{ "clip * " if optimizer_variant.clips }}gradient{{ i }}, factors, texel);
        WEIGHT(texel) = state{{ i }}.weights;
{% endcall %}
        barrier();

        if ((batch_position += count) == epoch_rows) {
            batch_position = 0;
            key = begin_epoch(++epoch_index);
        }
    }

    if (invocation == INVOCATION_COUNT - 1) WEIGHT(DENSE_TEXEL_COUNT - 1) = insert_cost(WEIGHT(DENSE_TEXEL_COUNT - 1), batch_metrics.x, cost_lane);
    barrier();
{% call(i) each_owned_texel() %}
        state{{ i }}.weights = WEIGHT(texel);
        store_state(replica * DENSE_TEXEL_COUNT + texel, state{{ i }});
{% endcall %}
}
