"""Text and control helpers over Dear ImGui."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from slimgui import imgui

from . import theme
from .gui import Box

_LABEL_WIDTH = 104
_FIXED_WINDOW_FLAGS = (
    imgui.WindowFlags.NO_TITLE_BAR
    | imgui.WindowFlags.NO_RESIZE
    | imgui.WindowFlags.NO_MOVE
    | imgui.WindowFlags.NO_BACKGROUND
    | imgui.WindowFlags.NO_BRING_TO_FRONT_ON_FOCUS
)


def sanitize_text(text: str, max_length: int = 400) -> str:
    """Truncates `text` to `max_length`, and escapes "##", after which ImGui hides a label."""
    text = " ".join(text.replace("\0", " ").split()).encode(errors="replace").decode()
    text = text.replace("##", "# #").replace("##", "# #")
    return text if len(text) <= max_length else text[: max_length - 1] + "\N{HORIZONTAL ELLIPSIS}"


def format_number(value: float, extent: float = math.inf) -> str:
    """Four significant digits, or enough to resolve values on a scale of length `extent`."""
    digits = 3 + math.ceil(math.log10(max(abs(value) / extent, 10)))
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:,.{digits}g}"


@contextmanager
def begin_popup(name: str) -> Iterator[bool]:
    """Yields whether the popup is open."""
    if is_open := imgui.begin_popup(name):
        _close_on_escape()
    try:
        yield is_open
    finally:
        if is_open:
            imgui.end_popup()


def _close_on_escape() -> None:
    if imgui.is_key_pressed(imgui.Key.KEY_ESCAPE):
        imgui.close_current_popup()


@contextmanager
def begin_region(name: str, box: Box, flags: imgui.WindowFlags) -> Iterator[None]:
    imgui.set_next_window_pos(box.top_left)
    imgui.set_next_window_size((box.width, box.height))
    imgui.begin(name, flags=_FIXED_WINDOW_FLAGS | flags)
    try:
        yield
    finally:
        imgui.end()


@contextmanager
def use_font_size(size: float) -> Iterator[None]:
    imgui.push_font(None, size)
    try:
        yield
    finally:
        imgui.pop_font()


@contextmanager
def highlight_buttons(is_on: bool) -> Iterator[None]:
    """If `is_on`, buttons in the block are drawn highlighted."""
    colour_slots = (imgui.Col.BUTTON, imgui.Col.BUTTON_HOVERED) if is_on else ()
    for slot in colour_slots:
        imgui.push_style_color(slot, theme.get_class_colour(4))
    try:
        yield
    finally:
        imgui.pop_style_color(len(colour_slots))


def draw_text(
    position: tuple[float, float],
    text: str,
    colour: theme.Colour = theme.FOREGROUND,
    size: float = theme.FONT_NORMAL,
    align: float = 0.0,
) -> float:
    """Draws vertically centred text, and returns its right edge. `align` is 0 (left) to 1."""
    with use_font_size(size):
        width, height = imgui.calc_text_size(text)
        left = round(position[0] - align * width)
        corner = left, round(position[1] - height / 2)
        imgui.get_window_draw_list().add_text(corner, theme.pack_colour(colour), text)
    return left + width


def draw_title(position: tuple[float, float], text: str, note: str) -> None:
    end = draw_text((position[0], position[1] + 10), text)
    draw_text((end + 8, position[1] + 11), note, theme.MUTED, theme.FONT_SMALL)


def draw_key_bindings(keys: dict[str, str], box: Box) -> None:
    """Draws as many key bindings as fit in `box`."""
    draw_list, left, middle = imgui.get_window_draw_list(), box.left, box.top + box.height / 2
    for key, action in keys.items():
        with use_font_size(theme.FONT_SMALL):
            right = left + imgui.calc_text_size(key)[0] + 14
            if right + imgui.calc_text_size(action)[0] > box.bottom_right[0]:
                return
        draw_list.add_rect_filled(
            (left, middle - 11), (right, middle + 11), theme.pack_colour(theme.CONTROL), 4
        )
        draw_text((left + 7, middle), key, size=theme.FONT_SMALL)
        left = draw_text((right + 6, middle), action, theme.MUTED, theme.FONT_SMALL) + 14


def draw_heading(text: str) -> None:
    imgui.dummy((0, 3))
    with use_font_size(theme.FONT_SMALL):
        imgui.text_disabled(text.upper())


def draw_label(text: str) -> str:
    """Draws a control's label, and returns its ImGui identifier."""
    imgui.align_text_to_frame_padding()
    imgui.text(text)
    imgui.same_line(_LABEL_WIDTH)
    imgui.set_next_item_width(-1)
    return f"##{text}"


def draw_combo[T](
    identifier: str,
    current: T,
    options: Sequence[T],
    on_change: Callable[[T], object],
    format_option: Callable[[T], str] = str,
    flags: imgui.ComboFlags = imgui.ComboFlags.NONE,
) -> None:
    """A drop-down list that calls `on_change` when a different option is selected."""
    chosen = current
    preview = sanitize_text(format_option(current))
    if imgui.begin_combo(identifier, preview, imgui.ComboFlags.HEIGHT_LARGE | flags):
        _close_on_escape()
        for index, option in enumerate(options):
            label = f"{sanitize_text(format_option(option), 60)} ##{index}"
            if imgui.selectable(label, option == current)[0]:
                chosen = option
        imgui.end_combo()
    if chosen != current:
        on_change(chosen)


def draw_number_input(identifier: str, on_change: Callable[[float], object]) -> None:
    """A text field in a popup, focused when it appears. Enter closes the popup."""
    if imgui.is_window_appearing():
        imgui.set_keyboard_focus_here()
    hint, flags = "Type a number, then Enter", imgui.InputTextFlags.ENTER_RETURNS_TRUE
    is_entered, text = imgui.input_text_with_hint(identifier, hint, "", flags)
    if is_entered:
        imgui.close_current_popup()
    if is_entered and text:
        try:
            value = float(text)
        except ValueError:
            raise ValueError(
                f"{text!r} is not a number such as -1.5. Nothing was changed."
            ) from None
        on_change(value)


def draw_slider(
    identifier: str, value: float, bounds: tuple[float, float], on_change: Callable[[float], object]
) -> None:
    _draw_raw_slider(
        identifier, value, bounds, format_number(value, bounds[1] - bounds[0]), on_change
    )


def draw_log_slider(
    identifier: str,
    value: float,
    exponents: tuple[int, int],
    on_change: Callable[[float], object],
    can_be_off: bool = False,
) -> None:
    """A slider between two powers of ten. With `can_be_off`, its left end is 0."""

    def set_exponent(exponent: float) -> None:
        new_value = 0.0 if can_be_off and exponent <= exponents[0] else float(f"{10**exponent:.2g}")
        if new_value != value:
            on_change(new_value)

    exponent = math.log10(value) if value else exponents[0]
    _draw_raw_slider(
        identifier, exponent, exponents, f"{value:.3g}" if value else "off", set_exponent
    )


def _draw_raw_slider(
    identifier: str,
    value: float,
    bounds: tuple[float, float],
    text: str,
    on_change: Callable[[float], object],
) -> None:
    flags = imgui.SliderFlags.NO_INPUT | imgui.SliderFlags.NO_ROUND_TO_FORMAT
    is_moved, new_value = imgui.slider_float(identifier, value, *bounds, text, flags)
    if is_moved:
        on_change(new_value)
