"""The legend below the plot. Its colours also select the class or value that a click adds."""

from itertools import pairwise

import numpy as np
from slimgui import imgui

from . import theme, widgets
from .gui import Box
from .playground import Playground

_MAX_CLASSES = 6
_GRADIENT_STOP_COUNT = 32


def get_height(playground: Playground) -> int:
    return (
        30 + 14 * (playground.run.style.type == "values") + 38 * bool(playground.slice.fixed_inputs)
    )


def draw_legend(playground: Playground, box: Box, near_count: int, point_count: int) -> None:
    """`near_count` of the `point_count` drawn points lie near the slice."""
    right = _draw_markers(box) if playground.run.problem.test else box.bottom_right[0]
    row = box._replace(width=right - box.left)
    if playground.run.style.type == "values":
        _draw_colour_bar(playground, row)
    else:
        _draw_classes(playground, row)
    if playground.slice.fixed_inputs:
        lines = (
            f"{near_count} of {point_count} points lie near this slice. "
            "The others are small and faint.",
            f"It holds {playground.slice.describe_fixed_inputs()}",
        )
        for offset, line in zip((29, 11), lines, strict=True):
            text = widgets.sanitize_text(line, int(box.width / 5.6))
            position = box.left, box.bottom_right[1] - offset
            widgets.draw_text(position, text, theme.MUTED, theme.FONT_SMALL)


def _draw_markers(box: Box) -> float:
    """Returns the left edge of the markers."""
    draw_list, right, middle = imgui.get_window_draw_list(), box.bottom_right[0], box.top + 12
    for name, corner_count, outline in ("test", 4, theme.FOREGROUND), ("train", 16, theme.BORDER):
        widgets.draw_text((right, middle), name, theme.MUTED, theme.FONT_SMALL, align=1)
        right -= imgui.calc_text_size(name)[0] + 20
        draw_list.add_ngon_filled(
            (right + 14, middle), 5, theme.pack_colour(theme.BORDER), corner_count
        )
        draw_list.add_ngon((right + 14, middle), 5, theme.pack_colour(outline), corner_count)
    return right


def _draw_classes(playground: Playground, box: Box) -> None:
    draw_list, left, middle = imgui.get_window_draw_list(), box.left, box.top + 12
    names = playground.run.problem.class_names[:_MAX_CLASSES]
    for index, name in enumerate(names):
        text = widgets.sanitize_text(name, max(4, int(box.width / len(names) - 36) // 7))
        width = imgui.calc_text_size(text)[0] + 32
        imgui.set_cursor_screen_pos((left, box.top))
        if imgui.invisible_button(f"##class{index}", (width, 24)):
            playground.selected_class = index
        if index == playground.selected_class or imgui.is_item_hovered():
            corner = left + width, box.top + 24
            draw_list.add_rect_filled((left, box.top), corner, theme.pack_colour(theme.CONTROL), 12)
        draw_list.add_circle_filled(
            (left + 13, middle), 6, theme.pack_colour(theme.get_class_colour(index))
        )
        widgets.draw_text((left + 24, middle), text)
        left += width + 2


def _draw_colour_bar(playground: Playground, box: Box) -> None:
    """Spans the target range, with a marker at the value that a click adds."""
    style = playground.run.style
    problem = playground.run.problem
    draw_list = imgui.get_window_draw_list()
    target_name = widgets.sanitize_text(problem.target_name, 18)
    left = widgets.draw_text((box.left, box.top + 12), target_name) + 12
    bar = Box(left, box.top + 6, max(box.bottom_right[0] - 16 - left, 1), 14)
    low, high = (
        style.target_range if style.target_range[0] < style.target_range[1] else style.levels
    )

    def get_position(value: float) -> float:
        return float(np.interp(value, (low, high), (bar.left, bar.bottom_right[0])))

    middle = float(np.mean(style.levels))
    values = np.union1d(np.linspace(low, high, _GRADIENT_STOP_COUNT), np.clip(middle, low, high))
    colours = [
        theme.pack_colour((r, g, b, 1))
        for r, g, b in theme.compute_diverging_colours(values, style.levels).tolist()
    ]
    for (start, start_colour), (end, end_colour) in pairwise(
        zip(map(get_position, values), colours, strict=True)
    ):
        draw_list.add_rect_filled_multi_color(
            (start, bar.top),
            (end, bar.bottom_right[1]),
            start_colour,
            end_colour,
            end_colour,
            start_colour,
        )
    draw_list.add_rect(bar.top_left, bar.bottom_right, theme.pack_colour(theme.BORDER))
    ticks = {low: 0.0, high: 1.0}
    if bar.left + 70 < get_position(middle) < bar.bottom_right[0] - 70:
        ticks[middle] = 0.5
    for value, align in ticks.items():
        position = (get_position(value), bar.bottom_right[1] + 11)
        text = widgets.format_number(
            problem.unscale_targets(value), problem.target_scaling[1] * (high - low)
        )
        widgets.draw_text(position, text, theme.MUTED, theme.FONT_SMALL, align)

    imgui.set_cursor_screen_pos(bar.top_left)
    imgui.invisible_button("##colour bar", (bar.width, bar.height))
    if imgui.is_item_hovered() or imgui.is_item_active():
        value = float(
            np.interp(imgui.get_mouse_pos()[0], (bar.left, bar.bottom_right[0]), (low, high))
        )
        label = widgets.format_number(
            problem.unscale_targets(value), problem.target_scaling[1] * (high - low)
        )
        imgui.set_tooltip(f"Click to add points of {label}")
        if imgui.is_item_active():
            playground.selected_value = value
    x, marker_colour = get_position(playground.selected_value), theme.pack_colour(theme.FOREGROUND)
    draw_list.add_triangle_filled(
        (x - 5, bar.top - 6), (x + 5, bar.top - 6), (x, bar.top + 2), marker_colour
    )
