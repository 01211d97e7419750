"""Networks to shader source. Nothing here touches OpenGL.

`ops` lists the ops of a network, and three generators emit code for them: `inline` within one
fragment, `tiles` as a sequence of draws, and `pixels` over whole images. All take each layer's
maths from its one file, through `accessors`.
"""

from .render import render_kernel, render_pass, render_template

__all__ = ["render_kernel", "render_pass", "render_template"]
