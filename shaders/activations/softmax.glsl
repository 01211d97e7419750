// y_j = e^z_j / sum_k e^z_k, the only activation that reads a whole row.
// A row's summary is (largest z, sum of e^(z - largest), the argmax, 0).
const vec4 SOFTMAX_EMPTY = vec4(-1.0e38, 0.0, 0.0, 0.0);

// The summary of four units from `first`, in a row of `width`.
vec4 softmax_summary(vec4 z, int first, int width) {
    vec4 is_valid = vec4(1.0, float(first + 1 < width), float(first + 2 < width), float(first + 3 < width));
    z = vec4(z.x, first + 1 < width ? z.y : z.x, first + 2 < width ? z.z : z.x, first + 3 < width ? z.w : z.x);
    float largest = max(max(z.x, z.y), max(z.z, z.w));
    float lane = z.x == largest ? 0.0 : z.y == largest ? 1.0 : z.z == largest ? 2.0 : 3.0;
    return vec4(largest, dot(is_valid, exp(z - largest)), float(first) + lane, 0.0);
}

vec4 softmax_merge(vec4 one, vec4 other) {
    float ratio = exp(max(-abs(one.x - other.x), -87.0));
    return other.x > one.x ? vec4(other.x, other.y + ratio * one.y, other.zw)
                           : vec4(one.x, one.y + ratio * other.y, one.zw);
}

float softmax_log(float z, vec4 summary) { return (z - summary.x) - log(summary.y); }
vec4 softmax_values(vec4 z, vec4 summary) { return exp(z - summary.x) / summary.y; }
