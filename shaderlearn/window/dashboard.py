"""Draws the complete frame, for the window, a notebook cell or a recording."""

import io

from PIL import Image
from slimgui import imgui

from .. import gpu
from ..gpu.canvas import ImageSurface, Surface
from . import metrics, theme, widgets
from .diagram import Diagram
from .gui import Box, Gui
from .panel import Panel
from .playground import Playground
from .plot import Plot

_PANEL_WIDTH, _MARGIN, _HEADER, _FOOTER = 252, 20, 72, 40
_KEY_ACTIONS = {"R": "reset", "N": "new weights", "Space": "pause", "S": "one step", "Esc": "close"}
_MOUSE_ACTIONS = {
    "Click": "add a point",
    "Right click": "remove one",
    "Drop a CSV": "your own data",
}


class Dashboard:
    def __init__(
        self,
        device: gpu.Device,
        playground: Playground,
        is_offline: bool,
        has_controls: bool = True,
    ) -> None:
        self.gui, self._playground = Gui(device, is_offline), playground
        self._panel = Panel(playground, self._request_screenshot)
        self._has_controls = has_controls
        self._model: object = None
        self._is_screenshot_requested = False

    def close(self) -> None:
        self.gui.close()
        vars(self).clear()  # breaks the panel's reference cycle, which keeps textures alive

    def draw(self, surface: Surface, elapsed: float) -> None:
        bounds = self.gui.begin_frame(surface.size, elapsed)
        # The panel is drawn first, so that the rest of the frame reflects its changes.
        panel = bounds._replace(width=_PANEL_WIDTH * self._has_controls)
        if self._has_controls:
            self.gui.add_underlay(panel, lambda surface, area: surface.clear(theme.PANEL, area))
            with widgets.begin_region("panel", panel, imgui.WindowFlags.NONE):
                self._panel.draw()
        if self._model is not self._playground.run.model:
            self._model = self._playground.run.model
            self.plot = Plot(self.gui, self._playground)
            self.diagram = Diagram(self.gui, self._playground)
        content_box = bounds._replace(left=panel.width, width=bounds.width - panel.width)
        no_scroll = imgui.WindowFlags.NO_SCROLLBAR | imgui.WindowFlags.NO_SCROLL_WITH_MOUSE
        with widgets.begin_region("content", content_box, no_scroll):
            self._draw_content(content_box)
        self.gui.end_frame()
        self.gui.paint_frame(surface)
        if self._is_screenshot_requested:
            self._is_screenshot_requested = False
            copy = ImageSurface(surface.device, surface.size)
            self.gui.paint_frame(copy)
            content = io.BytesIO()
            Image.fromarray(copy.read_rgb()).save(content, "PNG")
            self._playground.save_files(".png", lambda stem: {f"{stem}.png": content.getvalue()})
        surface.device.free_garbage()

    def _request_screenshot(self) -> None:
        self._is_screenshot_requested = True

    def _draw_content(self, content_box: Box) -> None:
        playground = self._playground
        left, width = content_box.left + _MARGIN, content_box.width - 2 * _MARGIN
        height = content_box.height - _HEADER - (_FOOTER if self._has_controls else 8)
        plot_size = min(height - 22, 0.6 * width)
        metrics.draw_run_metrics(playground, Box(left, 14, width, _HEADER))
        column = Box(left + plot_size + _MARGIN, _HEADER, width - plot_size - _MARGIN, height)
        split = column.top + 0.33 * height
        metrics.draw_run_losses(playground, column._replace(height=split - column.top))
        size = playground.run.model.state.network.size
        widgets.draw_title((column.left, split + 6), "Network", f"{size:,} parameters")
        self.diagram.draw(
            column._replace(top=split + 30, height=column.bottom_right[1] - split - 30)
        )
        self.plot.draw(Box(left - 6, _HEADER, plot_size + 6, height), self.diagram)

        if self._has_controls:
            keys = (
                _KEY_ACTIONS if playground.run.style.image_size else _KEY_ACTIONS | _MOUSE_ACTIONS
            )
            widgets.draw_key_bindings(keys, Box(left, content_box.height - _FOOTER, width, _FOOTER))
        if neuron := self.diagram.hovered:
            self._draw_message(f"The output of {neuron.name}", theme.FOREGROUND)
        elif playground.message:
            self._draw_message(
                playground.message, theme.WARNING if playground.is_warning else theme.FOREGROUND
            )

    def _draw_message(self, message: str, colour: theme.Colour) -> None:
        plot = self.plot.box
        text, wrap = widgets.sanitize_text(message), max(plot.width, 400) - 44
        width, height = imgui.calc_text_size(text, wrap_width=wrap)
        box = Box(plot.left + 10, plot.top + 10, width + 24, height + 16)
        draw_list, text_colour = imgui.get_window_draw_list(), theme.pack_colour(theme.BACKGROUND)
        draw_list.add_rect_filled(box.top_left, box.bottom_right, theme.pack_colour(colour), 6)
        draw_list.add_text(
            imgui.get_font(),
            theme.FONT_NORMAL,
            (box.left + 12, box.top + 8),
            text_colour,
            text,
            wrap,
        )
