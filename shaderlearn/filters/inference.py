"""Running a filter or a grade on an image."""

import os

import numpy as np

from .. import checks
from ..compiler.ops import build_ops
from ..export.filter_passes import get_axis_scaling
from ..io import images
from ..model import Sequential
from . import stills
from .stills import Still

#: The values that stand for black and white.
type Range = tuple[float, float]

_UNIT_RANGE = 0.0, 1.0
# A model of the unit range overshoots it near edges, but neither this often nor this far.
_MAX_OUTLIER_FRACTION, _MAX_MAGNITUDE = 0.05, 16
_HALF_LEVEL = 0.5 / 255


def apply(
    model: Sequential,
    image: images.Source,
    output: str | os.PathLike[str] | None = None,
    *,
    input_range: Range = _UNIT_RANGE,
    output_range: Range | None = None,
) -> np.ndarray:
    """Runs a filter or a grade on a file, a PIL image or an array, and may write it to `output`.

    A model of one channel works on luma, and the rest of the image is resized to suit.

    Args:
        input_range: The model's input values for (black, white).
        output_range: Its output values for them. By default (0, 1), and outputs that clearly
            have another range raise `ValueError`.

    Returns:
        Float32 from 0 to 1, of shape (height, width, channels): grey or RGB, then any alpha.
    """
    still = stills.read_still(image)
    result = filter_still(model, still, input_range, output_range)
    if output is not None:
        stills.write_still(output, result, still.is_deep)
    return result.pixels


def filter_still(
    model: Sequential, still: Still, input_range: Range, output_range: Range | None
) -> Still:
    input_range = _check_range("input_range", input_range)
    output_range = None if output_range is None else _check_range("output_range", output_range)
    colour = filter_colour(model, still.colour, input_range, output_range)
    alpha = None if still.alpha is None else _match_output_size(model, still.alpha).clip(0, 1)
    if alpha is not None and still.stored_colour is not None:
        # Alpha may be an unrelated mask, so hidden pixels get the result for their stored colour.
        # Visible pixels do not see that colour, which in a sprite would give them a fringe.
        hidden = filter_colour(model, still.stored_colour, input_range, output_range or _UNIT_RANGE)
        np.copyto(colour, hidden, where=alpha < _HALF_LEVEL)
    return Still(colour, alpha, still.name)


def filter_colour(
    model: Sequential,
    colour: np.ndarray,
    input_range: Range = _UNIT_RANGE,
    output_range: Range | None = _UNIT_RANGE,
) -> np.ndarray:
    """An `output_range` of None is the unit range, after a check of the outputs."""
    inputs = stills.convert_channels(colour, _get_input_channels(model))
    black, white = input_range
    result = _predict_colour(model, inputs * (white - black) + black)
    if output_range is None:
        _check_unit_range(result)
    black, white = output_range or _UNIT_RANGE
    result = (result - black) / (white - black)
    if inputs.shape[-1] == result.shape[-1] < colour.shape[-1]:
        # R - Y, G - Y and B - Y are the chroma in other coordinates.
        result = result + _match_output_size(model, colour - inputs)
    elif model.metadata.get("filter") == "denoise":  # A grey input gives a grey output.
        result = stills.convert_channels(result, colour.shape[-1])
    return result.clip(0, 1, out=result)


def _check_range(name: str, value: object) -> Range:
    if not isinstance(value, tuple | list) or len(value) != 2 or value[0] == value[1]:
        raise ValueError(f"{name} must be two different numbers, (black, white), not {value!r}")
    black, white = (checks.validate_number(name, end, -checks.FLOAT32_MAX) for end in value)
    return black, white


def _check_unit_range(outputs: np.ndarray) -> None:
    low, high = float(outputs.min()), float(outputs.max())
    outlier_fraction = np.mean((outputs < -0.25) | (outputs > 2))
    if outlier_fraction > _MAX_OUTLIER_FRACTION or max(-low, high) > _MAX_MAGNITUDE:
        raise ValueError(
            f"the model's outputs run from {low:.4g} to {high:.4g}, where black is 0 and white is "
            "1. Give its own black and white, as in --output-range 0 255 or output_range=(0, 255), "
            "and any other range of its inputs with --input-range. --output-range 0 1 clips them"
        )


def _match_output_size(model: Sequential, pixels: np.ndarray) -> np.ndarray:
    """Aligns `pixels` with the model's output. A border that it adds repeats their edge."""
    network, size = model.state.network, pixels.shape[:2]
    if not network.takes_images:
        return pixels
    network = network.with_input_shape((*size, network.inputs))
    ops, scaled_size, indices = build_ops(network, "predict"), [], []
    for axis, length, output_length in zip((1, 0), size, network.output_shape, strict=False):
        scaling = get_axis_scaling(ops, axis)
        scaled_size.append(max(1, int(length * scaling.scale)))
        indices.append((np.arange(output_length) + scaling.crop).clip(0, scaled_size[-1] - 1))
    height, width = scaled_size
    return stills.resize(pixels, height, width)[np.ix_(*indices)]


def _get_input_channels(model: Sequential) -> int:
    network = model.state.network
    input_shape, output_shape = network.input_shape, network.output_shape
    is_grade = input_shape == output_shape == (3,) and not network.loss.is_categorical
    if not (
        is_grade
        or (
            len(input_shape) == len(output_shape) == 3
            and {input_shape[-1], output_shape[-1]} <= {1, 3}
        )
    ):
        raise ValueError(
            "the model is neither a grade, from 3 numbers to 3, nor a filter, between images of 1 "
            f"or 3 channels: its input shape is {input_shape} and its output shape {output_shape}"
        )
    return input_shape[-1]


def _predict_colour(model: Sequential, colour: np.ndarray) -> np.ndarray:
    if model.state.network.takes_images:
        return model.predict(colour[None])[0]
    return model.predict(colour.reshape(-1, 3)).reshape(colour.shape)
