#version 430 core
// A kernel's body defines run(), which every invocation of a workgroup calls.
layout(local_size_x = {{ invocation_count }}) in;
#include "common/lanes.glsl"
#include "passes/textures.glsl"

const int INVOCATION_COUNT = {{ invocation_count }};
shared vec4 workspace[{{ workspace_size }}];
int invocation, workgroup, replica;
// Loops end at a count plus `zero`, so that compilers do not unroll them and spill.
uniform int zero;

{% include body %}

// A marker is written in place of the results, to show that the driver runs this shader.
uniform int marker;
layout(rgba32f, binding = 3) writeonly uniform image2D marker_image;

void main() {
    invocation = int(gl_LocalInvocationIndex);
    workgroup = int(gl_WorkGroupID.x);
    replica = int(gl_WorkGroupID.y);
    if (marker == 0) run();
    else imageStore(marker_image, ivec2(0), vec4(marker));
}
