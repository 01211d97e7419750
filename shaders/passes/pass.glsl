// A pass's body defines run(fragment), which fills result[]. Fragments are numbered from 0.
// Hot loops test at the end: with a test at the top, a software renderer runs one more masked iteration.
#include "common/lanes.glsl"
#include "passes/textures.glsl"

// (texel of fragment 0, number of fragments, log2 of the target's width, marker). A nonzero execution
// marker is written instead of the result, to show that the driver runs this shader.
uniform ivec4 fragments;
vec4 result[{{ attachment_count }}];
bool is_written = true;

{% include body %}

// Returns whether the fragment writes its result.
bool evaluate_fragment(int fragment) {
    run(fragment);
    if (fragments.w != 0) result[0] = vec4(fragments.w);
    return is_written || fragments.w != 0;
}
