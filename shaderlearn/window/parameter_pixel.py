"""Draws a single neuron's complete state, which is one RGBA texel."""

import numpy as np
from slimgui import imgui

from . import theme, widgets
from .gui import Box

HEIGHT = 172
_SWATCH_SIZE = 92
_CHANNELS = {
    "R: w0": (0.85, 0.1, 0.1, 1.0),
    "G: w1": (0.0, 0.65, 0.2, 1.0),
    "B: bias": (0.1, 0.3, 0.9, 1.0),
    "A: cost": theme.GREY,
}
_NOTES = (
    "Clamped to 0..1, and on the right with its alpha.",
    "The cost is the last batch's loss before its step,",
    "and the train loss that of all rows after it.",
)


def draw_texel(texel: np.ndarray, box: Box) -> None:
    widgets.draw_text((box.left, box.top + 12), "The parameter pixel")
    draw_list, top, clamped = imgui.get_window_draw_list(), box.top + 28, texel.clip(0, 1).tolist()
    swatch = Box(box.left, top, _SWATCH_SIZE, _SWATCH_SIZE)
    imgui.set_cursor_screen_pos(swatch.top_left)
    flags = imgui.ColorEditFlags.ALPHA_PREVIEW_HALF | imgui.ColorEditFlags.NO_TOOLTIP
    imgui.color_button(
        "##pixel", tuple(clamped), flags | imgui.ColorEditFlags.NO_DRAG_DROP, swatch[2:]
    )

    left = swatch.bottom_right[0] + 12
    for index, (name, colour) in enumerate(_CHANNELS.items()):
        middle, value = top + (index + 0.5) * _SWATCH_SIZE / 4, float(texel[index])
        widgets.draw_text((left, middle), name, theme.MUTED)
        text = f"{value:.3f}" if abs(value) < 100 else f"{value:.3g}"
        widgets.draw_text((left + 118, middle), text, align=1)
        bar = Box(left + 128, middle - 5, box.bottom_right[0] - left - 128, 10)
        draw_list.add_rect_filled(bar.top_left, bar.bottom_right, theme.pack_colour(theme.CONTROL))
        filled = bar._replace(width=clamped[index] * bar.width)
        draw_list.add_rect_filled(filled.top_left, filled.bottom_right, theme.pack_colour(colour))
    for index, note in enumerate(_NOTES):
        widgets.draw_text(
            (box.left, swatch.bottom_right[1] + 14 + 16 * index),
            note,
            theme.MUTED,
            theme.FONT_SMALL,
        )
