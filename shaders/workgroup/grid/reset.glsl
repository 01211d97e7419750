// Restores what a step assumes: a gradient of zero, no claims, and large levels that are equal on
// both sides of the ping-pong pair.
{% include "workgroup/grid/sums.glsl" %}
{% include "workgroup/grid/visits.glsl" %}

void run() {
    FOR_EACH(texel, {{ accessors.node.end_texel }}) {
        clear_gradient(texel);
        if (texel >= swept_texels) {
            store_state(texel, load_state(texel));
            claims[texel - swept_texels] = 0;
        }
    }
    FOR_EACH(visit, visit_count) visited_texels[visit] = -1;
    FOR_EACH(index, 2) peaks[index] = 0u;
}
