// The update that every plan applies to a gradient: clipping, weight decay and the optimizer step.
#include "optimizers/{{ optimizer_variant.formula }}.glsl"
#include "schedules/{{ optimizer_variant.schedule }}.glsl"
uniform float lr, weight_decay, clip_norm;
// Each gain multiplies the learning rate of a range of parameter texels.
{% set gain_count = optimizer_variant.gain_count or 0 %}
{% for n in range(gain_count) %}
uniform int gain{{ n }}_start_texel, gain{{ n }}_end_texel;
uniform float gain{{ n }}_factor;
{% endfor %}
{% if optimizer_variant.gain_count is not none %}
uniform float gradient_scale;  // keeps the squares of extreme gradients within float32
{% endif %}
uniform uint schedule_start;  // the step at which the schedule was assigned

vec3 begin_step(uint step_count) {
    return step_factors(lr * schedule(float(step_count - schedule_start)), float(step_count) + 1.0);
}

float compute_clip_factor(float squared_norm) { return min(1.0, clip_norm / (sqrt(squared_norm) + 1.0e-6)); }

void optimize(inout vec4 w, vec4 g, inout vec4 moment0, inout vec4 moment1, vec3 factors, int texel) {
    float gain = 1.0;
{% for n in range(gain_count) %}
    gain = texel >= gain{{ n }}_start_texel && texel < gain{{ n }}_end_texel ? gain{{ n }}_factor : gain;
{% endfor %}
    factors.x *= gain;
    update(w, {{ "gradient_scale * " if optimizer_variant.gain_count is not none }}g{{ " + weight_decay * w" if optimizer_variant.decays }}, moment0, moment1, factors);
}
