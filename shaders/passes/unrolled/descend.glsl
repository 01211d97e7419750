// The optimizer's step on weights in registers, from the gradient that learn() has summed.
{% include "passes/optimize.glsl" %}
#include "common/penalty.glsl"
uniform vec2 penalties[{{ network.trained | length }}];

vec4 moment0[{{ network.texels }}], moment1[{{ network.texels }}];

void descend(uint done) {
{% for _, tensor in network.trained %}
{% set number = loop.index0 %}
{% for index in network.indices[number] if tensor.penalty != (0, 0) %}
    {{ lane("g", index) }} += penalty_gradient({{ lane("w", index) }}, penalties[{{ number }}]);
{% endfor %}
{% endfor %}
{% if optimizer_variant.clips %}
    float clip = compute_clip_factor(0.0{% for t in range(network.texels) %} + dot(g[{{ t }}], g[{{ t }}]){% endfor %});
{% endif %}
    vec3 factors = begin_step(done);
{% for t in range(network.texels) %}
{% for moment in range(optimizer_variant.moment_count, 2) %}
    moment{{ moment }}[{{ t }}] = vec4(0.0);
{% endfor %}
    optimize(w[{{ t }}], {{ "clip * " if optimizer_variant.clips }}g[{{ t }}], moment0[{{ t }}], moment1[{{ t }}], factors, {{ t }});
{% endfor %}
}
