"""Runs a fully convolutional network on whole images, with a fragment for each 2 x 2 pixels."""

import math
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import gpu
from ..compiler.accessors import ZERO
from ..compiler.inline import Fetching, Inline, Literals
from ..compiler.ops import Op, build_ops
from ..compiler.pixels import count_channel_groups, select_stored_ops
from ..compiler.squares import Square
from ..compiler.tiles import build_tile_passes
from ..layers.network import Network
from ..plans.parameters import Parameters
from . import literal_weights
from .squares import SquareBuffer, get_draw_groups
from .tiling import TILE_BYTES, Window, get_corner, get_extent, select_tiling

# Smaller images are batched through the layered plan.
_MIN_PIXELS = 128 * 128


class _Draw(NamedTuple):
    op: Op
    first: int  # texel
    program: gpu.Program
    iteration_count: int


class _InputImage(NamedTuple):
    """The struct InputImage in shaders/passes/pixels.glsl."""

    texels: Any
    corner: tuple[int, int]
    scale: tuple[float, float]


def find_obstacle(network: Network) -> str | None:
    """The reason why a PixelRunner cannot run the network, or None."""
    if len(network.output_shape) == 1:
        return "it does not give images"
    chain = build_ops(network, "predict").chain
    is_long = any(op.term_count > gpu.LOOP_BUDGET // 4 for op in chain)
    if is_long or count_channel_groups(chain[0]) > gpu.MAX_ARRAY_LAYERS:
        return "it has too many channels"
    return None


def is_preferred(device: gpu.Device, network: Network, image_count: int) -> bool:
    pixels = max(math.prod(shape[:-1]) for shape in (network.input_shape, network.output_shape))
    if pixels < _MIN_PIXELS or find_obstacle(network):
        return False
    # The layered plan needs fewer fetches, but holds every value of the complete image.
    passes = build_tile_passes(build_ops(network, "predict"), device.profile.tiles)
    is_large = 16 * sum(code.result.group_count for code in passes) > TILE_BYTES
    return (
        is_large
        or not device.profile.is_fetch_bound
        or literal_weights.is_profitable(device, network, image_count)
    )


class PixelRunner:
    """For images of one size. Its programs and textures are reused across calls."""

    def __init__(self, device: gpu.Device, network: Network, reads_texture: bool) -> None:
        self.device, self.network, self.reads_texture = device, network, reads_texture
        self._ops = build_ops(network, "predict")
        first, *drawn = self._stored = select_stored_ops(self._ops)
        allocated = drawn if reads_texture else self._stored
        self._tiles, extents = select_tiling(
            self._ops, allocated, device, has_full_rows=reads_texture
        )
        self._buffers = {
            op: SquareBuffer(device, extents[op], count_channel_groups(op)) for op in drawn
        }
        if not reads_texture:
            self._input_image = gpu.ImageArray(device, extents[first][::-1], first.width)
        self._literal_weights: list[bytes] | None = None  # the weights in the shaders
        self._draws: list[_Draw] = []
        self._replays: tuple[object, list[gpu.Replay]] = None, []

    def predict(self, parameters: Parameters, constants: np.ndarray, x: np.ndarray) -> np.ndarray:
        network, (first, *_, last) = self.network, self._ops.chain
        if literal_weights.is_profitable(self.device, network, len(x)):
            weights = network.pack(network.unpack(parameters.read().arrays[0]))  # without the cost
            self._compile(Literals(is_centred=False, textures={True: weights, False: constants}))
        else:
            self._compile(Fetching(is_centred=False))
        outputs = np.empty((len(x), *network.output_shape), np.float32)
        replays = self._get_replays(parameters)
        for image, output in zip(x, outputs, strict=True):
            for windows, replay in zip(self._tiles, replays, strict=True):
                self._input_image.write(_crop_window(image, windows[first]))
                replay.run()
                self._buffers[last].read_into(_crop_window(output, windows[last]))
        return outputs

    def predict_texture(self, parameters: Parameters, x: gpu.Texture, out: gpu.Texture) -> None:
        self._compile(code := Fetching(is_centred=False))
        last, target = self._ops.chain[-1], gpu.TextureTarget(self.device, out)
        square = self._create_square(code, last, self._stored)
        copy = self._get_program(square, square.compute(last, [0]), 1, is_copy=True)
        for windows in self._tiles:
            inputs, rows = parameters.get_inputs() | {"features": x}, windows[last].rows
            self._submit_draws(windows, inputs)
            inputs["corner"] = 0, rows.start
            copy.draw(target, len(rows) << target.shift, inputs, first=rows.start << target.shift)

    def _compile(self, code: Inline) -> None:
        textures = code.textures.values() if isinstance(code, Literals) else ()
        if (weights := [texels.tobytes() for texels in textures]) == self._literal_weights:
            return
        draws = []
        for op, storage in self._buffers.items():
            for first, groups in storage.partitions.items():
                square = self._create_square(code, op, set(self._stored) - {op})
                results = square.compute_square(op, groups)
                program = self._get_program(square, results, storage.buffer.attachment_count)
                # Terms in straight-line code count as loops too, for the watchdog's sake.
                draws.append(_Draw(op, first, program, min(square.terms, gpu.LOOP_BUDGET)))
        self._draws, self._literal_weights = draws, weights

    def _get_replays(self, parameters: Parameters) -> list[gpu.Replay]:
        """One for each tile."""
        key = self._draws, parameters.state.front
        if self._replays[0] != key:
            first, scale = (
                self._stored[0],
                (1 / self._input_image.size[0], 1 / self._input_image.size[1]),
            )

            def submit_tile(windows: Mapping[Op, Window]) -> None:
                input_image = _InputImage(
                    self._input_image.texels, get_corner(first, windows[first]), scale
                )
                self._submit_draws(windows, parameters.get_inputs() | {"input_image": input_image})

            self._replays = (
                key,
                [self.device.record(partial(submit_tile, tile)) for tile in self._tiles],
            )
        return self._replays[1]

    def _create_square(self, code: Inline, result: Op, stored: Collection[Op]) -> Square:
        return Square(code, stored, result, self.reads_texture, self.device.profile.tiles)

    def _get_program(
        self, square: Square, results: list[str], attachment_count: int, is_copy: bool = False
    ) -> gpu.Program:
        return self.device.get_program(
            "pixels",
            attachment_count,
            definitions=self._ops.definitions,
            buffers=tuple(dict.fromkeys(op.number for op, _ in square.fetched)),
            statements=square.take_statements(),
            results=(*results, *[ZERO] * (attachment_count - len(results))),
            draw_groups=get_draw_groups(self.device),
            is_copy=is_copy,
            is_opaque=is_copy and self.network.outputs < 4,
        )

    def _submit_draws(self, windows: Mapping[Op, Window], inputs: dict[str, Any]) -> None:
        """Adds the windows to `inputs`."""
        inputs["size0"] = self.network.input_shape[1::-1]
        for op, storage in self._buffers.items():
            inputs[f"squares{op.number}"] = storage.get_uniform(get_corner(op, windows[op]))
        for op, first, program, iteration_count in self._draws:
            storage, rows = self._buffers[op], get_extent(op, windows[op])[0] // 2
            window_inputs = {"corner": get_corner(op, windows[op]), "pitch": storage.pitch}
            program.draw(
                storage.buffer,
                rows * storage.pitch,
                inputs | window_inputs,
                iteration_count=iteration_count,
                first=first,
            )


def _crop_window(image: np.ndarray, window: Window) -> np.ndarray:
    """A view, unless the window wraps around an edge."""
    for axis, (span, size) in enumerate(zip(window, image.shape, strict=False)):
        start = span.start % size
        head, tail = (
            image[(slice(None),) * axis + (index,)]
            for index in (slice(start, start + len(span)), slice(max(0, start + len(span) - size)))
        )
        image = np.concatenate([head, tail], axis) if tail.size else head
    return image
