// A gradient whose last partial sums are left to the draw that needs it.
#include "passes/descent/terms.glsl"
uniform Terms gradient;
uniform int segments;  // for each replica

vec4 sum_gradient(int replica, int segment, int attachment) {
    vec4 total = vec4(0.0);
    int term = 0;
    do {
        total += TERM(gradient, replica * segments + segment, term, attachment);
    } while (++term < LENGTH(gradient));
    return total;
}
