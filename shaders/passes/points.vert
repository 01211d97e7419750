#version 330 core
// Positions squares on a target, for a pass that is to run only there. The body's run(point) gives
// (x, y, size) in result[0], where (x, y) is the square's first texel.
{% include "passes/pass.glsl" %}
uniform vec3 target_fold;

void main() {
    run(gl_VertexID);
    vec3 square = fragments.w == 0 ? result[0].xyz : vec3(0.0, 0.0, 1.0);
    gl_PointSize = square.z;
    // The viewport is twice the target's size.
    gl_Position = vec4((square.xy + 0.5 * square.z) * target_fold.xy - 1.0, 0.0, 1.0);
}
