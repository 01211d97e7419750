// These select, so not even NaN gets through from a lane that they leave out.
const ivec4 LANES = ivec4(0, 1, 2, 3);

vec4 keep_first_lanes(vec4 texel, int count) { return mix(vec4(0.0), texel, lessThan(LANES, ivec4(count))); }

// The same, with a 1 in the next lane.
vec4 append_one(vec4 texel, int count) {
    return mix(vec4(equal(LANES, ivec4(count))), texel, lessThan(LANES, ivec4(count)));
}
