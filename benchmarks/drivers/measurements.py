"""The types of job. Each function runs in the worker process, where no draw executes."""

import copy
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from unittest import mock

import moderngl
import numpy as np

import shaderlearn as sl
from shaderlearn import gpu, library, window
from shaderlearn.errors import ShaderError
from shaderlearn.gpu import headless
from shaderlearn.gpu.canvas import ImageSurface, RenderProgram

from .hosts import wrap_function
from .result import Result
from .spy import Spy

_STEP_COUNT, _RESIDENT_STEP_COUNT = 64, 200_000
# A large prediction may use other shaders than a small one.
_LARGE_ROW_COUNT, _MAX_VALUE_COUNT = 1 << 18, 1 << 21
_TEXTURE_SIZE = 256, 256
#: The fragment shaders in shaders/window/ that every frame of the training window draws.
_WINDOW_SHADERS = "sample", "field", "neuron", "point", "gui"


def measure_training(
    model: sl.Sequential, x: np.ndarray, y: np.ndarray, batch_size: int | None, spy: Spy
) -> Result:
    model.build(x.shape[1:]).state.adapt(model.intake.parse_examples(x, y))
    result = _measure_steps(spy, partial(copy.deepcopy(model).trainer, x, y, batch_size, True))
    row_count = min(_LARGE_ROW_COUNT, _MAX_VALUE_COUNT // x[0].size)
    large_x = np.zeros((row_count, *x.shape[1:]), np.float32)
    operations = {
        "fit": lambda clone: clone.fit(x, y, 1, batch_size, verbose=False),
        "predict": lambda clone: clone.predict(x[:4]),
        "predict many": lambda clone: clone.predict(large_x),
        "evaluate": lambda clone: clone.evaluate(x, y),
    }
    for name, run in operations.items():
        # A model that has stepped would fail on reading its weights back, before it draws.
        clone = copy.deepcopy(model)
        with _record_operation(spy, result, name):
            try:
                run(clone)
            except ShaderError:
                raise
            except sl.ContextError, sl.DivergedError:
                pass  # nothing executes, so the read-back is rejected
    return result


def measure_row_textures(layers: list, input_lanes: list[str], batch_size: int, spy: Spy) -> Result:
    """Trains and predicts on textures, then draws the live function, in a borrowed context."""
    with _open_borrowed_context() as context:
        x = [(_create_texture(context), lanes) for lanes in input_lanes]
        y, output = _create_texture(context), _create_texture(context)
        model = sl.Sequential(layers, "mse", "adam", context=context, seed=0)
        model.build(sum(map(len, input_lanes)))
        create_trainer = partial(model.trainer, x, y, batch_size, True, sample_weight=(y, "a"))
        result = _measure_steps(spy, create_trainer)
        with _record_operation(spy, result, "predict_texture"):
            model.predict_texture(x, output)
        function = model.live_function()
        with _record_operation(spy, result, "render live function"):
            source = wrap_function(function.source, model)
            _draw_shader(gpu.get_device(context), source, function.bind)
    return result


def measure_image_textures(layers: list, channel_count: int, spy: Spy) -> Result:
    """A convolutional model predicts on textures, but trains only on arrays."""
    result = Result()
    with _open_borrowed_context() as context:
        model = sl.Sequential(layers, "mse", context=context, seed=0)
        network = model.build((*_TEXTURE_SIZE[::-1], channel_count)).state.network
        x = context.texture(_TEXTURE_SIZE, channel_count)
        output = _create_texture(context, network.output_shape[1::-1])
        with _record_operation(spy, result, "predict_texture"):
            model.predict_texture(x, output)
    return result


def measure_window(
    model: sl.Sequential, x: np.ndarray, y: np.ndarray, batch_size: int | None, spy: Spy
) -> Result:
    """Renders the window's view offscreen. It needs read-backs, so those return zeros."""
    from shaderlearn.window.gui import Gui

    result = Result({f"render {name}": set() for name in _WINDOW_SHADERS})
    get_pipeline = Gui.get_pipeline

    def record_pipeline(gui, vertex, fragment, *layout, **values):
        pipeline = get_pipeline(gui, vertex, fragment, *layout, **values)
        result.shaders.setdefault(f"render {fragment}", set()).add(pipeline.program.extra)
        return pipeline

    def read_zeros(_buffer, count, attachment=0):
        return np.zeros((count, 4), np.float32)

    with (
        mock.patch.object(Gui, "get_pipeline", record_pipeline),
        mock.patch.object(gpu.Buffer, "read_unverified", read_zeros),
        mock.patch.object(gpu.Device, "verify_execution"),
        tempfile.TemporaryDirectory() as directory,
        spy.record_usage(),
    ):
        window.record(model, x, y, f"{directory}/frame.png", steps=1, batch_size=batch_size)
    for name, shaders in result.shaders.items():
        if not shaders:
            result.faults.append(f"{name} drew nothing, so its shaders went unchecked")
    return result


def measure_export(sources: dict[str, str], spy: Spy) -> Result:
    """`sources` holds complete fragment shaders, by name."""
    result = Result()
    for name, source in sources.items():
        with _record_operation(spy, result, f"render {name}"):
            _draw_shader(gpu.get_device(), source)
    return result


def _measure_steps(spy: Spy, create_trainer: Callable[[], sl.Trainer]) -> Result:
    result = Result()
    with _record_operation(spy, result, "step"):
        trainer = create_trainer()
        trainer.step(_STEP_COUNT)
    with spy.record_usage() as usage:
        trainer.step(_STEP_COUNT)
    # Enough steps for the draws to outweigh the overhead of the call.
    step_count = _STEP_COUNT if usage.draw_count >= _STEP_COUNT else _RESIDENT_STEP_COUNT
    with spy.record_usage() as usage:
        trainer.step(step_count)
    result.shaders["step"] |= usage.shaders
    result.plan, result.draws_per_step = trainer.plan, usage.draw_count / step_count
    seconds = min(_measure_cpu_seconds(partial(trainer.step, step_count)) for _ in range(5))
    result.seconds_per_step = seconds / step_count
    return result


def _measure_cpu_seconds(run: Callable[[], object]) -> float:
    """Uses the thread's clock: while ITIMER_PROF is set, the process's advances only in ticks."""
    start = time.thread_time()
    run()
    return time.thread_time() - start


@contextmanager
def _record_operation(spy: Spy, result: Result, name: str) -> Iterator[None]:
    """Stores the shaders that the block uses in `result.shaders[name]`."""
    with spy.record_usage() as usage:
        yield
    result.shaders[name] = usage.shaders
    if not usage.draw_count:
        result.faults.append(f"{name} drew nothing, so its shaders went unchecked")


@contextmanager
def _open_borrowed_context() -> Iterator[moderngl.Context]:
    context = headless.open_context()
    try:
        with context:
            yield context
    finally:
        gpu.forget(context)
        context.release()


def _create_texture(
    context: moderngl.Context, size: tuple[int, int] = _TEXTURE_SIZE
) -> moderngl.Texture:
    return context.texture(size, 4, dtype="f4")


def _draw_shader(
    device: gpu.Device, source: str, bind: Callable[[moderngl.Program], None] | None = None
) -> None:
    """Drivers may defer compilation until the first draw."""
    with device.make_current():
        pipeline = RenderProgram(device, library.read_shader("passes/cover.vert"), source)
        target = ImageSurface(device, _TEXTURE_SIZE, "f4")
        if bind:
            bind(pipeline.program)
        target.use(target.area)
        pipeline.draw()
