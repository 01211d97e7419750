"""The window's colours and fonts."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ImageFont
from slimgui import imgui, implot

from ..plots import PALETTE

Colour = tuple[float, float, float, float]


def _unpack_rgb(code: int) -> Colour:
    return (code >> 16) / 255, (code >> 8 & 255) / 255, (code & 255) / 255, 1.0


BACKGROUND, PANEL, CONTROL, HOVER, BORDER = map(
    _unpack_rgb, (0xFFFFFF, 0xF3F4F7, 0xE3E6EC, 0xD3D8E1, 0xBCC2CC)
)
FOREGROUND, MUTED, GREY, WARNING = map(_unpack_rgb, (0x292B36, 0x666C7A, 0x8D94A2, 0xB34700))
TRANSPARENT = 0.0, 0.0, 0.0, 0.0
CLASS_COLOURS = PALETTE / 255
#: The colour saturation at the ends of a diverging scale.
TINT_STRENGTH = 0.8
FONT_SMALL, FONT_NORMAL, FONT_LARGE = 14, 16, 26

# Pillow's font covers little beyond ASCII. The first available of these is merged into it.
_FALLBACK_FONTS = "DejaVuSans.ttf", "Arial Unicode.ttf", "segoeui.ttf"


def get_class_colour(index: int, alpha: float = 1.0) -> Colour:
    red, green, blue = CLASS_COLOURS[index % len(CLASS_COLOURS)].tolist()
    return red, green, blue, alpha


def compute_diverging_colours(values: np.ndarray, levels: tuple[float, float]) -> np.ndarray:
    """Returns the colours that shaders/window/field.frag gives to `values`."""
    positions = np.interp(values, levels, (-1, 1))[:, None]
    colours = CLASS_COLOURS[(positions[:, 0] > 0).astype(int)]
    return 1 - TINT_STRENGTH * np.sqrt(abs(positions)) * (1 - colours)


def pack_colour(colour: Colour) -> int:
    return imgui.color_convert_float4_to_u32(colour)


def apply_theme() -> None:
    _load_fonts()
    imgui.style_colors_light()
    style = imgui.get_style()
    style.window_border_size = 0
    style.frame_rounding = style.grab_rounding = style.popup_rounding = 4
    style.window_padding, style.frame_padding, style.item_spacing = (12, 10), (7, 3), (6, 4)
    for colour, names in {
        FOREGROUND: "TEXT",
        MUTED: "TEXT_DISABLED",
        PANEL: "WINDOW_BG SCROLLBAR_BG",
        BACKGROUND: "POPUP_BG",
        CONTROL: "FRAME_BG BUTTON HEADER",
        HOVER: "FRAME_BG_HOVERED BUTTON_HOVERED HEADER_HOVERED",
        BORDER: "FRAME_BG_ACTIVE BUTTON_ACTIVE HEADER_ACTIVE BORDER",
        get_class_colour(4, 0.6): "SLIDER_GRAB SLIDER_GRAB_ACTIVE",
    }.items():
        for name in names.split():
            style.colors[imgui.Col[name]] = colour

    plot_style = implot.get_style()
    plot_style.plot_padding = (0, 0)
    plot_style.plot_min_size = (50, 50)
    plot_style.minor_alpha = 0.0
    plot_style.minor_tick_len = 0, 0
    plot_style.major_tick_len = 5, 5
    for colour, names in {
        TRANSPARENT: "FRAME_BG PLOT_BG LEGEND_BORDER",
        BORDER: "PLOT_BORDER AXIS_TICK",
        MUTED: "AXIS_TEXT",
        (*FOREGROUND[:3], 0.1): "AXIS_GRID",
    }.items():
        for name in names.split():
            plot_style.colors[implot.Col[name]] = colour


def _load_fonts() -> None:
    fonts = imgui.get_io().fonts
    default_font: Any = ImageFont.load_default(FONT_NORMAL)
    fonts.add_font_from_memory_ttf(default_font.font_bytes, FONT_NORMAL)
    merged = imgui.FontConfig()
    merged.merge_mode = True
    for name in _FALLBACK_FONTS:
        with suppress(OSError):
            path: Any = ImageFont.truetype(name).path
            fonts.add_font_from_memory_ttf(Path(path).read_bytes(), FONT_NORMAL, merged)
            return
