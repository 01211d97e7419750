"""Trains a grid's table, level by level. See "Grids" in docs/architecture.md."""

import math
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from ...compiler.accessors import collect_definitions
from ...counting import ceil_div
from ...formulas.optimizers import OptimizerVariant
from ...gpu import Buffer, Device, Table, Target
from ...layers import Grid
from ...layers.network import Network
from ..parameters import Parameters
from .propagator import Inputs

#: Drawing a point costs about as much as sweeping this many texels.
POINT_TEXELS = 32


class _LevelType(NamedTuple):
    """What a level's shaders are specialised for."""

    grid: Grid
    inputs: int
    is_hashed: bool
    has_slices: bool

    @property
    def definitions(self) -> str:
        return collect_definitions([self.grid])

    def count_corners(self, on_slices: bool) -> int:
        return 1 << self.inputs - 2 * on_slices

    def count_points(self, rows: int, on_slices: bool) -> int:
        return rows * self.grid.entry_texels * self.count_corners(on_slices)


class _Level(NamedTuple):
    level_type: _LevelType
    first: int  # texel of the parameter texture
    texels: int
    gradient: Buffer
    uniforms: Inputs


def _create_levels(device: Device, grid: Grid, inputs: int) -> Iterator[_Level]:
    starts = grid.get_level_offsets(inputs)
    for index, resolution in enumerate(grid.sides):
        is_hashed, texels = (
            index >= grid.count_dense_levels(inputs),
            starts[index + 1] - starts[index],
        )
        slice_count, pitch = ceil_div(texels, resolution**2), resolution + grid.wrap
        width = 1 << (pitch * math.isqrt(slice_count) - 1).bit_length()
        height = pitch * ceil_div(slice_count, width // pitch)
        has_slices = (
            inputs > 1
            and not is_hashed
            and max(width, height + 1) <= device.profile.max_texture_size
        )
        gradient = (
            Buffer(device, width * height, 1, width) if has_slices else Buffer(device, texels)
        )
        uniforms = {
            "resolution": resolution,
            "atlas_columns": width // pitch,
            "first_output": index * grid.features,
            "scattered": gradient,
        }
        level_type = _LevelType(grid, inputs, is_hashed, has_slices)
        yield _Level(level_type, starts[index], texels, gradient, uniforms)


def _get_max_sweep_texels(grid: Grid, inputs: int, batch: int) -> int:
    """The size of a level above which points are faster than a sweep."""
    return POINT_TEXELS * batch * grid.entry_texels << inputs


def estimate_grid_fetches(network: Network, batch: int) -> int:
    """The cost of the network's grid in one step, in fetches. It is 0 without a grid."""
    grid = network.trained_nodes[0].layer
    if not isinstance(grid, Grid):
        return 0
    max_texels = grid.levels * _get_max_sweep_texels(grid, network.inputs, batch)
    return 2 * max_texels + 8 * min(max_texels, network.sparse_texels)


class GridTable:
    """A step calls `clear_gradient`, `scatter_gradient` for each micro-batch, then `update_levels`.

    A step is incremental if it directly follows this table's last step. Then the gradient is zero,
    and the back of the ping-pong pair equals the front, except where that step's rows were.
    """

    def __init__(
        self, device: Device, network: Network, optimizer_variant: OptimizerVariant, batch: int
    ) -> None:
        grid = network.trained_nodes[0].layer
        assert isinstance(grid, Grid)
        self._device, self._optimizer_variant = device, optimizer_variant
        self._levels = list(_create_levels(device, grid, network.inputs))
        # Points may cover a texel many times, so they cannot sum the squares that clipping needs.
        self._max_sweep_texels = (
            math.inf
            if optimizer_variant.clips
            else _get_max_sweep_texels(grid, network.inputs, batch)
        )
        self._has_large_levels = self._levels[-1].texels > self._max_sweep_texels
        # A short batch leaves some older rows here, which is harmless.
        rows = np.zeros((batch if self._has_large_levels else 1, 4), np.float32)
        self._previous_rows = Table.from_texels(device, rows)
        #: The table that its last step wrote. The plan sets it after the step is complete.
        self.last_written: Table | None = None

    def begin_step(self, parameters: Parameters) -> bool:
        """Returns whether the step is incremental: no rollback, interrupt or write intervened."""
        is_incremental = (
            parameters.last_writer is self and self.last_written is parameters.state.front
        )
        self.last_written = None
        parameters.last_writer = self
        return is_incremental and self._has_large_levels

    def clear_gradient(self, back: Table, inputs: Inputs, is_incremental: bool) -> None:
        for level in self._levels:
            target, on_slices = level.gradient, level.level_type.has_slices
            self._draw_level(
                "clear", level, target, range(target.length), {}, is_incremental, on_slices
            )
        # With no gradient, an update copies.
        for level in self._levels:
            if is_incremental and level.texels > self._max_sweep_texels:
                self._update_level(level, back, inputs, is_incremental)

    def scatter_gradient(self, matrices: Inputs, offset: int, rows: int) -> None:
        """`matrices` are the uniforms of shaders/passes/sparse/tile_rows.glsl."""
        tile_rows = self._device.profile.tiles.example_count
        if self._has_large_levels:
            program = self._device.get_program("sparse/save_rows", 1, tile_rows=tile_rows)
            program.draw(self._previous_rows, rows, matrices, first=offset)
        for level_type, _, _, target, uniforms in self._levels:
            values = {
                "level_type": level_type,
                "on_slices": level_type.has_slices,
                "tile_rows": tile_rows,
            }
            self._device.get_point_program(
                "sparse/scatter", "sparse/scatter_value", 1, **values
            ).draw_points(
                target,
                target.length,
                matrices | uniforms,
                level_type.count_points(rows, level_type.has_slices),
                is_additive=True,
            )

    def write_squares(self, squares: Buffer) -> None:
        for level_type, first, texels, _, uniforms in self._levels:
            program = self._device.get_program("sparse/square", 1, level_type=level_type)
            program.draw(squares, texels, uniforms, first=first)

    def update_levels(self, back: Table, inputs: Inputs, is_incremental: bool) -> None:
        for level in self._levels:
            self._update_level(level, back, inputs, is_incremental)

    def _update_level(
        self, level: _Level, back: Table, inputs: Inputs, is_incremental: bool
    ) -> None:
        texels = range(level.first, level.first + level.texels)
        self._draw_level(
            "sparse/update", level, back, texels, inputs, is_incremental, on_slices=False
        )

    def _draw_level(
        self,
        body: str,
        level: _Level,
        target: Target,
        texels: range,
        inputs: Inputs,
        is_incremental: bool,
        on_slices: bool,
    ) -> None:
        """Runs a pass on all `texels`, or incrementally on those that the saved rows touch."""
        device, inputs = self._device, inputs | level.uniforms
        values: dict[str, Hashable] = {
            "level_type": level.level_type,
            "optimizer_variant": self._optimizer_variant,
        }
        if is_incremental and level.texels > self._max_sweep_texels:
            values["on_slices"], inputs["previous_rows"] = on_slices, self._previous_rows
            points = level.level_type.count_points(self._previous_rows.length, on_slices)
            program = device.get_point_program(
                "sparse/touched", body, target.attachment_count, **values
            )
            program.draw_points(target, len(texels), inputs, points, first=texels.start)
        else:
            sweep = device.get_program(body, target.attachment_count, **values)
            sweep.draw(target, len(texels), inputs, first=texels.start)
