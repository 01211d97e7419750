{% set loss = network.loss %}
// The loss of a row, whose labels come from fetch_row_texel.
{% include "passes/loss_formula.glsl" %}
{% if loss.is_categorical %}
#include "activations/softmax.glsl"
{% endif %}

int label_pixel = 0;  // each pixel of an image has labels of its own

vec4 fetch_label_texel(int row, int texel) { return fetch_row_texel(row, texel + label_pixel * {{ layout.label_texels }}); }
float fetch_row_column(int row, int column) { return fetch_label_texel(row, column >> 2)[column & 3]; }

{% if layout.has_gpu_weights %}
uniform Buffer weight_sum;

// With no weight at all, no row counts. An infinite sum encodes an error, and must propagate.
float fetch_row_weight(int row) {
    float sum = FETCH(weight_sum, 0, 0).x;
    return sum == 0.0 || isinf(sum) ? sum : fetch_row_column(row, {{ layout.weight_column }}) / sum;
}
{% else %}
float fetch_row_weight(int row) { return fetch_row_column(row, {{ layout.weight_column }}); }
{% endif %}

// A group's four targets, which may straddle two texels.
vec4 fetch_row_targets(int row, int group) {
{% set texel, offset = layout.target_column // 4, layout.target_column % 4 %}
{% if not layout.has_targets %}
    return vec4(equal(4 * group + LANES, ivec4(fetch_row_column(row, {{ layout.class_column }}))));
{% elif offset == 0 %}
    return fetch_label_texel(row, {{ texel }} + group);
{% else %}
    return vec4(fetch_label_texel(row, {{ texel }} + group).{{ "xyzw"[offset:] }}, fetch_label_texel(row, {{ texel + 1 }} + group).{{ "xyzw"[:offset] }});
{% endif %}
}

// One output's (loss, gradient, whether it is correct). For a cross-entropy, `prediction` is the logit.
vec3 evaluate_output_loss(int row, int unit, float prediction, float target, vec4 summary) {
{% if loss.is_categorical %}
    float class_index = fetch_row_column(row, {{ layout.class_column }});
    bool is_correct = float(unit) == class_index && summary.z == class_index;
    prediction = softmax_log(prediction, summary);
{% else %}
    bool is_correct = {{ "(prediction > 0.0) == (target > %s)" % (0.5 * loss.takes_logits) if loss.is_classification else "false" }};
{% endif %}
    return vec3({{ loss.name }}_value(prediction, target), {{ loss.name }}_derivative(prediction, target), is_correct);
}

// The gradients of a group of outputs. Their (loss, accuracy) is added to `metrics`. All are
// multiplied by `scale` and by the row's weight.
vec4 loss_gradients(int row, int group, vec4 prediction, vec4 summary, float scale, inout vec2 metrics) {
    scale *= fetch_row_weight(row) * {{ loss.get_output_weight(network.output_shape) }};
    vec4 targets = fetch_row_targets(row, group), gradients = vec4(0.0);
{% for k in range([network.outputs, 4] | min) %}
    if (4 * group + {{ k }} < {{ network.outputs }}) {
        vec3 values = scale * evaluate_output_loss(row, 4 * group + {{ k }}, prediction[{{ k }}], targets[{{ k }}], summary);
{% if loss.custom %}
        if (scale == 0.0) values = vec3(0.0);  // such a row holds zeros, where it may be undefined
{% endif %}
        gradients[{{ k }}] = values.y;
        metrics += values.xz;
    }
{% endfor %}
    return gradients;
}
