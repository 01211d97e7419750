"""Draws the header metrics and the loss chart."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from slimgui import imgui, implot

from ..plots import Range, padded_range
from . import theme, widgets
from .gui import Box
from .playground import Playground
from .run import Measurement

_MIN_DECADES = 0.12  # any range of this many decades contains three ticks
_MANTISSAS: tuple[Any, ...] = (
    (1,),
    (1, 2, 5),
    (1, 1.5, 2, 3, 5, 7),
    np.arange(1, 10, 0.5),
    np.arange(1, 10, 0.1),
)


def draw_run_metrics(playground: Playground, box: Box) -> None:
    run = playground.run
    latest = run.measurements[-1]
    speed = "paused" if playground.is_paused else f"{playground.scheduler.steps_per_second:,.0f}"
    metrics = {"step": f"{run.steps:,}", "steps a second": speed}
    for name, value in list(latest._asdict().items())[1:]:
        if not math.isnan(value):
            suffix, format_value = _FORMATS[name.partition("_")[2]]
            metrics[name.replace("_", " ") + suffix] = format_value(value)
    draw_metrics(metrics, box)


def draw_metrics(metrics: dict[str, str], box: Box) -> None:
    for index, (name, text) in enumerate(metrics.items()):
        left = box.left + index * box.width / 6
        widgets.draw_text((left, box.top + 8), name, theme.MUTED, theme.FONT_SMALL)
        widgets.draw_text((left, box.top + 32), text, size=theme.FONT_LARGE)


def draw_run_losses(playground: Playground, box: Box) -> None:
    history = Measurement(*np.array(playground.run.measurements).T.copy())
    steps, train, test = map(np.asarray, (history.step, history.train_loss, history.test_loss))
    curves = [("test", test, theme.get_class_colour(5)), ("train", train, theme.FOREGROUND)]
    curves = [curve for curve in curves if np.isfinite(curve[1]).any()]
    draw_losses(steps, curves, playground.run.model.intake.loss.name, box)


def draw_losses(
    steps: np.ndarray, curves: list[tuple[str, np.ndarray, theme.Colour]], name: str, box: Box
) -> None:
    """The scale is logarithmic, unless a loss has been negative."""
    losses = np.ravel([curve for _, curve, _ in curves])
    losses = losses[np.isfinite(losses)] if np.isfinite(losses).any() else np.ones(1)
    is_log = losses.min() >= 0
    low, high = compute_log_range(losses) if is_log else padded_range(losses)
    widgets.draw_title(box.top_left, "Loss", widgets.sanitize_text(name.replace("_", " "), 26))
    box = box._replace(top=box.top + 24, height=box.height - 24)

    imgui.set_cursor_screen_pos(box.top_left)
    flags = implot.PlotFlags.CANVAS_ONLY | implot.PlotFlags.NO_INPUTS
    with widgets.use_font_size(theme.FONT_SMALL):
        if not implot.begin_plot("##loss", (box.width, box.height), flags):
            return
        implot.setup_axis(implot.Axis.Y1, "log scale" if is_log else "linear scale")
        implot.setup_axis_scale(
            implot.Axis.Y1, implot.Scale.LOG10 if is_log else implot.Scale.LINEAR
        )
        if is_log:
            ticks = compute_log_ticks(low, high)
            implot.setup_axis_ticks(
                implot.Axis.Y1, np.array(ticks), [f"{tick:g}" for tick in ticks]
            )
        end = steps[0] + max(10, 1.04 * (steps[-1] - steps[0]))
        implot.setup_axes_limits(steps[0], end, low, high, implot.Cond.ALWAYS)
        for name, curve, colour in curves:
            implot.plot_line(name, steps, curve.clip(low), implot.PlotSpec(colour, 2.0))
        implot.end_plot()
    right = box.bottom_right[0]
    for name, _, colour in curves:
        widgets.draw_text((right, box.top - 14), name, colour, align=1)
        right -= imgui.calc_text_size(name)[0] + 14


def compute_log_ticks(low: float, high: float) -> list[float]:
    """The ticks with the coarsest mantissas that put at least three between `low` and `high`."""
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    for mantissas in _MANTISSAS:
        ticks = [
            mantissa * 10.0**exponent
            for exponent in range(first, last + 1)
            for mantissa in mantissas
        ]
        if len(ticks := [tick for tick in ticks if low <= tick <= high]) >= 3:
            break
    return ticks[:: math.ceil(len(ticks) / 7)]


def compute_log_range(losses: np.ndarray) -> Range:
    """The axis range of the positive losses. A loss of zero is drawn on its lower edge."""
    exponents = np.log10(losses[losses > 0]) if losses.any() else np.zeros(1)
    low, high = padded_range(
        [exponents.max(), min(exponents.min(), exponents.max() - _MIN_DECADES)]
    )
    return 10**low, 10**high


def _format_loss(value: float) -> str:
    return f"{value:.4f}" if 0.001 <= abs(value) < 100 else f"{value:.2e}"


_FORMATS: dict[str, tuple[str, Callable[[float], str]]] = {
    "loss": ("", _format_loss),
    "accuracy": ("", "{:.1%}".format),
    "error": (" (RMS)", widgets.format_number),
}
