{% set tiling = kernel.tiling %}
// Each workgroup takes some tiles of a micro-batch, and writes its part of the gradient and the metrics.
{% include "workgroup/micro_batch.glsl" %}
uniform int partition_count;  // of a replica: the workgroups of a full micro-batch
int first_partial;

{% if tiling.has_shared_weights %}
#define WEIGHT(texel) workspace[(texel) - FIRST_DENSE_TEXEL]
{% else %}
#define WEIGHT(texel) weights[replica * DENSE_TEXEL_COUNT + (texel) - FIRST_DENSE_TEXEL]
{% endif %}
{% if tiling.split_count > 1 %}
{% include "workgroup/shared_gradient.glsl" %}
{% else %}
#define STORE_GRADIENT(texel, value) ADD_PARTIAL(partial_gradients[first_partial + (texel) - FIRST_DENSE_TEXEL], value)
{% endif %}
{% include "workgroup/rows.glsl" %}

void run() {
    int part = replica * partition_count + workgroup;
    first_partial = part * DENSE_TEXEL_COUNT;
    key = begin_epoch(get_epoch());
{% if tiling.has_shared_weights %}
    for (int texel = invocation; texel < DENSE_TEXEL_COUNT; texel += INVOCATION_COUNT) workspace[texel] = weights[replica * DENSE_TEXEL_COUNT + texel];
    barrier();
{% endif %}
    clear_blocks();
    for (first_example = workgroup * {{ tiling.tile_rows }}; first_example < count; first_example += partition_count * {{ tiling.tile_rows }}) run_tile();
    store_blocks();
{% if tiling.split_count > 1 %}
    barrier();
    for (int texel = invocation; texel < DENSE_TEXEL_COUNT; texel += INVOCATION_COUNT) ADD_PARTIAL(partial_gradients[first_partial + texel], sum_splits(texel))
{% endif %}
{% if kernel.stages | selectattr("lookup") | list %}
    publish_peak();
{% endif %}
{% if layout.is_labelled %}
    metrics = sum_workgroup(metrics, VALUES_OFFSET);
    if (invocation == 0) ADD_PARTIAL(partial_metrics[part], metrics)
{% endif %}
}
