"""The diagram's edges. Each is a weight that can be inspected and edited with the mouse."""

from functools import partial
from typing import NamedTuple

import numpy as np
from slimgui import imgui

from ..layers.network import Node
from . import theme, widgets
from .playground import Playground

_MAX_EDGES = 100  # per layer; more are illegible, and slow on a software renderer
_FULL_SCALE_WEIGHT = 3.0  # drawn at maximum thickness, unless the layer has a larger weight
_PICK_RADIUS = 5  # in points
_EDITOR_ID = "##weight"


class Weight(NamedTuple):
    """A position in a node's parameter block. A unit's bias follows its weights."""

    node: Node
    unit: int
    input_index: int
    name: str


class Edges:
    """The weights of largest magnitude between two columns of boxes."""

    def __init__(self, kernel: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> None:
        self._kernel = kernel = kernel[: len(sources), : len(targets)]
        self._starts, self._ends = get_right_anchors(sources), get_left_anchors(targets)
        self._magnitudes = abs(kernel).ravel() / max(_FULL_SCALE_WEIGHT, abs(kernel).max())
        self._visible = self._magnitudes.argsort()[-_MAX_EDGES:]

    def draw(self) -> None:
        """Orange is positive and blue negative. Larger magnitudes are thicker and drawn last."""
        starts, ends = self._starts.tolist(), self._ends.tolist()
        max_width = float(np.interp(self._kernel.size, (4, 200), (5, 2.6)))
        draw_list = imgui.get_window_draw_list()
        colours = [theme.pack_colour(theme.get_class_colour(i, 0)) for i in (0, 1)]
        alphas = (40 + 215 * self._magnitudes).astype(int).tolist()
        # A line of integer width takes two triangles, and any other six.
        widths = (1 + (max_width - 1) * self._magnitudes).round().tolist()
        signs = (self._kernel > 0).ravel().tolist()
        for index in self._visible.tolist():
            source, target = divmod(index, len(ends))
            colour = colours[signs[index]] | alphas[index] << 24
            draw_list.add_line(starts[source], ends[target], colour, widths[index])

    def highlight_edge(self, source: int, target: int) -> None:
        ends = self._starts[source].tolist(), self._ends[target].tolist()
        imgui.get_window_draw_list().add_line(*ends, theme.pack_colour(theme.FOREGROUND), 3)

    def find_nearest_edge(self, mouse: tuple[float, float]) -> tuple[int, int] | None:
        """Returns (source, target) of the nearest edge within `_PICK_RADIUS`, or None."""
        if not self._starts[0, 0] < mouse[0] < self._ends[0, 0]:
            return None
        sources, targets = np.divmod(self._visible, len(self._ends))
        directions = self._ends[targets] - self._starts[sources]
        offsets = mouse - self._starts[sources]
        cross_products = directions[:, 0] * offsets[:, 1] - directions[:, 1] * offsets[:, 0]
        distances = abs(cross_products) / np.hypot(*directions.T)
        best = distances.argmin()
        return (int(sources[best]), int(targets[best])) if distances[best] < _PICK_RADIUS else None


class WeightEditor:
    """A popup that edits one weight with a slider or a text field."""

    def __init__(self, playground: Playground) -> None:
        self._playground = playground
        self.weight: Weight | None = None

    def show_tooltip(self, weight: Weight) -> None:
        """Shows the hovered weight's value, and opens the editor on a click."""
        advice = "Click to change it" if weight.node.is_trained else "It is never trained"
        imgui.set_tooltip(f"{weight.name}: {self._get_value(weight):.4g}\n{advice}")
        if weight.node.is_trained and imgui.is_mouse_clicked(imgui.MouseButton.LEFT):
            self.weight = weight
            imgui.open_popup(_EDITOR_ID)

    def draw(self) -> None:
        with widgets.begin_popup(_EDITOR_ID) as is_open, self._playground.report_errors():
            if is_open and not self.weight:  # the popup belongs to a previous model
                imgui.close_current_popup()
            if not (is_open and self.weight):
                self.weight = None
                return
            value = self._get_value(self.weight)
            on_change = partial(self._set_value, self.weight)
            imgui.text(self.weight.name)
            imgui.set_next_item_width(200)
            widgets.draw_slider("##Drag weight", value, (-5, 5), on_change)
            imgui.set_next_item_width(200)
            widgets.draw_number_input("##Type weight", on_change)

    def _set_value(self, weight: Weight, value: float) -> None:
        self._playground.show_message("")
        self._playground.run.set_weight(weight.node, weight.unit, weight.input_index, value)

    def _get_value(self, weight: Weight) -> float:
        parameters = self._playground.run.get_parameter_block(weight.node)
        return float(parameters[weight.unit, weight.input_index])


def get_right_anchors(boxes: np.ndarray) -> np.ndarray:
    return np.column_stack([boxes[:, 2], (boxes[:, 1] + boxes[:, 3]) / 2])


def get_left_anchors(boxes: np.ndarray) -> np.ndarray:
    return np.column_stack([boxes[:, 0], (boxes[:, 1] + boxes[:, 3]) / 2])
