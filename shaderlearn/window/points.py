"""Draws the data points over the plot."""

import numpy as np

from ..gpu.canvas import Area, Surface
from . import theme
from .gui import Gui
from .playground import Playground
from .problem import Rows


class Points:
    def __init__(self, gui: Gui, playground: Playground) -> None:
        self._gui, self._playground = gui, playground
        self._problem: object = None
        self._slice_state: object = None
        #: A row per point: (x, y in the plot's unit square, is near the slice, r, g, b, is test).
        self._markers: np.ndarray = np.zeros((0, 7), np.float32)
        self._rows = np.zeros(0, int)

    def update_markers(self) -> None:
        problem, plane = self._playground.run.problem, self._playground.slice
        state = plane.anchor.tobytes(), tuple(plane.axes), self._playground.selected_output
        if problem is not self._problem or state != self._slice_state:
            self._problem, self._slice_state = problem, state
            sets = [(problem.train, plane.select_nearest_rows(problem.train, problem.added_count))]
            if problem.test:
                sets.append((problem.test, plane.select_nearest_rows(problem.test)))
            markers = [
                self._create_markers(rows.take_rows(index), i)
                for i, (rows, index) in enumerate(sets)
            ]
            order = np.vstack(markers)[:, 2].argsort(kind="stable")  # near points are drawn last
            self._markers = np.vstack(markers)[order].astype(np.float32)
            self._rows = np.concatenate([index for _, index in sets])[order]

    @property
    def counts(self) -> tuple[int, int]:
        """The number of points near the slice, and the number drawn."""
        return int(self._markers[:, 2].sum()), len(self._markers)

    def find_nearest_point(self, position: np.ndarray, radius: float) -> tuple[bool, int] | None:
        """Returns (is_test, row) of the nearest point within `radius`, or None."""
        distances = np.hypot(*(self._markers[:, :2] - position).T)
        best = distances.argmin()
        return (
            (bool(self._markers[best, 6]), int(self._rows[best]))
            if distances[best] < radius
            else None
        )

    def _create_markers(self, rows: Rows, is_test: int) -> np.ndarray:
        playground = self._playground
        style, plane = playground.run.style, playground.slice
        positions = rows.x[:, plane.axes].astype(float)
        value = rows.y[:, playground.selected_output]
        if playground.run.problem.class_names:
            classes = style.get_classes(rows.y)
            colours = theme.CLASS_COLOURS[classes % len(theme.CLASS_COLOURS)]
            value = np.take(
                style.levels, classes if style.output_count == 1 else np.ones_like(classes)
            )
        elif plane.is_curve:
            colours = np.tile(
                theme.CLASS_COLOURS[playground.selected_output if style.output_count > 1 else 4],
                (len(value), 1),
            )
        else:
            colours = theme.compute_diverging_colours(value, style.levels)
        if plane.is_curve:
            positions[:, 1] = value
        low, high = plane.bounds
        is_near = plane.compute_distances(rows.x) <= 1
        return np.column_stack(
            [(positions - low) / (high - low), is_near, colours, 0 * value + is_test]
        )

    def paint_markers(self, _: Surface, area: Area) -> None:
        scale, count = self._gui.scale, len(self._markers)
        pipeline = self._gui.get_pipeline("point", "point", "3f 4f/i", "centre", "style")
        pipeline.load(self._markers)
        radius = scale * float(np.interp(count, (20, 200, 1200), (9, 5, 3.5)))
        pipeline.set({"size": area[2:], "radius": radius, "scale": scale})
        is_pale = self._playground.run.style.type == "values"
        pipeline.set({"outline": (theme.GREY if is_pale else theme.BACKGROUND)[:3]})
        pipeline.draw(copies=count, blend=True)
