// The last draw of a step: finishes the gradient, applies the optimizer and stores the cost.
#include "passes/counters.glsl"
#include "passes/descent/metrics.glsl"
{% include "passes/descent/gradient.glsl" %}
{% include "passes/optimize.glsl" %}
uniform Table moments0, moments1;
uniform Buffer squared_norm;
uniform int cost_lane;

void run(int fragment) {
    fragment += fragments.x;  // a grid's table comes first, and has passes of its own
    int replica = fragment / texels;
    vec4 w, g = finish_gradient(fragment, w);
{% if optimizer_variant.clips %}
    g *= compute_clip_factor(FETCH(squared_norm, 0, replica).x);
{% endif %}
{% for moment in range(2) %}
    vec4 moment{{ moment }} = {{ "TEXEL(moments%d, fragment)" % moment if moment < optimizer_variant.moment_count else "vec4(0.0)" }};
{% endfor %}
    optimize(w, g, moment0, moment1, begin_step(get_step_count()), fragment - replica * texels);

    bool holds_cost = fragment == (replica + 1) * texels - 1;
    result[0] = insert_cost(w, sum_metrics(replica, holds_cost).x, holds_cost ? cost_lane : -1);
{% for moment in range(optimizer_variant.moment_count) %}
    result[{{ moment + 1 }}] = moment{{ moment }};
{% endfor %}
}
