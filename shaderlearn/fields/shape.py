"""A mesh as a network from position to signed distance."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import checks
from ..formulas.losses import Loss
from ..layers import Grid
from ..model import Sequential
from . import grids
from .field import Field, picture
from .observers import StartCallback
from .training import Training, Tuning, convert_units

if TYPE_CHECKING:
    from ..io.meshes import Solid

# Sines alone would round off edges. SiLU makes sharp ones, if the distances are scaled up.
# At lower frequencies, training can stall before it finds the gap between two parts.
_TUNING = Tuning(frequency=10.0, activation="silu", loss="mae", rate_times_width=1.1)
_GAIN = 40
_GRID_GAIN = 2
# The error is relative to the distance, which concentrates the grids' capacity at the surface.
_RELATIVE_LOSS = Loss(
    *(f"{function}(y - target) / (abs(target) + 0.04)" for function in ("abs", "sign"))
)
_DESIGN = grids.Design(
    Grid(3, 4, 14, 64), (32,), _RELATIVE_LOSS, 0.01, 4096, 900, fine_tuning_fraction=0.25
)
_ACCURATE_IOU = 0.99
_TEST_POINT_COUNT = 200_000  # Sample points for measuring intersection over union.
_MARGIN = 0.1  # around the mesh's box, where rays start
_CUBE_HALF_EXTENT = 1.5  # of the cube in which sines learn distances
_GRID_MARGIN = 0.2  # Around the mesh's box, covered by the grids.
_MIN_VOLUME_FRACTION = 0.0005  # of the box
_MAX_OFFSET = 100  # From the origin, in half-extents. Beyond it float32 is too coarse.
_PREVIEW_SIZE = 320, 240


class _Sampling(NamedTuple):
    """Most points are near the surface, where precision counts. The others guide rays to it."""

    on_surface: int  # Cheap, as their distance is known to be 0.
    near: int
    near_edges: int
    stds: tuple[float, ...]  # Of the near points' offsets from the surface.
    in_box: int
    margin: float  # of that box
    in_cube: int


_FOR_SINES = _Sampling(0, 90_000, 40_000, (0.005, 0.02, 0.08), 20_000, _MARGIN, 8000)
_FOR_GRIDS = _Sampling(120_000, 250_000, 50_000, (0.003, 0.01, 0.04), 60_000, _GRID_MARGIN, 0)


@dataclass(frozen=True)
class ShapeField(Field):
    #: Intersection over union of the network's inside and the mesh's.
    iou: float


def fit_sdf(
    mesh: Any,
    *,
    size: str = "medium",
    steps: int | None = None,
    seed: int = 0,
    up: str = "y",
    verbose: bool | None = None,
    show: bool = False,
    on_start: StartCallback | None = None,
) -> ShapeField:
    """Fits a mesh file, such as OBJ, STL, PLY, glTF or 3MF, or a `trimesh.Trimesh`.

    The model takes a point in the mesh's own coordinates, and gives its distance from the surface
    in the same units, negative inside. `up` is the axis, "y" or "z", that the image turns about.
    The other arguments are those of `fit_image`.
    """
    from ..io.meshes import Solid

    training, up = (
        Training(size, steps, seed, verbose, show, on_start),
        checks.validate_choice("up", up, ("y", "z")),
    )
    solid, rng = Solid(mesh), np.random.default_rng(seed)
    test_points = rng.uniform(-1, 1, (_TEST_POINT_COUNT, 3)) * (solid.half_extents + _MARGIN)
    inside = solid.contains(test_points)
    if inside.mean() < _MIN_VOLUME_FRACTION:
        raise ValueError(
            f"{solid.name} encloses next to no volume: it is flat, too thin or too open to have "
            "an inside. Give it a thickness first."
        )

    notes, centre = list(solid.notes), solid.centre
    if abs(centre).max() > _MAX_OFFSET * solid.scale:
        notes.append(f"The mesh is far from its origin, so {centre.tolist()} is the new one.")
        centre = np.zeros(3)
    is_full = training.size == "full"
    corner = solid.scale * (solid.half_extents + _MARGIN)
    half_extents = solid.scale * (
        solid.half_extents + _GRID_MARGIN if is_full else np.full(3, _CUBE_HALF_EXTENT)
    )
    box = [(centre - corner).tolist(), (centre + corner).tolist()]
    training.metadata = {
        "field": {"kind": "shape", "box": box, "up": up},
        "inputs": [
            f"the mesh's {axis}{f' minus {shift:.17g}' if shift else ''}, "
            f"from {middle - half_extent:.6g} to {middle + half_extent:.6g}"
            for axis, middle, half_extent, shift in zip(
                "xyz", centre, half_extents, solid.centre - centre, strict=True
            )
        ],
        "outputs": ["the distance to the surface, negative inside"],
    }
    model = (_train_grids if is_full else _train_sines)(training, solid, centre, rng)
    predicted_inside = model.predict(centre + solid.scale * test_points)[:, 0] < 0
    iou = float((predicted_inside & inside).sum() / (predicted_inside | inside).sum())
    if iou < _ACCURATE_IOU and not is_full:
        notes.append(f"For finer detail, {grids.FULL_SIZE_ADVICE}")

    quality = (
        f"Intersection over union {iou:.{4 if is_full else 3}f}, from {grids.describe_size(model)}"
    )
    return ShapeField(model, picture(model, *_PREVIEW_SIZE), "\n".join([quality, *notes]), iou)


def _train_sines(
    training: Training, solid: Solid, centre: np.ndarray, rng: np.random.Generator
) -> Sequential:
    points, distances = _sample_distances(solid, _FOR_SINES, rng)
    convert = partial(
        convert_units, centre=centre, scale=np.full(3, solid.scale), unit=solid.scale / _GAIN
    )
    return training.train_sine_model(_TUNING, points, _GAIN * distances, convert)


def _train_grids(
    training: Training, solid: Solid, centre: np.ndarray, rng: np.random.Generator
) -> Sequential:
    (points, distances), corner = (
        _sample_distances(solid, _FOR_GRIDS, rng),
        solid.half_extents + _GRID_MARGIN,
    )
    half_extent = solid.scale * corner
    convert = partial(
        grids.convert_units,
        low=centre - half_extent,
        extent=2 * half_extent,
        unit=solid.scale / _GRID_GAIN,
    )
    return grids.train_grid_model(
        training, _DESIGN, (points / corner + 1) / 2, _GRID_GAIN * distances, convert
    )


def _sample_distances(
    solid: Solid, counts: _Sampling, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Points, and a column of their distances."""
    surface = solid.sample_surface_points(
        max(counts.near, counts.on_surface), int(rng.integers(2**32))
    )
    near = np.vstack(
        [rng.choice(surface, counts.near), solid.sample_edge_points(counts.near_edges, rng)]
    )
    near += rng.choice(counts.stds, (len(near), 1)) * rng.normal(size=near.shape)
    in_box, in_cube = (rng.uniform(-1, 1, (count, 3)) for count in (counts.in_box, counts.in_cube))
    points = np.vstack(
        [near, in_box * (solid.half_extents + counts.margin), in_cube * _CUBE_HALF_EXTENT]
    )
    distances, surface_points = (
        solid.compute_signed_distance(points, surface),
        surface[: counts.on_surface],
    )
    return np.vstack([points, surface_points]), np.append(distances, np.zeros(len(surface_points)))[
        :, None
    ]
