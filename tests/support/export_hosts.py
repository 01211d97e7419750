"""Runs exports in their hosts, or in mocks of them. Images have their top row first."""

import base64
import io
import re
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import moderngl
import numpy as np
from PIL import Image

from shaderlearn import gpu

EXAMPLES = Path(__file__).parents[2] / "examples"
HOSTS = Path(__file__).parents[1] / "hosts"
VERTEX_SHADER = (
    "void main() { gl_Position = vec4((gl_VertexID & ivec2(1, 2)) * ivec2(4, 2) - 1, 0, 1); }"
)
DESKTOP_VERSION, ES_VERSION = "#version 330 core\n", "#version 300 es\n"
_CANVAS = "index => document.querySelectorAll('canvas')[index].toDataURL()"


def wrap_in_host(host, source, size=(1, 1), **values):
    values = {"WIDTH": float(size[0]), "HEIGHT": float(size[1]), "SECONDS": 0.0, **values}
    values.setdefault("MODULATE", "vec4(1.0)")
    values.setdefault("ALPHA", "1.0")
    values["EXPORT"] = source
    text = (HOSTS / host).read_text()
    return re.sub(r"\b[A-Z_]+\b", lambda word: str(values.get(word[0], word[0])), text)


class Shader:
    """A fragment shader in desktop OpenGL. Its textures have their bottom row first."""

    def __init__(self, source, size):
        self.device, self.size = gpu.get_device(), size
        with self.device.make_current():
            self.program = self.device.context.program(
                DESKTOP_VERSION + VERTEX_SHADER, DESKTOP_VERSION + source
            )
            self.device.release_after(self, [self.program])

    def draw(self, textures=(), **uniforms):
        context = self.device.context
        with self.device.make_current(), ExitStack() as cleanup:

            def release_later(resource):
                cleanup.callback(resource.release)
                return resource

            target = release_later(
                context.framebuffer(release_later(context.texture(self.size, 4, dtype="f4")))
            )
            for unit, texels in enumerate(textures):
                content = np.ascontiguousarray(texels, np.float32)
                texture = release_later(
                    context.texture(texels.shape[1::-1], 4, content, dtype="f4")
                )
                texture.filter = moderngl.NEAREST, moderngl.NEAREST
                texture.use(unit)
            for name, value in uniforms.items():
                self.program[name].value = value
            cleanup.callback(context.fbo.use if context.fbo else lambda: None)
            target.use()
            release_later(context.vertex_array(self.program, [])).render(vertices=3)
            output = np.frombuffer(target.read(components=4, dtype="f4"), np.float32)
        return output.reshape(self.size[1], self.size[0], 4)


class TouchDesigner(Shader):
    def __init__(self, source, size, inputs):
        super().__init__(wrap_in_host("touchdesigner.frag", source, size, INPUT_COUNT=inputs), size)

    def draw(self, textures=(), **uniforms):
        if textures:
            units = list(range(self.program["sTD2DInputs"].array_length))
            uniforms["sTD2DInputs"] = units if len(units) > 1 else 0
        return super().draw(textures, **uniforms)[..., ::-1]


def run_in_desktop_gl(target, source, size, image=None, seconds=0.0):
    """`image` has 8 bits a channel."""
    textures = [] if image is None else [image[::-1] / 255]
    if target == "touchdesigner":
        uniforms = {"uTime": seconds} if "uTime" in source else {}
        return TouchDesigner(source, size, len(textures)).draw(textures, **uniforms)[::-1]
    if target == "godot":
        source, textures = convert_godot_to_glsl(source), [texture[::-1] for texture in textures]
    return Shader(wrap_in_host(f"{target}.frag", source, size, SECONDS=seconds), size).draw(
        textures
    )[::-1]


def convert_godot_to_glsl(source):
    """Checks the rules in which Godot's language is narrower than GLSL ES 3.00."""
    declaration, rest = source.split("\n", 1)
    assert declaration == "shader_type canvas_item;"
    code = re.sub(r"//.*", "", rest)
    functions = re.findall(r"^\w+ (\w+)\(", code, re.MULTILINE)
    assert len(functions) == len(set(functions)), "overloading"
    assert not re.search(r"mat4\((?!vec4)", code), "a matrix from scalars"
    assert "return" not in code[code.index("void fragment()") :]
    assert not re.search(
        r"^(?!const|uniform|varying|void|\s)\w+ \w+( =|;|\[)", code, re.MULTILINE
    ), "a global"
    variables = set(re.findall(r"\b(?:float|int|vec\d) (\w+)\b(?!\()", code))
    assert not variables & {*re.findall(r"(\w+)\(", code), "light", "vertex"}, "shadowing"
    rest = rest.replace("uniform bool ", "const bool ")  # ES uniforms have no default values
    rest = rest.replace("\nvarying ", "\n")  # the mock runs both stages as one
    run_glslang(
        ES_VERSION + wrap_in_host("godot.frag", rest), "frag"
    )  # ES allows no implicit casts either
    return rest


def run_glslang(source, stage, *options):
    command = ["glslangValidator", "--stdin", "-S", stage, *options]
    process = subprocess.run(command, input=source, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stdout


def run_in_wgpu(shader, x, outputs):
    """`shader` is WGSL text or SPIR-V."""
    from wgpu.utils.compute import compute_with_buffers

    results = {1: (len(x) * outputs, "f")}
    output = compute_with_buffers(
        {0: np.ascontiguousarray(x, np.float32)}, results, shader, n=len(x)
    )
    return np.frombuffer(output[1], np.float32).reshape(-1, outputs)


def encode_png(image):
    content = io.BytesIO()
    Image.fromarray(image).save(content, "PNG")
    return content.getvalue()


class Browser:
    def __init__(self, chromium):
        self._chromium = chromium
        self._page = chromium.new_page()
        renderer = HOSTS / "node_modules/interactive-shader-format/build/build.js"
        assert renderer.exists(), f"run `npm install` in {HOSTS}"
        # The package's bundle exports nothing, but its value is a function that loads a module.
        bundle = renderer.read_text(encoding="utf-8").strip().removesuffix(";")
        entry = re.search(r"\[(\d+)\]\)$", bundle)[1]
        self._page.add_script_tag(content=f"const {{Renderer}} = {bundle}({entry});")
        self._page.add_script_tag(path=renderer.parents[1] / "vendor/math.js")
        self._page.add_script_tag(path=HOSTS / "browser.js")

    def draw_webgl2(self, source, size, texels=None):
        texture = texels is not None and [*texels.shape[1::-1], texels.ravel().tolist()]
        return self._draw(
            "drawWebgl2",
            size,
            vertex=ES_VERSION + VERTEX_SHADER,
            source=ES_VERSION + source,
            texture=texture,
        )

    def draw_isf(self, source, size, image=None, frames=1, images=None):
        data_url = (
            image is not None and "data:;base64," + base64.b64encode(encode_png(image)).decode()
        )
        inputs = {"dataUrl": data_url, "images": images}
        return self._draw("drawIsf", size, source=source, frames=frames, **inputs)

    def new_page(self, size):
        page = self._chromium.new_page(viewport={"width": size[0], "height": size[1]})
        page.set_default_timeout(300_000)
        return page

    @contextmanager
    def open_page(self, html, size):
        """A page, which must raise no error and ask for nothing from outside."""
        page, events = self.new_page(size), []
        for event in ("pageerror", "request", "dialog"):
            page.on(event, lambda detail: events.append(detail))
        page.set_content(html)
        yield page
        page.close()
        assert not events

    def _draw(self, function, size, **job):
        values = self._page.evaluate(f"job => {function}(job)", job | {"size": size})
        return np.reshape(values, (size[1], size[0], 4))[::-1]


def choose_image(page, image):
    before = page.evaluate(_CANVAS, 0)
    page.set_input_files(
        "input", {"name": "a.png", "mimeType": "image/png", "buffer": encode_png(image)}
    )
    page.wait_for_function(f"before => ({_CANVAS})(0) != before", arg=before)


def read_canvas(page, index=0):
    data_url = page.evaluate(_CANVAS, index)
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(data_url.split(",")[1])))) / 255


@contextmanager
def launch_chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "these tests need Chromium on the PATH"
    # The system's own GL driver, and not SwiftShader, the default without a GPU.
    flags = "--use-gl=angle --use-angle=gl-egl --ignore-gpu-blocklist --enable-gpu"
    flags += " --disable-gpu-watchdog --disable-quic"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=flags.split())
        yield Browser(browser)
        browser.close()
