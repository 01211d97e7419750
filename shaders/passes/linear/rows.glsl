// Each row's loss in x, or each of its groups' gradients. One class means a sigmoid.
{% if is_categorical %}
#include "activations/softmax.glsl"
#include "losses/categorical_crossentropy.glsl"
{% else %}
#include "losses/binary_crossentropy.glsl"
{% endif %}
uniform Buffer logits;
uniform Buffer losses;  // with the rest of the softmax summary in y and z
uniform Table labels;   // (class, weight in the loss, 0, 0)
uniform int groups, classes;

void run(int fragment) {
    int row = {{ "fragment / groups" if writes_gradients else "fragment" }};
    vec2 label = TEXEL(labels, row).xy;
{% if not is_categorical %}
    float z = FETCH(logits, 0, row).x;
    result[0] = vec4(label.y * binary_crossentropy_{{ "derivative" if writes_gradients else "value" }}(z, label.x), 0.0, 0.0, 0.0);
{% elif writes_gradients %}
    vec4 z = FETCH(logits, 0, fragment), summary = FETCH(losses, 0, row).yzww;
    for (int k = 0; k < 4; ++k) {
        int unit = 4 * (fragment - row * groups) + k;
        float gradient = categorical_crossentropy_derivative(softmax_log(z[k], summary), float(float(unit) == label.x));
        result[0][k] = unit < classes ? label.y * gradient : 0.0;
    }
{% else %}
    vec4 summary = SOFTMAX_EMPTY;
    for (int group = 0; group < groups; ++group) {
        summary = softmax_merge(summary, softmax_summary(FETCH(logits, 0, row * groups + group), 4 * group, classes));
    }
    int unit = int(label.x);
    float log_p = softmax_log(FETCH(logits, 0, row * groups + (unit >> 2))[unit & 3], summary);
    result[0] = vec4(label.y * categorical_crossentropy_value(log_p, 1.0), summary.xy, 0.0);
{% endif %}
}
