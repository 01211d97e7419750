import hashlib
import math
import os
import signal
import subprocess
from dataclasses import replace

import moderngl
import pytest
from hypothesis import HealthCheck, settings

from shaderlearn import compiler, gpu
from shaderlearn.gpu import headless
from tests.support.helpers import PLANS, force_plan, patch_profile, use_profile

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A shell's background jobs ignore Ctrl-C, and the tests that send it would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption(
        "--smallest-limits",
        action="store_true",
        help="use no more than OpenGL 3.3 guarantees: textures of 1024, and no extensions",
    )


@pytest.fixture(scope="session", autouse=True)
def smallest_limits(request):
    if request.config.getoption("--smallest-limits"):
        device = gpu.get_device()
        device.profile = replace(device.profile, max_texture_size=1024, has_quad_sums=False)


@pytest.fixture(scope="session", autouse=True)
def every_shader_passes_glslang(tmp_path_factory):
    """Whatever the driver accepted during the tests, the reference compiler must accept too."""
    directory = tmp_path_factory.mktemp("shaders")

    def wrap_compiler(method, **stages):
        def compile_and_save(context, *sources, **named):
            program = method(context, *sources, **named)
            for name, source in (dict(zip(stages, sources, strict=False)) | named).items():
                if name in stages and source:
                    digest = hashlib.sha1(source.encode()).hexdigest()
                    (directory / f"{digest}.{stages[name]}").write_text(source)
            return program

        return compile_and_save

    with pytest.MonkeyPatch.context() as patch:
        context = moderngl.Context
        stages = {"vertex_shader": "vert", "fragment_shader": "frag"}
        patch.setattr(context, "program", wrap_compiler(context.program, **stages))
        patch.setattr(
            context, "compute_shader", wrap_compiler(context.compute_shader, source="comp")
        )
        yield
    if names := [path.name for path in directory.iterdir()]:
        done = subprocess.run(["glslangValidator", *names], cwd=directory, capture_output=True)
        assert done.returncode == 0, f"in {directory}:\n{done.stdout.decode()}"


@pytest.fixture(scope="session", autouse=True)
def new_textures_hold_nan():
    """Mesa clears them, but most drivers leave whatever the memory held."""

    def wrap_constructor(make):
        def construct_and_fill(target, *arguments, **options):
            make(target, *arguments, **options)
            target.framebuffer.clear(*[math.nan] * 4)

        return construct_and_fill

    with pytest.MonkeyPatch.context() as patch:
        for buffer_type in gpu.Buffer, gpu.Table:
            patch.setattr(buffer_type, "__init__", wrap_constructor(buffer_type.__init__))
        yield


@pytest.fixture(scope="session", autouse=True)
def fill_workgroup_memory_with_nan():
    """Shared memory and new storage buffers hold whatever was there, on most drivers."""
    render_kernel, allocate = compiler.render_kernel, gpu.Storage.__init__
    call = "if (marker == 0) run();"
    fill = (
        "for (int i = invocation; i < workspace.length() + zero; i += INVOCATION_COUNT) "
        "workspace[i] = vec4(intBitsToFloat(0x7fc00000 + zero));\nbarrier();\n"
    )

    def render_filling_kernel(*arguments, **values):
        before, after = render_kernel(*arguments, **values).split(call)
        return before + fill + call + after

    def allocate_filled(storage, *arguments):
        allocate(storage, *arguments)
        storage.buffer.write(b"\xff" * storage.buffer.size)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiler, "render_kernel", render_filling_kernel)
        patch.setattr(gpu.Storage, "__init__", allocate_filled)
        yield


@pytest.fixture
def without_workgroups(monkeypatch):
    """For a test of the fragment plans, when the suite runs in the compute stage."""
    patch_profile(monkeypatch, workgroup=None)


@pytest.fixture
def as_hardware(monkeypatch):
    """Work is laid out as it would be on a GPU, and still runs on the software renderer."""
    use_profile(monkeypatch, "hardware")


@pytest.fixture(params=PLANS)
def plan(request):
    with force_plan(request.param):
        yield request.param


@pytest.fixture
def own_context():
    """A context of the caller's own, which is current."""
    context = moderngl.create_context(standalone=True, **headless._list_backend_settings()[0])
    yield context
    gpu.forget(context)
    context.__exit__(None, None, None)
    context.release()


def pytest_sessionfinish(session):
    """In CI, a skipped test is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nTests were skipped, which CI counts as a failure.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
