"""Small charts as Pillow images: curves, points and decision fields."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

#: Okabe and Ito's palette, which stays distinct under colour blindness.
PALETTE = np.array(
    [
        (0, 114, 178),
        (230, 159, 0),
        (0, 158, 115),
        (204, 121, 167),
        (86, 180, 233),
        (213, 94, 0),
        (240, 228, 66),
        (90, 90, 90),
    ]
)

_SCALE = 2  # supersampling factor, for antialiasing
_TEXT_COLOUR, _GRID_COLOUR = (50, 50, 56), (228, 228, 232)
_LEFT, _TOP, _RIGHT, _BOTTOM = (_SCALE * margin for margin in (58, 36, 18, 46))
_MAX_VERTICES = 4000
_SIZE = 480, 440

Range = tuple[float, float]


def colour(index: int) -> tuple[int, ...]:
    return tuple(PALETTE[index % len(PALETTE)].tolist())


def padded_range(values: Any, padding: float = 0.08) -> Range:
    low, high = float(np.min(values)), float(np.max(values))
    margin = padding * (high - low) or 0.5 * max(abs(low), 1.0)
    return low - margin, high + margin


class Chart:
    """A pair of axes. With `log_y`, `y_range` is given as base-10 exponents."""

    def __init__(
        self,
        title: str,
        x_range: Range,
        y_range: Range,
        x_label: str = "",
        log_y: bool = False,
        size: tuple[int, int] = _SIZE,
    ) -> None:
        self._x_range, self._y_range, self._log_y = x_range, y_range, log_y
        self._image, _ = _create_titled_image(title, size)
        width, height = self._image.width - _LEFT - _RIGHT, self._image.height - _TOP - _BOTTOM
        self._area = Image.new("RGB", (width, height), "white")
        self._drawer, self._legend = ImageDraw.Draw(self._area), dict[str, int]()

        _draw_text(
            self._image, (_LEFT + width / 2, self._image.height - 12 * _SCALE), x_label, "mm"
        )
        for tick in _compute_ticks(x_range):
            x = _normalize(tick, x_range) * width
            self._drawer.line([(x, 0), (x, height)], _GRID_COLOUR, _SCALE)
            _draw_text(self._image, (_LEFT + x, _TOP + height + 12 * _SCALE), f"{tick:g}", "mm")
        for tick in _compute_log_ticks(y_range) if log_y else _compute_ticks(y_range):
            y = self._compute_pixels([0], [tick])[0, 1]
            self._drawer.line([(0, y), (width, y)], _GRID_COLOUR, _SCALE)
            _draw_text(self._image, (_LEFT - 6 * _SCALE, _TOP + y), f"{tick:g}", "rm")

    def field(self, predict: Callable[[np.ndarray], np.ndarray]) -> Chart:
        """Colours each pixel by the class probabilities that `predict` gives there."""
        width, height = (length // _SCALE for length in self._area.size)
        xs, ys = np.linspace(*self._x_range, width), np.linspace(*self._y_range, height)[::-1]
        probabilities = np.clip(predict(np.stack(np.meshgrid(xs, ys), -1).reshape(-1, 2)), 0, 1)
        if probabilities.shape[1] == 1:
            probabilities = np.hstack([1 - probabilities, probabilities])
        class_count = probabilities.shape[1]
        certainty = np.clip((class_count * probabilities.max(axis=1) - 1) / (class_count - 1), 0, 1)
        colours = PALETTE[probabilities.argmax(axis=1) % len(PALETTE)]
        pixels = 255 - 0.5 * certainty[:, None] * (255 - colours)
        image = Image.fromarray(pixels.reshape(height, width, 3).astype(np.uint8))
        self._area.paste(image.resize(self._area.size, Image.Resampling.BILINEAR))
        return self

    def points(self, xs: Any, ys: Any, classes: Iterable[Any], radius: float = 4) -> Chart:
        r = radius * _SCALE
        for (x, y), label in zip(self._compute_pixels(xs, ys), classes, strict=True):
            self._drawer.ellipse((x - r, y - r, x + r, y + r), colour(int(label)), "white", _SCALE)
        return self

    def curve(self, xs: Any, ys: Any, name: str) -> Chart:
        fill = colour(self._legend.setdefault(name, len(self._legend)))
        vertices = self._compute_pixels(xs, ys)
        if len(vertices) == 1:
            return self.points(xs, ys, [self._legend[name]])
        if len(vertices) > _MAX_VERTICES:  # keeps each bucket's extremes, so that spikes show
            ends = np.linspace(0, len(vertices), _MAX_VERTICES // 2, endpoint=False).astype(int)
            extremes = [ufunc.reduceat(vertices, ends) for ufunc in (np.minimum, np.maximum)]
            vertices = np.stack(extremes, axis=1)
        self._drawer.line(vertices.ravel().tolist(), fill, 2 * _SCALE, joint="curve")
        return self

    def picture(self) -> Image.Image:
        self._drawer.rectangle(
            (0, 0, self._area.width - 1, self._area.height - 1), None, _TEXT_COLOUR, 1
        )
        self._image.paste(self._area, (_LEFT, _TOP))
        for name, index in self._legend.items() if len(self._legend) > 1 else ():
            corner = self._image.width - _RIGHT - 8 * _SCALE, _TOP + (14 + 16 * index) * _SCALE
            _draw_text(self._image, corner, name, "rm", text_colour=colour(index))
        return self._image.reduce(_SCALE)

    def _compute_pixels(self, xs: Any, ys: Any) -> np.ndarray:
        xs, ys = np.ravel(xs).astype(float), np.ravel(ys).astype(float)
        ys = np.log10(ys) if self._log_y else ys
        fractions = np.column_stack(
            [_normalize(xs, self._x_range), 1 - _normalize(ys, self._y_range)]
        )
        return fractions * self._area.size


def loss_chart(curves: Mapping[str, Sequence[float]], x_label: str = "epoch") -> Image.Image:
    """Omits empty curves. The scale is logarithmic if the losses span a factor of 20."""
    arrays = {name: np.array(losses) for name, losses in curves.items() if len(losses)}
    if not arrays:
        raise ValueError("there is no loss to plot yet")
    all_losses = np.concatenate(list(arrays.values()))
    all_losses = all_losses[np.isfinite(all_losses)]
    log_y = bool(0 < 20 * all_losses.min() < all_losses.max())
    y_range = padded_range(np.log10(all_losses) if log_y else all_losses)
    chart = Chart("Loss", (0, 1.02 * max(map(len, arrays.values()))), y_range, x_label, log_y)
    for name, losses in arrays.items():
        finite = np.flatnonzero(np.isfinite(losses))
        chart.curve(finite + 1, losses[finite], name)
    return chart.picture()


def decision_chart(
    predict: Callable[[np.ndarray], np.ndarray], X: Any, classes: Any, title: str
) -> Image.Image:
    """A two-input classifier's decision regions, with the data points over them."""
    xs, ys = np.asarray(X).T
    chart = Chart(title, padded_range(xs, 0.15), padded_range(ys, 0.15)).field(predict)
    return chart.points(xs, ys, np.ravel(classes), radius=7 if len(xs) < 30 else 4).picture()


def agreement_chart(title: str, truth: Any, predicted: Any, x_label: str) -> Image.Image:
    """Predictions against true values, with the identity line."""
    axis_range = padded_range([truth, predicted])
    chart = Chart(title, axis_range, axis_range, f"{x_label} (across) and prediction (up)")
    chart.curve(axis_range, axis_range, "exact")
    chart.points(truth, predicted, [1] * len(truth), radius=3)
    return chart.picture()


def bar_chart(title: str, values: Mapping[str, float]) -> Image.Image:
    """A labelled bar for each value, from top to bottom. Negative values have zero length."""
    image, drawer = _create_titled_image(title)
    left, bar_width = 150 * _SCALE, 260 * _SCALE
    max_value, pitch = max(*values.values(), 1e-9), min(40, 384 // len(values)) * _SCALE
    for index, (name, value) in enumerate(values.items()):
        y, end = _TOP + (index + 0.7) * pitch, left + bar_width * max(value, 0) / max_value
        drawer.rectangle((left, y - 0.3 * pitch, end, y + 0.3 * pitch), colour(0))
        _draw_text(image, (left - 8 * _SCALE, y), name, "rm", max_width=left - 16 * _SCALE)
        _draw_text(image, (end + 6 * _SCALE, y), f"{round(value, 3) + 0.0:.3f}", "lm")
    return image.reduce(_SCALE)


def confusion_chart(
    title: str, names: Sequence[str], counts: np.ndarray, totals: np.ndarray
) -> Image.Image:
    """A row for each true class, shaded by the fraction of its total in each predicted class."""
    image, drawer = _create_titled_image(title)
    left, top, cell_size = 100 * _SCALE, _TOP + 22 * _SCALE, 324 * _SCALE / len(names)
    right, bottom = left + cell_size * len(names), top + cell_size * len(names)
    fractions, font_size = counts / np.maximum(totals, 1)[:, None], 12 if len(names) < 8 else 9
    for (row, column), fraction in np.ndenumerate(fractions):
        x, y = left + column * cell_size, top + row * cell_size
        fill = 255 - fraction**0.5 * (255 - PALETTE[0 if row == column else 5])
        drawer.rectangle(
            (x, y, x + cell_size, y + cell_size),
            tuple(fill.astype(int).tolist()),
            _GRID_COLOUR,
            _SCALE,
        )
        text_colour = "white" if fraction > 0.5 else _TEXT_COLOUR
        _draw_text(
            image,
            (x + cell_size / 2, y + cell_size / 2),
            str(counts[row, column]),
            "mm",
            font_size,
            text_colour,
        )
    # Classes are numbered if their names do not fit in a cell.
    are_numbered = max(map(len, names)) * 0.6 * font_size * _SCALE > cell_size
    for index, name in enumerate(names):
        name, head = (f"{index + 1}: {name}", str(index + 1)) if are_numbered else (name, name)
        x, y = left + (index + 0.5) * cell_size, top + (index + 0.5) * cell_size
        _draw_text(image, (left - 6 * _SCALE, y), name, "rm", max_width=left - 12 * _SCALE)
        _draw_text(image, (x, bottom + 12 * _SCALE), head, "mm", font_size, max_width=cell_size)
        recall = f"{fractions[index, index]:.0%}" if totals[index] else "-"
        _draw_text(image, (right + 8 * _SCALE, y), recall, "lm")
    _draw_text(image, (left - 6 * _SCALE, top - 10 * _SCALE), "true", "rm")
    _draw_text(image, (right + 8 * _SCALE, top - 10 * _SCALE), "recall", "lm")
    _draw_text(image, ((left + right) / 2, bottom + 36 * _SCALE), "predicted", "mm")
    return image.reduce(_SCALE)


def side_by_side(*images: Image.Image) -> Image.Image:
    size = sum(image.width for image in images), max(image.height for image in images)
    joined, left = Image.new("RGB", size, "white"), 0
    for image in images:
        joined.paste(image, (left, 0))
        left += image.width
    return joined


def _create_titled_image(
    title: str, size: tuple[int, int] = _SIZE
) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGB", (_SCALE * size[0], _SCALE * size[1]), "white")
    _draw_text(image, (_LEFT, _TOP / 2), title, "lm", size=15, max_width=image.width - _LEFT)
    return image, ImageDraw.Draw(image)


def _draw_text(
    image: Image.Image,
    position: tuple[float, float],
    text: str,
    anchor: str,
    size: int = 12,
    text_colour: Any = _TEXT_COLOUR,
    max_width: float = math.inf,
) -> None:
    """Text wider than `max_width` is elided in the middle."""
    font, full_text = ImageFont.load_default(size * _SCALE), text
    for kept_length in range(min(40, len(full_text) // 2), 0, -1):
        if font.getlength(text) > max_width:
            text = f"{full_text[:kept_length]}..{full_text[-kept_length:]}"
    ImageDraw.Draw(image).text(position, text, text_colour, font, anchor)


def _normalize(value: Any, axis_range: Range) -> Any:
    return (value - axis_range[0]) / (axis_range[1] - axis_range[0])


def _compute_ticks(axis_range: Range) -> list[float]:
    low, high = axis_range
    unit = 10 ** math.floor(math.log10((high - low) / 6))
    step = next(unit * k for k in (1, 2, 5, 10) if (high - low) / (unit * k) <= 6)
    return [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _compute_log_ticks(axis_range: Range) -> list[float]:
    low, high = axis_range
    powers = range(math.floor(low), math.ceil(high), math.ceil((high - low) / 7))
    ticks = [k * 10.0**power for power in powers for k in ((1, 2, 5) if high - low < 3 else (1,))]
    return [tick for tick in ticks if low <= math.log10(tick) <= high]
