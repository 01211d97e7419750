"""An ONNX file as layers and weights.

A file does not say which axis holds the channels, so each likely layout is tried in order. Dynamic
axes get trial sizes, and the resulting model must be the same for all of them.
"""

import json
import math
import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper

from ...layers import Affine, Layer, Standardize
from ...layers.layer import Shape
from ...layers.network import has_image_layers
from .arithmetic import FLOAT_TYPES
from .chains import Link, create_affine
from .file import METADATA_KEY, open_model
from .folding import fold_chain
from .labels import LABELS_KEY, Labels
from .nodes import Node
from .traced import Digit, MismatchError, Traced, assign_digits
from .tracing import MALFORMED_GRAPH_ERRORS, Tracer

# Batch, height and width. Some networks need a size that their strides divide, like the first two.
_TRIAL_SIZES = (6, 384, 576), (2, 768, 1152), (7, 101, 67), (1, 1082, 1923), (5, 44, 54)


class ImportedModel(NamedTuple):
    layers: tuple[Layer, ...]
    weights: list[np.ndarray]
    #: One example's shape, or only its channel count if the image size is dynamic.
    inputs: int | Shape
    scaling: tuple[np.ndarray, np.ndarray] | None
    metadata: dict[str, Any]
    labels: Labels


def read_model(path: str | os.PathLike[str]) -> ImportedModel:
    try:
        with np.errstate(all="ignore"):
            return _Reader(*open_model(Path(path)), Path(path).name).read_model()
    except RecursionError:
        raise ValueError("its branches are nested too deeply") from None
    except MALFORMED_GRAPH_ERRORS as error:
        raise ValueError(f"it is damaged ({error})") from error


class _Reader:
    def __init__(self, model: onnx.ModelProto, opset: int, file_name: str) -> None:
        self._model, self._opset, self._file_name, graph = model, opset, file_name, model.graph
        self._constants = {
            tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer
        }
        inputs = [value for value in graph.input if value.name not in self._constants]
        for role, values in ("input", inputs), ("output", list(graph.output)):
            if len(values) != 1:
                names = [value.name for value in values[:5]]
                raise ValueError(f"it has {len(values)} {role}s {names}, and only one is supported")
        self._input_name, tensor_type = inputs[0].name, inputs[0].type.tensor_type
        self._axes = list(tensor_type.shape.dim)
        if tensor_type.elem_type not in FLOAT_TYPES or not self._axes:
            raise ValueError(f"its input {self._input_name!r} must be floats, with a stated shape")
        #: None for a dynamic axis.
        self._sizes = [axis.dim_value if axis.dim_value > 0 else None for axis in self._axes]
        self._progress = 0

    def read_model(self) -> ImportedModel:
        """If every layout fails, raises the error of the one that traced the most nodes."""
        failures = []
        for layout in self._list_layouts():
            try:
                return self._trace_at_trial_sizes(layout)
            except ValueError as error:
                failures.append((self._progress, error))
        if not failures:
            raise ValueError(
                f"its input has the shape {self._sizes}: the columns or channels need a fixed size"
            )
        raise max(failures, key=lambda failure: failure[0])[1]

    def _list_layouts(self) -> list[str]:
        """Each has a letter for each axis. The likeliest is first."""
        sizes, rank = self._sizes, len(self._sizes)
        layouts = ["n" * (rank - 1) + "c", "n" + "c" * (rank - 1)]
        if rank == 4:
            is_channel = [axis.denotation == "DATA_CHANNEL" for axis in self._axes]
            is_last_shorter = (sizes[3] or math.inf) < (sizes[1] or math.inf)
            is_channels_last = is_channel[3] if any(is_channel) else is_last_shorter
            layouts = ["nhwc", "nchw"] if is_channels_last else ["nchw", "nhwc"]
        return [layout for layout in dict.fromkeys(layouts) if not self._is_dynamic(layout, "c")]

    def _is_dynamic(self, layout: str, letters: str) -> bool:
        """Whether any axis that `layout` gives one of `letters` has no fixed size."""
        pairs = zip(self._sizes, layout, strict=True)
        return any(size is None and letter in letters for size, letter in pairs)

    def _trace_at_trial_sizes(self, layout: str) -> ImportedModel:
        default_sizes, *other_sizes = dict.fromkeys(
            self._fill_dynamic_axes(layout, trial) for trial in _TRIAL_SIZES
        )
        try:
            first = self._trace_at_size(layout, default_sizes)
        except MismatchError as error:
            if self._is_dynamic(layout, "hw"):
                raise ValueError(
                    f"{error}, for an input of shape {list(default_sizes)}. If it takes only one "
                    "size, export it with that"
                ) from None
            raise
        for sizes in other_sizes:
            try:
                other = self._trace_at_size(layout, sizes)
            except MismatchError:
                continue
            if first.layers != other.layers or not all(
                map(np.array_equal, first.weights, other.weights, strict=False)
            ):
                pairs = zip(first.layers, other.layers, strict=False)
                first_layer, other_layer = next(
                    (pair for pair in pairs if pair[0] != pair[1]),
                    ("some weights or layers", "others"),
                )
                raise ValueError(
                    f"its layers depend on the input's size, with {first_layer} at "
                    f"{list(default_sizes)} and {other_layer} at {list(sizes)}: export it with a "
                    "fixed size"
                )
        return first

    def _fill_dynamic_axes(self, layout: str, trial: Sequence[int]) -> tuple[int, ...]:
        """Axes with the same name get the same size."""
        by_name: dict[object, int] = {}
        return tuple(
            size or by_name.setdefault(axis.dim_param or index, trial["nhw".index(layout[index])])
            for index, (size, axis) in enumerate(zip(self._sizes, self._axes, strict=True))
        )

    def _trace_at_size(self, layout: str, sizes: Sequence[int]) -> ImportedModel:
        def get_size(letter: str) -> int:
            pairs = zip(sizes, layout, strict=True)
            return math.prod(size for size, axis_letter in pairs if axis_letter == letter)

        axes = assign_digits(
            (Digit(letter, get_size(letter)) for letter in dict.fromkeys(layout)), sizes
        )
        shape = tuple(map(get_size, "hwc" if "h" in layout else "c"))
        dynamic_dimensions = "".join(letter for letter in "hw" if self._is_dynamic(layout, letter))
        x = Traced((), get_size("n"), shape, axes, dynamic_dimensions)
        tracer = Tracer(self._model.graph, self._opset, {**self._constants, self._input_name: x})
        try:
            y = tracer.trace_output()
        finally:
            self._progress = tracer.progress
        source = {"file": self._file_name, "input": layout, "output": self._find_output_layout(y)}
        self._progress += 1
        y, scaling = _split_input_scaling(y)
        links = fold_chain(y.chain)
        if not any(link.arrays for link in links):  # A model needs a trainable parameter.
            links.insert(0, create_affine(1.0, 0.0, x.channels))
        layers = (Standardize(),) * bool(scaling) + tuple(link.layer for link in links)
        properties = {entry.key: entry.value for entry in self._model.metadata_props}
        return ImportedModel(
            layers,
            [array for link in links for array in link.arrays],
            x.channels if self._is_dynamic(layout, "hw") and has_image_layers(layers) else x.shape,
            scaling,
            dict(json.loads(properties.get(METADATA_KEY, "{}")), onnx=source),
            Labels.decode_json(properties.get(LABELS_KEY, "{}"), x.channels, y.channels),
        )

    def _find_output_layout(self, y: Traced) -> str:
        layouts = ("nchw", "nhwc") if y.is_image else ("nc",)
        for layout in sorted(
            layouts, key=lambda candidate: y.axes != y.replace_layout(candidate).axes
        ):
            if y.digits == y.get_digits(layout):
                return layout
        name = self._model.graph.output[0].name
        last_node = next(node for node in self._model.graph.node if name in node.output)
        raise ValueError(
            f"{Node(last_node, [], self._opset).label}: the output, of shape {list(y.sizes)}, must "
            "be rows, or images in NCHW or NHWC layout"
        )


def _split_input_scaling(y: Traced) -> tuple[Traced, tuple[np.ndarray, np.ndarray] | None]:
    """A leading shift becomes `Standardize`. In a product, a large mean would lose precision."""
    leading = tuple(
        takewhile(lambda link: isinstance(link, Link) and link.layer == Affine(), y.chain)
    )
    for link in fold_chain(leading):
        scale, shift = link.arrays
        if shift.any() and scale.all():
            sign = create_affine(np.sign(scale), 0.0, len(scale))
            chain = sign, *y.chain[len(leading) :]
            return replace(y, chain=chain), (-shift / scale, 1 / abs(scale))
    return y, None
