// The last dispatch of a step: finishes the dense gradient, applies the optimizer and logs the metrics.
#include "passes/counters.glsl"
{% include "workgroup/gradient.glsl" %}
{% include "workgroup/state.glsl" %}
#include "workgroup/reduce.glsl"
layout(std430) restrict writeonly buffer Weights { vec4 weights[]; };
layout(std430) restrict readonly buffer PartialMetrics { vec2 partial_metrics[]; };
layout(std430) restrict writeonly buffer History { vec2 history[]; };
layout(std430) restrict readonly buffer SquaredNorms { float squared_norms[]; };
uniform int metrics_count, cost_lane;
uniform uint history_mask;  // the history is a ring, indexed by the step

void run() {
    Segment segment = segments[workgroup];
    int texel = get_texel(segment);
    State state = load_state(replica * texels + texel);
    vec4 info = TEXEL(texel_info, texel - first_dense_texel), gradient;
    vec2 metrics = vec2(0.0);
    bool has_cost = segment.end_texel == texels;
    if (has_cost) for (int index = invocation; index < metrics_count; index += INVOCATION_COUNT) metrics += partial_metrics[replica * metrics_count + index];
    bool is_owner = sum_partial_gradients(segment, texel, gradient);
    if (has_cost) metrics = sum_workgroup(metrics, 0);

    if (is_owner) {
        state.weights = keep_trained_lanes(state.weights, info);
        gradient = regularize_gradient(gradient, state.weights, info){{ " * compute_clip_factor(squared_norms[replica])" if optimizer_variant.clips }};
        step_state(state, gradient, begin_step(get_step_count()), texel);
        weights[replica * (texels - first_dense_texel) + texel - first_dense_texel] = state.weights;
        if (texel == texels - 1) {
            state.weights = insert_cost(state.weights, metrics.x, cost_lane);
            if (replica == 0) history[get_step_count() & history_mask] = metrics;
        }
        store_state(replica * texels + texel, state);
    }
}
