"""Renders the model's outputs over the slice into texture atlases, which other shaders colour."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..compiler.ops import build_ops
from ..counting import ceil_div, round_up
from ..gpu.canvas import ImageSurface
from ..inference.live import LiveFunction
from ..training.state import TrainingState
from .gui import Gui
from .slice import Slice

# The multiply-add budget per atlas and frame, by whether the renderer is software.
_FRAME_BUDGETS = {True: 5e6, False: 3e8}
_MAX_BUDGET_FACTOR = 40  # times the budget, above which the minimum resolution is lowered
_OFFLINE_BUDGET_FACTOR = 16  # times the budget, for recordings
_MAX_LIVE_INPUTS = 128  # each adds a line of GLSL, and more compile too slowly
_MAX_RESOLUTION, _MAX_PREDICTED_RESOLUTION = 512, 192  # predictions are copied through the host

#: (index of a network value, index of a vec4 within it).
Tile = tuple[int, int]


def create_live_function(state: TrainingState) -> LiveFunction | None:
    """Returns None for a model too large to evaluate in one fragment."""
    network, registers = state.network, state.device.profile.registers
    if (
        network.inputs <= _MAX_LIVE_INPUTS
        and build_ops(network, "predict").live_floats <= registers
    ):
        with suppress(ValueError):
            return LiveFunction(state, "model")
    return None


class NeuronAtlas:
    """A column of square tiles, or of single rows for one input. See shaders/window/atlas.glsl."""

    def __init__(
        self,
        gui: Gui,
        state: TrainingState,
        tiles: Sequence[Tile],
        resolutions: tuple[int, int],
        frame_count: int,
    ) -> None:
        """`resolutions` bounds a tile's size. Rendering may be spread over `frame_count` frames."""
        device, network = gui.device, state.network
        self._gui, self._state, self.tiles = gui, state, list(tiles)
        #: The tiles that the shader can select, if that is a superset of `tiles`.
        self.selectable_tiles: Sequence[Tile] = ()
        self._function = create_live_function(state)

        budget = _FRAME_BUDGETS[device.is_software]
        budget *= _OFFLINE_BUDGET_FACTOR if gui.is_offline else 1
        texel_budget = budget / (network.size + 200)  # texels per frame
        preferred, maximum = (
            math.isqrt(int(texels / len(tiles)))
            for texels in (texel_budget, texel_budget * frame_count * _MAX_BUDGET_FACTOR)
        )
        resolution = min(max(preferred, resolutions[0]), resolutions[1], maximum)
        limit = _MAX_RESOLUTION if self._function else _MAX_PREDICTED_RESOLUTION
        resolution = max(4, min(resolution, limit, device.profile.max_texture_size // len(tiles)))
        self._size = (resolutions[1], 1) if network.inputs == 1 else (resolution, resolution)
        width, height = self._size[0], self._size[1] * len(tiles)
        self._band_height = max(int(1.5 * texel_budget / width), ceil_div(height, frame_count))
        self._bands_per_frame = frame_count if gui.is_offline else 1
        self._next_row = 0

        self._image = ImageSurface(device, (width, height), "f4")
        # The fixed inputs, or the host's predictions if there is no live function.
        source_size = (ceil_div(network.inputs, 4), 1) if self._function else (width, height)
        self._source = ImageSurface(device, source_size, "f4")

    def get_uniforms(self) -> dict[str, Any]:
        return {"atlas": self._image, "tiling": (len(self.tiles), 0.5 / self._size[1])}

    def render_tiles(self, plane: Slice, levels: tuple[float, float] | None = None) -> None:
        """Renders the current model. Given the `levels` of classes, it stores logits."""
        height = self._image.size[1]
        for _ in range(self._bands_per_frame):
            rows = range(self._next_row, min(self._next_row + self._band_height, height))
            self._render_band(rows, plane, levels)
            self._next_row = rows.stop % height
            if not self._next_row:
                break

    def _render_band(self, band: range, plane: Slice, levels: tuple[float, float] | None) -> None:
        function, network, (width, height) = self._function, self._state.network, self._size
        template_values = {
            "network": network,
            "tiles": tuple(self.selectable_tiles or self.tiles),
            "stores_logits": bool(levels),
        }
        pipeline = self._gui.get_pipeline(
            "quad", "sample", function=function and function.shader, **template_values
        )
        if function:
            anchor = np.zeros(round_up(network.inputs, 4), np.float32)
            anchor[: network.inputs] = plane.anchor
            self._source.texture.write(anchor)
            function.bind(pipeline.program)
        pipeline.set(
            {"axes": tuple(plane.axes), "bounds": tuple(plane.bounds.flat), "levels": levels}
        )
        for index, tile in enumerate(self.tiles):
            bottom = index * height
            rows = range(max(band.start, bottom), min(band.stop, bottom + height))
            if not rows:
                continue
            area = 0, rows.start, width, len(rows)
            if not function:
                self._source.texture.write(self._predict_rows(plane, tile[1], rows), area)
            pipeline.set({"anchor" if function else "predicted": self._source, "neurons": tile})
            self._image.use((0, bottom, width, height), area)
            pipeline.draw()

    def _predict_rows(self, plane: Slice, vec4_index: int, rows: range) -> np.ndarray:
        (width, height), (low, high) = self._size, plane.bounds
        texels = np.stack(np.meshgrid(np.arange(width), np.array(rows) % height), -1).reshape(-1, 2)
        x = plane.get_inputs_at(low + (high - low) * (texels + 0.5) / self._size)
        outputs = self._state.predict(x)[:, 4 * vec4_index : 4 * vec4_index + 4]
        return np.ascontiguousarray(np.pad(outputs, ((0, 0), (0, 4 - outputs.shape[1]))))
