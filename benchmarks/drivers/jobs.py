"""The jobs: models and data as users get them, captured from the code that creates them."""

import contextlib
import inspect
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from PIL import Image

import shaderlearn as sl
from shaderlearn import cli, fields, tables
from shaderlearn.fields.training import SIZES
from shaderlearn.filters.network import Design
from shaderlearn.filters.training import SIZES as FILTER_SIZES
from shaderlearn.window.presets import PRESETS

from ..peers.ours import create_model
from ..sweep import BATCHES, SHAPES
from ..workloads import Workload
from . import hosts, measurements
from .mesa import STAGES
from .result import Result
from .spy import Spy

#: A picklable function that the worker process calls.
type Measurement = Callable[[Spy], Result]

_FRAGMENT, _COMPUTE = ("fragment",), ("compute",)
_LARGER_SHAPES = (2, 32, 32, 32, 3), (64, 64, 10), (784, 128, 10)
_LARGER_BATCHES = 32, 128, 4096
# The sweep's other batch sizes locate the boundaries between the fragment plans.
_COMPUTE_BATCHES = 32, 2048, 4096


class Job(NamedTuple):
    create_measurement: Callable[[], Measurement]
    stages: tuple[str, ...] = STAGES


class _FitArguments(NamedTuple):
    model: sl.Sequential
    x: np.ndarray
    y: np.ndarray
    batch_size: int | None


class _Intercepted(BaseException):
    """Not an `Exception`, so that no handler in the library catches it."""


def _define_training(create: Callable[..., _FitArguments], *arguments, stages=STAGES) -> Job:
    return Job(lambda: partial(measurements.measure_training, *create(*arguments)), stages)


def _define_textures(measure: Callable[..., Result], *arguments) -> Job:
    return Job(lambda: partial(measure, *arguments))


# The window's shaders and exports do not depend on the stage.
def _define_window(create: Callable[..., _FitArguments], *arguments) -> Job:
    return Job(lambda: partial(measurements.measure_window, *create(*arguments)), _FRAGMENT)


def _define_export(export: Callable, create: Callable[..., sl.Sequential], *arguments) -> Job:
    return Job(lambda: partial(measurements.measure_export, export(create(*arguments))), _FRAGMENT)


def _capture_fit(program: Callable[..., object], *arguments) -> _FitArguments:
    """Runs `program` until its first call of `fit`."""
    with (
        mock.patch.object(sl.Sequential, "fit", autospec=True, side_effect=_Intercepted) as fit,
        tempfile.TemporaryFile("w") as discarded_output,
        contextlib.redirect_stdout(discarded_output),
        contextlib.suppress(_Intercepted),
    ):
        program(*arguments)
    call = inspect.signature(sl.Sequential.fit).bind(*fit.call_args.args, **fit.call_args.kwargs)
    call.apply_defaults()
    return _FitArguments(*(call.arguments[name] for name in ("self", "X", "y", "batch_size")))


def _capture_field(fit_field: Callable[..., object], size: str) -> sl.Sequential:
    """The field's untrained model, with the metadata that selects an export's view."""
    on_start = mock.Mock(side_effect=_Intercepted)
    with contextlib.suppress(_Intercepted):
        fit_field(size, on_start=on_start)
    [get_model] = on_start.call_args.args
    return _perturb_weights(get_model())


def _perturb_weights(model: sl.Sequential) -> sl.Sequential:
    """A compiler would fold an untrained export's zero constants."""
    rng = np.random.default_rng(0)
    model.set_weights([array + rng.normal(0, 0.1, array.shape) for array in model.get_weights()])
    return model


def _create_model(layers: list, input_count: int) -> sl.Sequential:
    return _perturb_weights(sl.Sequential(layers, "mse", seed=0).build(input_count))


def _run_demo() -> None:
    with tempfile.TemporaryDirectory() as directory:
        cli.main(["demo", "-o", f"{directory}/demo.png"])


def _create_noise_image(resolution: int, *channel_count: int) -> Image.Image:
    shape = resolution, resolution, *channel_count
    return Image.fromarray(np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8))


def _fit_image(size: str, **options) -> None:
    fields.fit_image(_create_noise_image(512 if size == "full" else 256, 3), size=size, **options)


def _fit_material(size: str, **options) -> None:
    colour, grey = _create_noise_image(256, 3), _create_noise_image(256)
    maps = {"albedo": colour, "normal": colour, "roughness": grey}
    fields.fit_material(maps, size=size, **options)


def _fit_shape(size: str, **options) -> None:
    import trimesh

    fields.fit_sdf(trimesh.creation.box(), size=size, **options)


def _create_preset_fit(name: str, layers: list | None = None) -> _FitArguments:
    preset = PRESETS[name]
    model = sl.Sequential(layers or preset.layers, optimizer=preset.optimizer, seed=0)
    return _FitArguments(model, *preset.create_problem(model).train, preset.batch_size)


def _create_table_fit(column_count: int, class_count: int) -> _FitArguments:
    """The default network for a table of numbers. A `class_count` of 0 gives a regression."""
    rng = np.random.default_rng(0)
    lines = [",".join(f"column{index}" for index in range(column_count + 1))]
    for *row, last in rng.normal(size=(600, column_count + 1)):
        target = f"class{rng.integers(class_count)}" if class_count else last
        lines.append(",".join(map(str, [*row, target])))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.csv")
        path.write_text("\n".join(lines))
        table = tables.prepare(path)
    return _FitArguments(
        tables.create_network(table), table.X, table.y, tables.get_batch_size(table)
    )


def _create_dense_fit(widths: tuple[int, ...], batch_size: int) -> _FitArguments:
    work = Workload("", "train", widths, max(2 * batch_size, 1024), batch_size, rate=0.001)
    return _FitArguments(create_model(work), *work.generate_data(), batch_size)


def _create_zeros_fit(layers: list, input_shape: tuple[int, ...], batch_size: int) -> _FitArguments:
    model = sl.Sequential(layers, "mse", "adam").build(input_shape)
    shapes = input_shape, model.state.network.output_shape
    x, y = (np.zeros((2 * batch_size, *shape), np.float32) for shape in shapes)
    return _FitArguments(model, x, y, batch_size)


def _create_grid_fit(
    grid: sl.Grid, input_count: int, batch_size: int, clip_norm: float | None = None
) -> _FitArguments:
    layers = [grid, sl.Dense(32, "relu"), sl.Dense(3)]
    model = sl.Sequential(layers, "mse", sl.Adam(clip_norm=clip_norm))
    x = np.random.default_rng(0).random((2 * batch_size, input_count), np.float32)
    return _FitArguments(model, x, np.zeros((len(x), 3)), batch_size)


def _format_dense_name(widths: tuple[int, ...], batch_size: int) -> str:
    return f"{'-'.join(map(str, widths))}/{batch_size}"


_FEATURES = [sl.InputFeatures(squares=True, products=True, sines=True), *PRESETS["spirals"].layers]
_SIX_LAYERS = [*[sl.Dense(32, "tanh")] * 6, sl.Dense(1, "sigmoid")]
_DECODER = [sl.Dense(32, "relu"), sl.Dense(32, "relu"), sl.Dense(3)]
_UPSCALER = sl.Residual(
    [*[sl.Conv2D(12, 3, "leaky_relu", padding="edge")] * 2, sl.Conv2D(4), sl.PixelShuffle(2)],
    [sl.Upsample(2, "bilinear")],
)
_FILTER = Design(FILTER_SIZES["medium"].widths, channels=3, scale=1)
_DENOISER = sl.Residual(
    [
        *(sl.Conv2D(width, 3, "silu", padding="edge") for width in FILTER_SIZES["medium"].widths),
        sl.Conv2D(3, 3, padding="edge"),
    ]
)
_CLASSIFIER = [sl.Conv2D(8, 5, "relu", strides=2), sl.MaxPool2D(), sl.Conv2D(16, 3, "gelu")]
_CLASSIFIER += [sl.AveragePool2D(), sl.Upsample(2), sl.Flatten(), sl.Dense(10, "softmax")]
_IMPORTED = [sl.PReLU(), sl.Affine(), sl.Apply("silu"), sl.Clip()]

_define_table = partial(_define_training, _create_table_fit)
_define_grid = partial(_define_training, _create_grid_fit)
_define_layers = partial(_define_training, _create_zeros_fit)
_define_row_textures = partial(_define_textures, measurements.measure_row_textures)
_define_image_textures = partial(_define_textures, measurements.measure_image_textures)
_define_function = partial(_define_export, hosts.export_function, _create_model)
_define_view = partial(_define_export, hosts.export_view, _capture_field)
_define_filter = partial(_define_export, hosts.export_filter_passes, _create_model)

JOBS: dict[str, Job] = {
    "demo": _define_training(_capture_fit, _run_demo),
    **{f"preset/{name}": _define_training(_create_preset_fit, name) for name in PRESETS},
    "preset/features": _define_training(_create_preset_fit, "spirals", _FEATURES),
    "window/moons": _define_window(_create_preset_fit, "moons"),
    "window/six-layers-of-32": _define_window(_create_preset_fit, "spirals", _SIX_LAYERS),
    "table/4-inputs-3-classes": _define_table(4, 3),
    "table/30-inputs-2-classes": _define_table(30, 2),
    "table/10-inputs-regression": _define_table(10, 0),
    "grid/curve": _define_grid(sl.Grid(6, 1), 1, 256, 1.0),
    "grid/image": _define_grid(sl.Grid(), 2, 8192),
    "grid/tiling": _define_grid(sl.Grid(3, 8, 16, 512, wrap=True), 2, 256),
    "grid/hashed-3d": _define_grid(sl.Grid(16, 2, 16, 2048, table_size=1 << 17), 3, 256),
    "grid/hashed-4d": _define_grid(sl.Grid(4, 4, 8, 64, table_size=1 << 16), 4, 4096),
    "conv/upscaler": _define_layers([_UPSCALER], (24, 24, 1), 14),
    "conv/large": _define_layers([_UPSCALER], (128, 128, 1), 1),
    "conv/wide": _define_layers([sl.Conv2D(32, 3, "relu")] * 2, (128, 128, 3), 2),
    "conv/fit-filter": _define_layers(_FILTER.build_training_layers(), (22, 22, 27), 7),
    "conv/classifier": _define_layers(_CLASSIFIER, (28, 28, 1), 28),
    "imported/rows": _define_layers([sl.Dense(16), *_IMPORTED, sl.Dense(3)], (4,), 32),
    "imported/images": _define_layers([sl.Conv2D(12), *_IMPORTED], (24, 24, 3), 14),
    **{
        f"image/{size}": _define_training(_capture_fit, _fit_image, size)
        for size in fields.SIZE_NAMES
    },
    **{f"shape/{size}": _define_training(_capture_fit, _fit_shape, size) for size in SIZES},
    "material/medium": _define_training(_capture_fit, _fit_material, "medium"),
    "textures/gbuffer": _define_row_textures(_DECODER, ["xyz", "xyz", "rgb"], 4096),
    "textures/grid": _define_row_textures([sl.Grid(), *_DECODER], ["xy"], 4096),
    "textures/upscaler": _define_image_textures([_UPSCALER], 1),
    "textures/denoiser": _define_image_textures([_DENOISER], 3),
    "export/function": _define_function(_DECODER, 8),
    "export/shape": _define_view(_fit_shape, "medium"),
    "export/grid-image": _define_view(_fit_image, "full"),
    "export/material": _define_view(_fit_material, "medium"),
    "export/upscaler": _define_filter([_UPSCALER], 1),
    "export/denoiser": _define_filter([_DENOISER], 3),
    **{
        f"workgroup/{_format_dense_name(widths, batch_size)}": _define_training(
            _create_dense_fit, widths, batch_size, stages=_COMPUTE
        )
        for widths, batch_sizes in (
            ((2, 28, 28, 1), [32]),
            ((3, 64, 64, 64, 4), [128, 16_384, 262_144]),
        )
        for batch_size in batch_sizes
    },
    **{
        f"sweep/{_format_dense_name(widths, batch_size)}": _define_training(
            _create_dense_fit,
            widths,
            batch_size,
            stages=STAGES if batch_size in _COMPUTE_BATCHES else _FRAGMENT,
        )
        for shapes, batch_sizes in ((SHAPES, BATCHES), (_LARGER_SHAPES, _LARGER_BATCHES))
        for widths in shapes
        for batch_size in batch_sizes
    },
}
