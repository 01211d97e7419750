"""A radiance cache: each frame, a network learns a noisy renderer's light from its G-buffer.

Nothing leaves the GPU until the last lines save the image. It shows one sample per pixel, which is
the network's only training data; the network's prediction; and 512 samples per pixel.
"""

import sys
from pathlib import Path

import moderngl
from PIL import Image

import shaderlearn as sl

headless = {"backend": "egl", "libgl": "libGL.so.1", "libegl": "libEGL.so.1"}
context = moderngl.create_context(standalone=True, **headless if sys.platform == "linux" else {})
shaders = Path(__file__).parent / "shaders"
WIDTH, HEIGHT, FRAMES, STEPS = 256, 192, 60, 32


def create_pass(name):
    fragment = "#version 330 core\n" + (shaders / name).read_text()
    return context.vertex_array(
        context.program((shaders / "fullscreen.vert").read_text(), fragment), []
    )


position, normal, albedo, light, learned = (
    context.texture((WIDTH, HEIGHT), 4, dtype="f2") for _ in range(5)
)
gbuffer = context.framebuffer([position, normal, albedo, light])
screen = context.simple_framebuffer((3 * WIDTH, HEIGHT))
scene, tone_map = create_pass("gbuffer.frag"), create_pass("tone_map.frag")


def render_scene(camera_angle, samples):
    gbuffer.use()
    scene.program["camera_angle"], scene.program["samples"] = camera_angle, samples
    scene.render(vertices=3)


def draw_panel(texture, panel):
    screen.viewport = panel * WIDTH, 0, WIDTH, HEIGHT
    screen.use()
    texture.use(0)
    light.use(1)
    tone_map.program["coverage"] = 1
    tone_map.render(vertices=3)


layers = [*[sl.Dense(32, "relu")] * 3, sl.Dense(3, "softplus")]
optimizer = sl.Adam(0.01, schedule=sl.CosineDecay(FRAMES * STEPS, final=0.02))
model = sl.Sequential(layers, "relative_l2", optimizer, seed=0, context=context)
inputs = [(position, "xyz"), (normal, "xyz"), (albedo, "rgb")]
coverage = (light, "a")  # as weights, so that the background does not count

render_scene(0.0, samples=1)
trainer = model.trainer(inputs, light, batch_size=512, shuffle=True, sample_weight=coverage)
for frame in range(FRAMES):
    camera_angle = frame / FRAMES
    render_scene(camera_angle, samples=1)
    trainer.set_data(inputs, light, coverage)
    trainer.step(STEPS)
    model.predict_texture(inputs, learned)
    draw_panel(light, 0)
    draw_panel(learned, 1)

render_scene(camera_angle, samples=512)
draw_panel(light, 2)
Image.frombytes("RGB", screen.size, screen.read(), "raw", "RGB", 0, -1).save("gbuffer_lighting.png")
