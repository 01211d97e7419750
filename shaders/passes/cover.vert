#version 330 core
// One triangle over half the viewport, which is twice the target's size. A larger triangle would
// be clipped into two, and the blocks on their shared edge shaded twice.
void main() {
    gl_Position = vec4(gl_VertexID == 1 ? 1.0 : -1.0, gl_VertexID == 2 ? 1.0 : -1.0, 0.0, 1.0);
}
