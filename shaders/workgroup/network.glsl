// What the stages of a network call: the dataset, the layers' functions and the loss.
#include "common/hash.glsl"
#include "workgroup/products.glsl"
{% include "passes/examples.glsl" %}
{% if layout.is_labelled %}
{% include "passes/loss.glsl" %}
{% endif %}
{{ ops.definitions }}
uniform Table parameters, constants;

// A grid's table begins the parameter texture. The dense texels follow it.
const int FIRST_DENSE_TEXEL = {{ network.sparse_texels }}, DENSE_TEXEL_COUNT = {{ network.texels - network.sparse_texels }};
uint key;
vec2 metrics = vec2(0.0);  // this invocation's part of the (loss, accuracy)
