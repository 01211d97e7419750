// Applies the optimizer to a grid, and clears its gradient. A number whose gradient is zero keeps
// its value and its moments.
{% include "workgroup/grid/sums.glsl" %}
{% include "workgroup/grid/visits.glsl" %}
layout(std430) restrict readonly buffer SquaredNorms { float squared_norms[]; };
uniform bool is_in_place;

int claim_texel(int visit) {
    int corner = visit / ENTRY_TEXELS % CORNER_COUNT, cell = visit / (ENTRY_TEXELS * CORNER_COUNT);
    int level = swept_levels + cell / row_count, texel = -1;
    if (level < {{ accessors.node.layer.levels }}) {
        texel = get_entry_texel(get_point(cell % row_count), level, get_corner(corner)) + visit % ENTRY_TEXELS;
        if (atomicExchange(claims[texel - swept_texels], 1) != 0) texel = -1;
    }
    visited_texels[visit] = texel;
    return texel;
}

void update_texel(int texel, vec3 factors) {
    vec4 gradient = get_gradient(texel);
    bvec4 is_touched = notEqual(floatBitsToUint(gradient) << 1, uvec4(0u));
    if (is_in_place && !any(is_touched)) return;
    State before = load_state(texel), after = before;
    step_state(after, gradient{{ " * compute_clip_factor(squared_norms[0])" if optimizer_variant.clips }}, factors, texel);
    store_state(texel, State({% for member in ("weights", "moment0", "moment1") %}mix(before.{{ member }}, after.{{ member }}, is_touched){{ ", " if not loop.last }}{% endfor %}));
    if (any(is_touched)) clear_gradient(texel);
}

void run() {
    vec3 factors = begin_step(get_step_count());
    FOR_EACH(index, swept_texels + visit_count) {
        int texel = index < swept_texels ? index : claim_texel(index - swept_texels);
        if (texel >= 0) update_texel(texel, factors);
    }
    if (workgroup == 0 && invocation == 0) peaks[~get_step_count() & 1u] = 0u;
}
