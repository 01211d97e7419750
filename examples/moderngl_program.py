"""A network inside your own moderngl program. It learns a texture, and your shader calls it.

Nothing leaves the GPU until the last lines save the image.
"""

import sys
from pathlib import Path

import moderngl
from PIL import Image

import shaderlearn as sl

headless = {"backend": "egl", "libgl": "libGL.so.1", "libegl": "libEGL.so.1"}
context = moderngl.create_context(standalone=True, **headless if sys.platform == "linux" else {})
shaders = Path(__file__).parent / "shaders"


def create_pass(name, prelude=""):
    fragment = "#version 330 core\n" + prelude + (shaders / name).read_text()
    return context.vertex_array(
        context.program((shaders / "fullscreen.vert").read_text(), fragment), []
    )


# Your program draws the data: each texel of these two textures is one example.
positions, colours = context.texture((64, 64), 2, dtype="f4"), context.texture((64, 64), 4)
context.framebuffer([positions, colours]).use()
create_pass("scene.frag").render(vertices=3)

layers = [sl.Dense(16, "sine", init=sl.Siren(6)), sl.Dense(12, "sine"), sl.Dense(3)]
model = sl.Sequential(layers, "mse", sl.Adam(0.005), seed=0, context=context)
trainer = model.trainer(positions, colours, batch_size=64, shuffle=True)

network = model.live_function("learned")
display = create_pass("display.frag", prelude=network.source)
screen = context.simple_framebuffer((512, 256))
screen.use()
colours.use(0)
for _frame in range(30):
    trainer.step(100)
    network.bind(display.program)
    display.render(vertices=3)

print(f"cost {trainer.cost:.4f}")
Image.frombytes("RGB", screen.size, screen.read(), "raw", "RGB", 0, -1).save("moderngl_program.png")
