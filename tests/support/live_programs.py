"""Shaders and textures of a caller's own moderngl program."""

import numpy as np

VERTEX = """#version 330 core
void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }
"""
FRAGMENT = """
out vec4 colour;
void main() {
    float y[3];
    net(float[2](gl_FragCoord.x / 4.0, gl_FragCoord.y / 4.0), y);
    colour = vec4(y[0], y[1], y[2], 1.0);
}
"""
PIXELS = (np.indices((8, 8))[::-1].reshape(2, -1).T + 0.5) / 4


def as_texture(context, values, size=(7, 5)):
    values = np.asarray(values, np.float32).reshape(size[0] * size[1], -1)
    return context.texture(size, values.shape[1], values, dtype="f4")
