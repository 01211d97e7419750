#version 430 core
// The same pass bodies, for cards whose fragment stage is much slower than their compute stage.
{% include "passes/pass.glsl" %}

layout(local_size_x = 64) in;
layout(rgba32f, binding = 0) writeonly uniform image2D target[{{ attachment_count }}];
uniform int first_fragment;  // of this dispatch

void main() {
    int fragment = first_fragment + int(gl_GlobalInvocationID.x);
    if (fragment >= fragments.y) return;
    if (!evaluate_fragment(fragment)) return;
{% for attachment in range(attachment_count) %}
    imageStore(target[{{ attachment }}], fold_index(fragments.x + fragment, fragments.z), result[{{ attachment }}]);
{% endfor %}
}
