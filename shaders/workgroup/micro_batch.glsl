// The inputs and outputs of a kernel that takes one micro-batch forwards, and perhaps backwards.
{% include "workgroup/network.glsl" %}
{% include "passes/micro_batch.glsl" %}
#include "workgroup/reduce.glsl"
{% if network.sparse_texels and ops.weight_gradients %}
{% set lookup_groups = ops.weight_gradients[0].group_count %}
{% include "workgroup/grid/lookups.glsl" %}
{% endif %}

// A copy of the dense texels, as a buffer is read faster than a texture.
layout(std430) restrict readonly buffer Weights { vec4 weights[]; };
{% if ops.weight_gradients %}
layout(std430) restrict buffer PartialGradients { vec4 partial_gradients[]; };
{% endif %}
{% if layout.is_labelled %}
layout(std430) restrict buffer PartialMetrics { vec2 partial_metrics[]; };
{% else %}
layout(std430) restrict writeonly buffer Predictions { float predictions[]; };
{% endif %}

// A batch's later micro-batches add to the partial sums of its first.
#define ADD_PARTIAL(element, value) { if (offset == 0) element = value; else element += value; }
