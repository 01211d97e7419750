// Applies the optimizer to a level. A number whose gradient is zero is copied, with its moments.
// So a texel may be drawn any number of times, whether or not a row has touched it.
#include "passes/counters.glsl"
{% include "passes/sparse/gradient.glsl" %}
{% include "passes/optimize.glsl" %}
uniform Table parameters, moments0, moments1;
uniform Buffer squared_norm;

void run(int texel) {
    vec4 g = fetch_gradient(texel);
    bvec4 is_touched = notEqual(g, vec4(0.0));
{% if optimizer_variant.clips %}
    g *= compute_clip_factor(FETCH(squared_norm, 0, 0).x);
{% endif %}
    vec4 before[3] = vec4[](vec4(0.0), vec4(0.0), vec4(0.0));
{% for table in ("parameters", "moments0", "moments1")[:attachment_count] %}
    before[{{ loop.index0 }}] = TEXEL({{ table }}, fragments.x + texel);
{% endfor %}
    vec4 after[3] = before;
    optimize(after[0], g, after[1], after[2], begin_step(get_step_count()), fragments.x + texel);
{% for attachment in range(attachment_count) %}
    result[{{ attachment }}] = mix(before[{{ attachment }}], after[{{ attachment }}], is_touched);
{% endfor %}
}
