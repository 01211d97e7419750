{% set grid = accessors.node.layer %}
// A grid's gradient, as fixed-point sums. Integer addition is associative, so the order of
// the atomics cannot change a result. See shaderlearn/plans/workgroup/grid.py.
#include "passes/counters.glsl"
{{ definitions }}
layout(std430) restrict readonly buffer Lookups { vec4 lookups[]; };
layout(std430) restrict buffer Peaks { uint peaks[]; };
// A sum is three signed words, in units of 2^-16, 1 and 2^32, each in its own part of the buffer.
// A term goes to one of the first two by its size, so most terms take one atomic addition.
layout(std430) restrict buffer Sums { int sum_words[]; };
#define SUM_WORD(word, index) sum_words[(word) * {{ accessors.node.end_texel * [grid.features, 4] | min }} + (index)]
uniform int row_count;

const int FEATURES = {{ grid.features }}, ENTRY_TEXELS = {{ grid.entry_texels }};
const int CORNER_COUNT = {{ 2 ** accessors.node.input_shape[0] }}, LOOKUP_SIZE = {{ 1 + (accessors.node.shape[0] + 3) // 4 }};
#define FOR_EACH(index, count) for (int index = workgroup * INVOCATION_COUNT + invocation; index < count; index += int(gl_NumWorkGroups.x) * INVOCATION_COUNT)

// Of the batch's largest gradient, which the scale brings to just under 2^30.
int get_peak_exponent() { return max(int(peaks[get_step_count() & 1u] >> 23), 30); }
float get_scale() { return intBitsToFloat((283 - get_peak_exponent()) << 23); }

vec4 get_point(int row) { return {{ accessors.call("point", "lookups[row * LOOKUP_SIZE]") }}; }
vec4 get_corner(int index) { return vec4((ivec4(index) >> LANES) & 1); }
int get_entry_texel(vec4 point, int level, vec4 corner) { return {{ accessors.call("texel_at", "point", "level", "corner") }}; }

// NaN if the batch had a gradient that is not finite.
vec4 get_gradient(int texel) {
    vec4 sums = vec4(0.0);
    for (int lane = 0; lane < min(FEATURES, 4); ++lane) {
        int index = texel * min(FEATURES, 4) + lane;
        sums[lane] = float(SUM_WORD(0, index)) / 65536.0 + float(SUM_WORD(1, index)) + 4294967296.0 * float(SUM_WORD(2, index));
    }
    int exponent = get_peak_exponent();
    return sums * intBitsToFloat(exponent == 255 ? 0x7fc00000 : (exponent - 29) << 23);
}

void clear_gradient(int texel) {
    for (int word = 0; word < 3; ++word)
        for (int lane = 0; lane < min(FEATURES, 4); ++lane) SUM_WORD(word, texel * min(FEATURES, 4) + lane) = 0;
}
