"""The main plot: the model's predictions under the data points, and its mouse input."""

import math

import numpy as np
from slimgui import imgui, implot

from ..counting import ceil_div
from . import legend, theme, widgets
from .atlases import NeuronAtlas
from .diagram import Diagram
from .gui import Box, Gui, Painter
from .playground import Playground
from .points import Points

_MAX_CLASSES = 64
_PICK_RADIUS = 12  # in points; also half the spacing of points added by a drag
_MOUSE_BUTTONS = imgui.ButtonFlags.MOUSE_BUTTON_LEFT | imgui.ButtonFlags.MOUSE_BUTTON_RIGHT


class Plot:
    """Bound to one model. A new model needs a new instance."""

    def __init__(self, gui: Gui, playground: Playground) -> None:
        self._gui, self._playground = gui, playground
        state, style = playground.run.model.state, playground.run.style
        self._output_count = min(style.output_count, _MAX_CLASSES)
        self._min_score = -1e9
        if style.output_count > _MAX_CLASSES:
            # An omitted class may be the prediction, except where an output exceeds its midpoint.
            is_probability = state.network.output_activation in ("sigmoid", "softmax")
            self._min_score = math.log(0.5) if is_probability else 0.0
        tile_count = ceil_div(self._output_count, 4) if style.type == "classes" else 1
        tiles = [(len(state.network.nodes), index) for index in range(tile_count)]
        if style.image_size:
            size = max(style.image_size)
            self._atlas = NeuronAtlas(gui, state, tiles, (min(size, 256), size), frame_count=8)
        else:  # in one frame, or class borders would tear between bands
            self._atlas = NeuronAtlas(gui, state, tiles, (64, 512), frame_count=1)
        self._points = Points(gui, playground)
        self._last_added: np.ndarray = np.zeros(2)
        self.box = Box(0, 0, 1, 1)

    def draw(self, bounds: Box, diagram: Diagram) -> None:
        """While a neuron of `diagram` is hovered, plots its output instead of the model's."""
        playground = self._playground
        style, plane, problem = playground.run.style, playground.slice, playground.run.problem
        if style.type == "values":
            self._atlas.tiles = [(self._atlas.tiles[0][0], playground.selected_output // 4)]
        if not diagram.hovered:
            self._atlas.render_tiles(plane, style.levels if style.type == "classes" else None)

        legend_height = legend.get_height(playground)
        width, height = bounds.width, min(bounds.height - legend_height, bounds.width)
        if style.image_size:
            shape = np.divide(style.image_size, max(style.image_size)).clip(0.25)
            width, height = (shape * (width - 50, height - 40) + (50, 40)).tolist()
            bounds = bounds._replace(
                top=bounds.top + (min(bounds.height - legend_height, bounds.width) - height) // 2
            )
        imgui.set_cursor_screen_pos(bounds.top_left)
        flags = implot.PlotFlags.CANVAS_ONLY | implot.PlotFlags.NO_INPUTS
        with widgets.use_font_size(theme.FONT_SMALL):
            if implot.begin_plot("##field", (width, height), flags):
                x_label, y_label = (
                    widgets.sanitize_text(problem.input_names[axis], 60) for axis in plane.axes
                )
                (left, bottom), (right, top) = plane.bounds.tolist()
                if plane.is_curve:
                    y_label = widgets.sanitize_text(problem.target_name, 60)
                    bottom, top = problem.unscale_targets(bottom), problem.unscale_targets(top)
                if plane.is_curve and diagram.hovered:  # see shaders/window/neuron.frag
                    y_label, bottom, top = "fraction of its amplitude", -1.25, 1.25
                grid = implot.AxisFlags.NONE if plane.is_curve else implot.AxisFlags.NO_GRID_LINES
                implot.setup_axes(x_label, y_label, grid, grid)
                implot.setup_axes_limits(left, right, bottom, top, implot.Cond.ALWAYS)
                self.box = Box(*implot.get_plot_pos(), *implot.get_plot_size())
                implot.end_plot()
        self._handle_mouse()
        painters: list[Painter] = [diagram.paint_hovered if diagram.hovered else self._paint_field]
        if not style.image_size:
            self._points.update_markers()
            if not (plane.is_curve and diagram.hovered):
                painters.insert(0 if plane.is_curve else 1, self._points.paint_markers)
            legend_box = self.box._replace(top=bounds.top + height + 6, height=legend_height)
            legend.draw_legend(playground, legend_box, *self._points.counts)
        for paint in painters:
            self._gui.add_underlay(self.box, paint)

    def _paint_field(self, *_: object) -> None:
        playground = self._playground
        style = playground.run.style
        pipeline = self._gui.get_pipeline(
            "quad", "field", plot_type=style.type, output_count=self._output_count
        )
        levels = tuple(playground.slice.bounds[:, 1]) if style.type == "curve" else style.levels
        output_mask = tuple(np.eye(4)[playground.selected_output % 4])
        pipeline.set(self._atlas.get_uniforms() | {"levels": levels, "output_mask": output_mask})
        pipeline.set({"palette": theme.CLASS_COLOURS, "strength": theme.TINT_STRENGTH})
        pipeline.set({"scale": self._gui.scale, "min_score": self._min_score})
        pipeline.draw(blend=style.type == "curve")

    def _handle_mouse(self) -> None:
        playground, box = self._playground, self.box
        imgui.set_cursor_screen_pos(box.top_left)
        imgui.invisible_button("##plot", (max(box.width, 1), max(box.height, 1)), _MOUSE_BUTTONS)
        if not imgui.is_item_hovered():
            return
        mouse, (low, high) = np.array(imgui.get_mouse_pos()), playground.slice.bounds
        fraction = (mouse - (box.left, box.bottom_right[1])) / (box.width, -box.height)
        position = low + (high - low) * fraction
        x = playground.slice.get_inputs_at(position[None])[0]
        left, right = imgui.MouseButton.LEFT, imgui.MouseButton.RIGHT
        with playground.report_errors():
            if playground.run.style.type == "image" or not imgui.is_item_active():
                imgui.set_tooltip(self._format_tooltip(x))
            elif imgui.is_mouse_down(right):
                if point := self._points.find_nearest_point(fraction, _PICK_RADIUS / box.width):
                    playground.remove_point(*point)
            elif (
                imgui.is_mouse_clicked(left)
                or np.hypot(*(mouse - self._last_added)) > 2 * _PICK_RADIUS
            ):
                self._last_added = mouse
                playground.add_point(x, self._create_targets(x, position[1]))

    def _create_targets(self, x: np.ndarray, height: float) -> np.ndarray:
        """The targets of a new point. Outputs that are not plotted get the model's prediction."""
        playground, run = self._playground, self._playground.run
        if run.problem.class_names:
            return run.style.encode_label(playground.selected_class, run.problem.train.y.shape[1])
        y = run.model.state.predict(x[None])[0].astype(float)
        is_curve = playground.slice.is_curve
        y[playground.selected_output] = height if is_curve else playground.selected_value
        return y

    def _format_tooltip(self, x: np.ndarray) -> str:
        run, plane = self._playground.run, self._playground.slice
        problem, y = run.problem, run.model.state.predict(x[None])
        lines = [f"{problem.input_names[i]} = {x[i]:.4g}" for i in dict.fromkeys(plane.axes)]
        if problem.class_names:
            best = int(run.style.get_classes(y)[0])
            probability = (y[0, best] if y.size > 1 else y[0, 0] if best else 1 - y[0, 0]).item()
            is_probability = run.model.state.network.output_activation in ("sigmoid", "softmax")
            lines.append(
                f"{problem.class_names[best]}: "
                + (f"{probability:.1%}" if is_probability else _format_values(y))
            )
        else:
            lines.append(f"{problem.target_name} = {_format_values(problem.unscale_targets(y))}")
        return "\n".join(widgets.sanitize_text(line, 80) for line in lines)


def _format_values(values: np.ndarray) -> str:
    return ", ".join(f"{value:.4g}" for value in values.flat[:8])
