"""Threads, processes, missing drivers, and what is left behind."""

import ctypes
import gc
import multiprocessing
import os
import re
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import moderngl
import numpy as np
import pytest
from packaging.requirements import Requirement

import shaderlearn as sl
from shaderlearn import gpu
from shaderlearn.gpu import binding, headless
from tests.support.helpers import (
    assert_same,
    build_small_model,
    flatten_weights,
    run_python,
    sample_problem,
)

X, Y = sample_problem(20, 2)
TRAIN = (
    "import shaderlearn as sl\nmodel = sl.Sequential([sl.Dense(1)])\nmodel.fit([0, 1], [0, 1])\n"
)


def train_model(seed, model=None, **options):
    model = model or build_small_model(seed=seed, **options)
    for _ in range(10):
        model.fit(X, Y, 2, 8)
    return model


def test_many_models_interleave():
    models = [build_small_model(seed=seed) for seed in range(40)]
    trainers = [model.trainer(X, Y, 8, shuffle=True) for model in models]
    for _ in range(6):
        for trainer in trainers:
            trainer.step(10)
    for seed in 0, 17, 39:
        assert_same(models[seed], train_model(seed))


def test_threads_at_once_and_a_model_that_changes_thread():
    expected = [train_model(seed) for seed in range(6)]
    with ThreadPoolExecutor(3) as threads:
        for model, other in zip(threads.map(train_model, range(6)), expected, strict=True):
            assert_same(model, other)
            assert threads.submit(model.predict, X).result().tolist() == other.predict(X).tolist()


def test_predicting_while_another_thread_fits():
    model = build_small_model()
    with ThreadPoolExecutor(1) as thread:
        fit = thread.submit(train_model, 0, model)
        while not fit.done():
            assert np.isfinite(model.predict(X)).all()
    assert_same(fit.result(), train_model(0))


def test_the_headless_context_is_never_left_current_or_default():
    script = TRAIN + "import moderngl\nassert moderngl._store.default_context is None\n"
    done = run_python("-c", script + "assert sl.gpu.binding.get_current() is None")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.fixture
def headless_in_fragments(monkeypatch):
    """A caller's context always uses the fragment stage, and the two stages round differently."""
    monkeypatch.setattr(gpu.get_device(), "stage", "fragment")


def test_own_and_headless_contexts_interleave(headless_in_fragments, own_context):
    current = binding.get_current()
    models = build_small_model(context=own_context, seed=0), build_small_model(seed=1)
    trainers = [model.trainer(X, Y, 8, shuffle=True) for model in models]
    for _ in range(20):
        for trainer in trainers:
            trainer.step(3)
            assert binding.get_current() == current
    for seed, model in enumerate(models):
        assert_same(model, train_model(seed))


def test_a_context_that_is_current_on_another_thread(own_context):
    model = build_small_model(context=own_context)
    with ThreadPoolExecutor(1) as thread, pytest.raises(sl.ContextError, match="another thread"):
        thread.submit(model.predict, X).result()
    assert model.predict(X).shape == (20, 1)


def test_a_released_context(headless_in_fragments):
    context = headless.open_context()
    model = train_model(0, context=context)
    context.release()
    with pytest.raises(sl.ContextError, match="released"):
        model.predict(X)
    assert_same(model, train_model(0))


def test_spawned_workers():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        assert_same(
            worker.submit(train_model, 0, train_model(0)).result(), train_model(0, train_model(0))
        )


def test_use_after_fork_fails_at_once_with_advice():
    script = """
import os, sys
if os.fork() == 0:
    for each in model, sl.Sequential([sl.Dense(1)]):
        try:
            each.predict([1])
        except sl.ContextError as error:
            print(error, flush=True)
    os._exit(0)
os.wait()
print(model.predict([1]).shape)
"""
    lines = run_python("-c", TRAIN + script).stdout.splitlines()
    assert ["spawn" in line for line in lines] == [True, True, False]
    assert lines[-1] == "(1, 1)"


OWN = (
    f"context = moderngl.create_context(standalone=True, **{headless._list_backend_settings()[0]})"
)
# As another library would make it, with no sign in moderngl.
FOREIGN = """
from ctypes import CDLL, c_void_p
egl = CDLL("libEGL.so.1")
egl.eglGetPlatformDisplay.restype = egl.eglCreateContext.restype = c_void_p
display = c_void_p(egl.eglGetPlatformDisplay(0x31DD, None, None))  # surfaceless
assert egl.eglInitialize(display, None, None) and egl.eglBindAPI(0x30A2)
foreign = c_void_p(egl.eglCreateContext(display, None, None, None))
assert egl.eglMakeCurrent(display, None, None, foreign)
"""


@pytest.mark.parametrize(
    ("parent", "rejected"),
    [
        ("sl.Sequential([sl.Dense(1)]).build(1).get_weights()", False),
        (OWN, True),
        (OWN + "; fit(context)", True),
        (OWN + "; context.__exit__(None, None, None); context.release()", True),
        (FOREIGN, True),
    ],
    ids=["no context", "made", "trained in", "released", "another library's"],
)
def test_a_fork_after_the_parent_created_a_context_is_rejected(parent, rejected):
    script = f"""
import os, signal, moderngl, shaderlearn as sl
def fit(context=None):
    sl.Sequential([sl.Dense(1)], context=context).fit([0, 1], [0, 1], 2)
    print("trained", flush=True)
def create_context():
    {OWN}
    return context
context = None
{parent}
print("fork", flush=True)
for choose in lambda: None, lambda: context, create_context:
    if os.fork() == 0:
        signal.alarm(30)
        try:
            fit(choose())
        except sl.ContextError as error:
            print("rejected" if "spawn" in str(error) else error, flush=True)
        os._exit(0)
    os.wait()
fit()
"""
    done = run_python("-c", script)
    *children, afterwards = done.stdout.partition("fork\n")[2].splitlines()
    assert children == ["rejected" if rejected else "trained"] * 3, done.stderr
    assert afterwards == "trained"


def test_exit_is_clean_with_work_queued_and_a_thread_busy():
    script = """
import threading
trainer = model.trainer([0, 1], [0, 1])
trainer.step(10_000)
threading.Thread(target=model.fit, args=([0, 1], [0, 1], 10**9), daemon=True).start()
model.predict([1])
"""
    done = run_python("-c", TRAIN + script)
    assert (done.returncode, done.stderr) == (0, "")


def test_without_a_driver_the_error_says_what_to_install():
    environment = os.environ | {"__EGL_VENDOR_LIBRARY_FILENAMES": "/nonexistent.json"}
    done = run_python("-m", "shaderlearn", "info", env=environment)
    assert done.returncode == 1
    assert "apt-get install libegl1" in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_a_hardware_device_is_preferred():
    def create(_version, device_index, **_):
        name = ["llvmpipe", None, "Radeon", "GeForce"][device_index]
        if name is None:
            raise Exception("eglInitialize failed")
        return mock.MagicMock(info={"GL_RENDERER": name})

    with mock.patch.object(moderngl, "create_context", create):
        assert headless.open_context().info["GL_RENDERER"] == "Radeon"


@pytest.mark.parametrize("newest", [330, 410, 460])
def test_the_newest_version_is_requested_from_an_exact_version_driver(newest):
    made = []

    def create(version, **_):
        if version > newest:
            raise Exception("wglCreateContextAttribsARB failed")
        made.append(mock.MagicMock(version_code=version, info={"GL_RENDERER": "GeForce"}))
        return made[-1]

    with mock.patch.object(moderngl, "create_context", create):
        context = headless.open_context()
    assert context.version_code == newest
    assert [other for other in made if not other.release.called] == [context]


@pytest.mark.parametrize("newest", [(3, 3), (4, 1)])
def test_the_window_asks_for_the_newest_version(newest):
    import glfw

    from shaderlearn.window import display

    hints = {}

    def create_window(*_):
        version = hints[glfw.CONTEXT_VERSION_MAJOR], hints[glfw.CONTEXT_VERSION_MINOR]
        return version if version <= newest else None

    with mock.patch.multiple(
        glfw,
        window_hint=hints.__setitem__,
        default_window_hints=hints.clear,
        create_window=create_window,
    ):
        assert display._create_window((640, 360)) == newest
    assert hints == {}


def test_on_windows_the_context_is_created_on_a_daemon_thread(monkeypatch):
    """The real thing runs under Wine: see docs/limits.md."""
    is_pumping, end, creating_threads = threading.Event(), threading.Event(), []
    monkeypatch.setattr(headless, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(headless, "_pump_messages", lambda: (is_pumping.set(), end.wait(30)))
    monkeypatch.setattr(
        headless,
        "_open_preferred_context",
        lambda: creating_threads.append(threading.current_thread()),
    )
    with ThreadPoolExecutor(1) as brief:
        brief.submit(headless.open_context).result()
    assert is_pumping.wait(30)
    assert [(thread.is_alive(), thread.daemon) for thread in creating_threads] == [(True, True)]
    end.set()

    monkeypatch.setattr(
        headless, "_open_preferred_context", mock.Mock(side_effect=sl.ContextError("none"))
    )
    with pytest.raises(sl.ContextError, match="none"):
        headless.open_context()


@pytest.mark.parametrize(
    ("system", "machine", "has_wheel"),
    [
        ("linux", "x86_64", True),
        ("linux", "aarch64", True),
        ("darwin", "arm64", True),
        ("win32", "AMD64", True),
        ("darwin", "x86_64", False),
        ("win32", "ARM64", False),
    ],
)
def test_slimgui_is_required_only_where_it_has_a_wheel(system, machine, has_wheel):
    project = (Path(__file__).parents[2] / "pyproject.toml").read_text()
    [marker] = [Requirement(text).marker for text in re.findall(r'"(slimgui.*)"', project)]
    assert marker.evaluate({"sys_platform": system, "platform_machine": machine}) == has_wheel


@pytest.mark.parametrize(
    ("missing", "arguments"), [("slimgui", []), ("slimgui", ["-o", "run.png"]), ("glfw", [])]
)
def test_without_the_windows_libraries_only_the_window_fails(tmp_path, missing, arguments):
    script = f"import sys\nsys.modules[{missing!r}] = None\n" + TRAIN
    script += "from shaderlearn import cli\nsys.exit(cli.main())"
    done = run_python("-c", script, "play", "or", *arguments, cwd=tmp_path)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert f"The window needs {missing}" in line
    assert f"pip install {missing}" in line


def count_live_objects():
    gl = ctypes.CDLL("libGL.so.1")
    gc.collect()
    with gpu.get_device().make_current():
        predicates = (
            gl.glIsTexture,
            gl.glIsFramebuffer,
            gl.glIsProgram,
            gl.glIsVertexArray,
            gl.glIsBuffer,
        )
        return [sum(is_object(name) & 1 for name in range(1, 120_000)) for is_object in predicates]


def get_resident_megabytes():
    with open("/proc/self/statm") as status:  # noqa: PTH123
        return int(status.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def test_a_thousand_models_leak_no_objects_or_memory():
    x, y = sample_problem(1000, 2)
    kept = train_model(0)

    def create_models(count):
        for seed in range(count):
            model = build_small_model(seed=seed)
            model.fit(x, y, 1)
            model.predict(x)
        del model
        return count_live_objects(), get_resident_megabytes()

    (objects, memory), (objects_after, memory_after) = create_models(50), create_models(1000)
    assert objects[0] > 0
    assert objects_after == objects
    assert memory_after - memory < 10
    assert_same(kept, train_model(0))


def test_ctrl_c_leaves_a_usable_model(plan):
    model = build_small_model()
    model.fit(X, Y, 1)
    before = flatten_weights(model)
    first_step = model.state.counters.step

    def interrupt_after_first_steps():
        """A fixed delay could end while the driver is still compiling."""
        deadline = time.monotonic() + 60
        while model.state.counters.step == first_step and time.monotonic() < deadline:
            time.sleep(0.01)
        time.sleep(0.3)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt_after_first_steps).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y, 10**9)
    steps = model.state.sync().counters.step
    assert flatten_weights(model).tolist() != before.tolist()
    model.fit(X, Y, 1)
    assert model.state.sync().counters.step == steps + 1


def test_a_failed_allocation_is_an_error():
    script = """
import resource
with sl.gpu.get_device().make_current() as device:
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (300 << 20),) * 2)
    try:
        sl.gpu.Buffer(device, 60_000_000, attachment_count=8)
    except sl.ContextError as error:
        print(error)
print(model.predict([1]).shape)
"""
    done = run_python("-c", TRAIN + script)
    assert "GL_OUT_OF_MEMORY while allocating" in done.stdout
    assert done.stdout.endswith("(1, 1)\n")


def test_a_failed_draw_is_an_error():
    trainer = build_small_model().trainer(X, Y)

    def rejected_draw(*_, **__):
        ctypes.CDLL("libGL.so.1").glDrawArrays(4, 0, -1)

    with (
        mock.patch.object(moderngl.VertexArray, "render", rejected_draw),
        mock.patch.object(moderngl.ComputeShader, "run", rejected_draw),
        pytest.raises(sl.ContextError, match="GL_INVALID_VALUE"),
    ):
        trainer.step()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("sl.Sequential([sl.Dense(10**9)]).predict([1])", "values in one layer"),
        ("sl.Sequential([sl.Dense(10**5)] * 3).predict([1])", "parameters"),
        ("sl.Sequential([sl.Dense(1)] * 20_000).predict([1])", "layers"),
        ("sl.Sequential([sl.Dense(1)]).predict(np.broadcast_to(0.0, 10**12))", "rows"),
        ("open('big', 'wb').truncate(10**10); sl.load('big')", "bytes"),
    ],
)
def test_exceeding_a_limit_fails_with_little_memory_and_time(tmp_path, call, message):
    script = (
        "import resource, numpy as np, shaderlearn as sl\n"
        "resource.setrlimit(resource.RLIMIT_DATA, (500 << 20,) * 2)\n"
        "resource.setrlimit(resource.RLIMIT_CPU, (10, 10))\n"
    )
    last_line = run_python("-c", script + call, cwd=tmp_path).stderr.splitlines()[-1]
    assert last_line.startswith("ValueError")
    assert message in last_line
