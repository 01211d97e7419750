#include "passes/descent/terms.glsl"
uniform Terms metrics;

// A batch's (loss, accuracy). Fragments that do not need it skip the loop.
vec4 sum_metrics(int replica, bool is_required) {
    vec4 total = vec4(0.0);
    for (int term = 0; term < (is_required ? LENGTH(metrics) : 0); ++term) total += TERM(metrics, replica, term, 0);
    return total;
}
