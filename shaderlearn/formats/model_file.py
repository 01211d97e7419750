"""The model file: safetensors, with the description as JSON in its metadata.

docs/model-file.md defines the format. A change to it needs a new VERSION and a migration.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
import safetensors.numpy

from .. import checks, gpu
from ..formulas import activations, initializers, losses, optimizers
from ..formulas.schedules import Schedule
from ..layers import LAYER_TYPES, Layer, network, standardize, validate_stack
from ..plans import Snapshot, StepCounters
from ..training.state import Columns, TrainingState
from . import foreign

VERSION = 2
_MAX_BYTES = 5_000_000_000  # the largest model, with its optimizer's state

_KEY = "shaderlearn"
_TYPES_BY_NAME = {
    description_type.__name__: description_type
    for union in (Schedule, activations.ActivationLike, losses.LossLike, initializers.Initializer)
    for description_type in (*get_args(union), *LAYER_TYPES, *optimizers.BY_NAME.values())
    if is_dataclass(description_type)
}


class Settings(NamedTuple):
    """A model's configuration, which is independent of any data."""

    layers: tuple[Layer, ...]
    loss: losses.LossLike
    optimizer: optimizers.Optimizer
    seed: int
    metadata: dict[str, Any]
    is_optimizer_given: bool


def encode_model(settings: Settings, state: TrainingState | None) -> bytes:
    header: dict[str, Any] = {"version": VERSION, **settings._asdict(), "inputs": None}
    # As a nested JSON string, the user's metadata is never decoded as a description.
    header["metadata"] = json.dumps(settings.metadata)
    tensors: dict[str, np.ndarray] = {}
    if state:
        parameter_layers, counters = state.sync()
        names = vars(state.columns).copy()
        extent, shape = names.pop("extent"), state.network.input_shape
        header |= {"inputs": shape if len(shape) > 1 else shape[0], **names, **counters._asdict()}
        for group, texels in zip(
            _list_tensor_groups(settings), [state.initial, *parameter_layers], strict=True
        ):
            arrays = state.network.unpack(texels)
            tensors |= {f"{group}.{index}": array for index, array in enumerate(arrays)}
        tensors |= {**state.fixed, **({} if extent is None else {"extent": extent})}
        header["cost"] = float(parameter_layers[0].flat[state.network.cost_index])
    tensors = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
    return safetensors.numpy.save(tensors, {_KEY: json.dumps(header, default=_encode_description)})


def decode_model(
    content: bytes, context: gpu.Context | None
) -> tuple[Settings, TrainingState | None]:
    tensors = safetensors.numpy.load(content)
    # The library offers the metadata only for files; it is in the JSON after the 8-byte length.
    metadata = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    text = (metadata.get("__metadata__") or {}).get(_KEY)
    if text is None:
        raise ValueError(foreign.SAFETENSORS_MESSAGE)
    version = checks.validate_integer("version", json.loads(text)["version"])
    if version > VERSION:
        raise ValueError(
            f"it has format version {version}, and this release reads up to {VERSION}: "
            "upgrade shaderlearn"
        )
    header = json.loads(text, object_hook=_decode_description)
    if version == 1:
        _migrate_version_1(header, tensors)
    settings = Settings(
        validate_stack(header["layers"]),
        header["loss"],
        optimizers.resolve_optimizer(header["optimizer"]),
        checks.validate_integer("seed", header["seed"], minimum=0),
        dict(json.loads(header["metadata"])),
        checks.validate_bool("is_optimizer_given", header["is_optimizer_given"]),
    )
    is_built = header["inputs"] is not None
    return settings, _decode_state(settings, header, tensors, context) if is_built else None


def is_onnx(path: str | os.PathLike[str]) -> bool:
    """Whether the suffix is .onnx, unless the content starts with a safetensors header."""
    file = Path(path)
    if file.suffix.lower() != ".onnx" or not file.is_file():
        return False
    with file.open("rb") as content:
        return content.read(9)[4:] != b"\0\0\0\0{"


@contextmanager
def read_content(path: str | os.PathLike[str]) -> Iterator[bytes]:
    """Yields a file's content, and adds `path` to the message of any error in the block."""
    file = Path(path)
    with add_path_to_errors(path):
        if file.stat().st_size > _MAX_BYTES or not file.is_file():
            raise ValueError(f"a model is an ordinary file of at most {_MAX_BYTES:,} bytes")
        content = file.read_bytes()
        try:
            yield content
        except safetensors.SafetensorError:
            foreign.reject_known_formats(file, content)
            raise


@contextmanager
def add_path_to_errors(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"cannot load {path}: it is truncated, or not a safetensors file ({error})"
        ) from None
    except KeyError as error:
        raise ValueError(f"cannot load {path}: it is damaged, and lacks {error}") from None
    except (ValueError, TypeError, RecursionError, OverflowError) as error:
        raise ValueError(f"cannot load {path}: {error}") from None


def _migrate_version_1(header: dict[str, Any], tensors: dict[str, np.ndarray]) -> None:
    header |= {
        "target_names": None,
        "classes": None,
        "schedule_start": 0,
        "is_optimizer_given": True,
    }
    if "mean" in tensors and tensors["mean"].shape == tensors["spread"].shape:
        with np.errstate(all="ignore"):  # a corrupt file is rejected later
            tensors |= standardize.create_scaling_tensors(tensors["mean"], tensors["spread"])


def _list_tensor_groups(settings: Settings) -> list[str]:
    return ["initial", "weights", "moment0", "moment1"][: 2 + settings.optimizer.moment_count]


def _decode_state(
    settings: Settings, header: dict[str, Any], tensors: dict[str, Any], context: gpu.Context | None
) -> TrainingState:
    def pop_tensor(name: str, shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
        array: np.ndarray = tensors.pop(name)
        if array.shape != shape or array.dtype != dtype or not np.isfinite(array).all():
            raise ValueError(f"its tensor {name!r} is not finite {dtype.__name__} of shape {shape}")
        return array

    loss = losses.resolve_loss(settings.loss, settings.layers[-1])
    graph = network.build_network(
        settings.layers, loss, network.resolve_input_shape(settings.layers, header["inputs"])
    )
    inputs = graph.inputs
    # Shapes are checked first, so that a header cannot allocate more than the file's size.
    groups = [
        [
            pop_tensor(f"{group}.{index}", tensor.shape)
            for index, (_, tensor) in enumerate(graph.trained)
        ]
        for group in _list_tensor_groups(settings)
    ]
    if "spread" in tensors:
        checks.validate_positive("spread", tensors["spread"].min())
    untrained = [tensor for _, tensor in graph.tensors if not tensor.is_trained]
    is_measured = any(tensor.name in tensors for tensor in untrained if not tensor.initialize)
    fixed = {
        tensor.name: pop_tensor(
            tensor.name, tensor.shape, np.float32 if tensor.initialize else np.float64
        )
        for tensor in untrained
        if tensor.initialize or is_measured
    }
    extent = pop_tensor("extent", (2, inputs), np.float64) if "extent" in tensors else None
    if tensors:
        raise ValueError(f"it has unexpected tensors: {sorted(tensors)[:3]}")
    names = _validate_names(header["names"], inputs, "inputs")
    target_names = _validate_names(header["target_names"], graph.outputs, "outputs")
    classes = header["classes"] and tuple(header["classes"])
    class_types = [type(label) for label in classes or ()]
    if classes is not None and class_types not in (
        [label_type] * max(2, graph.outputs) for label_type in (str, bool, int)
    ):
        raise ValueError(f"its classes must be {max(2, graph.outputs)} labels of one type")

    initial, *parameter_layers = map(graph.pack, groups)
    parameter_layers[0].flat[graph.cost_index] = checks.validate_number(
        "cost", header["cost"], -checks.FLOAT32_MAX
    )
    counters = StepCounters(
        *(checks.validate_integer(name, header[name], minimum=0) for name in StepCounters._fields)
    )
    if counters.schedule_start > counters.step:
        raise ValueError(f"schedule_start={counters.schedule_start} exceeds step={counters.step}")
    state = TrainingState(graph, settings.optimizer, settings.seed, context)
    state.initial, state.is_untouched = initial, False
    state.fixed, state.columns = fixed, Columns(names, target_names, classes, extent)
    state.restore(Snapshot(np.stack(parameter_layers), counters))
    return state


def _validate_names(names: Any, count: int, label: str) -> tuple[str, ...] | None:
    if names is not None and [type(name) for name in names] != [str] * count:
        raise ValueError(f"it does not name {count} {label}")
    return names and tuple(names)


def _encode_description(description: Any) -> dict[str, Any]:
    values = {field.name: getattr(description, field.name) for field in fields(description)}
    return {"type": type(description).__name__, **values}


def _decode_description(values: dict[str, Any]) -> Any:
    if "type" not in values:
        return values
    description_type = values.pop("type")
    if description_type not in _TYPES_BY_NAME:
        raise ValueError(f"it has an object of the unknown type {description_type!r}")
    return _TYPES_BY_NAME[description_type](**values)
