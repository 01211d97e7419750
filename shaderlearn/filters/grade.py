"""Fits a colour transform to one image before and after grading.

Curves and matrices are fitted first, because they extrapolate to colours that the image lacks.
The residual is fitted by radial basis functions (RBFs) centred on the image's colours.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from .. import checks
from ..counting import ceil_div, round_up
from ..fields.field import compute_psnr
from ..fields.observers import ImageObserver, StartCallback, open_image_observer
from ..formulas.activations import Activation
from ..formulas.optimizers import Adam
from ..formulas.schedules import CosineDecay
from ..io import images
from ..layers import Apply, Dense, Layer, PReLU, Residual
from ..layers.network import Arrays
from ..model import Sequential
from . import stills
from .curves import KNOTS, Curves, build_hinge_layers
from .filter import Filter
from .inference import filter_colour
from .stills import Still

#: The number of RBFs.
SIZES = {"tiny": 16, "small": 32, "medium": 64, "large": 192}

_STEPS, _BATCH_SIZE, _ROW_COUNT = 3072, 64, 32_768
_MIN_PIXELS, _MAX_PIXELS = 16, 1_000_000
_MIN_RBF_WIDTH = 0.05
_GAMMA_STEPS = 4096
_MIN_GAMMA, _MIN_GAMMA_RANGE = 0.2, 0.1
_MAX_ERROR_RATIO = 0.95  # of a model of gammas to a simpler one, for it to be selected
_MAX_GRADIENT = 64  # of the gamma near black. Steeper hinges would lose precision in float32.
_PREVIEW_SIZE = 512
_COLOURS = ["red", "green", "blue"]


class _Stack(NamedTuple):
    layers: list[Layer]
    weights: Arrays

    def append_stack(self, other: _Stack) -> _Stack:
        return _Stack(self.layers + other.layers, self.weights + other.weights)

    def build_model(self, seed: int = 0) -> Sequential:
        model = Sequential(self.layers, "mse", seed=seed)
        model.set_weights(self.weights)
        return model


class _Gammas(NamedTuple):
    """The exponents that `_fit_gammas` found, clipped to at most 1, and its mean absolute error."""

    black: np.ndarray
    white: np.ndarray
    output: float
    has_lift: bool
    error: float


class _Training(NamedTuple):
    steps: int
    seed: int
    verbose: bool | None
    observe: ImageObserver
    on_start: StartCallback | None
    preview_input: np.ndarray

    def train_stage(
        self,
        stage: int,
        start: _Stack,
        x: np.ndarray,
        y: np.ndarray,
        rate: float,
        build_grade: Callable[[Arrays], _Stack],
    ) -> _Stack:
        """Trains one stage. The L1 loss ignores outliers, such as a watermark.

        `build_grade` converts this stage's weights to the complete grade so far.
        """

        def notify_observer(model: Sequential, _: object) -> None:
            step = stage * self.steps + model.state.counters.step
            self.observe(
                step,
                lambda: filter_colour(
                    build_grade(model.get_weights()).build_model(), self.preview_input
                ),
            )

        model = _build_learner(start, x.shape[1], rate, self.steps, self.seed)
        if self.on_start:
            self.on_start(lambda: _build_result(build_grade(model.get_weights()), self.seed))
        model.fit(
            x,
            y,
            self.steps * _BATCH_SIZE // _ROW_COUNT,
            _BATCH_SIZE,
            callbacks=[notify_observer],
            verbose=self.verbose,
        )
        return build_grade(model.get_weights())


def fit_grade(
    before: images.Source,
    after: images.Source,
    *,
    size: str = "medium",
    steps: int | None = None,
    seed: int = 0,
    verbose: bool | None = None,
    show: bool = False,
    on_start: StartCallback | None = None,
) -> Filter:
    """Learns the change of colours between two files, PIL images or arrays of one image.

    The model takes and gives rows of red, green and blue, from 0 to 1.

    Args:
        size: "tiny", "small", "medium" or "large": a larger one follows narrower ranges of colour.
        steps: Training steps in each of the two stages, rounded up to complete epochs.
        verbose: Whether to show a progress bar. By default there is one on a terminal.
        show: Whether to watch it in a window, which then waits to be closed.
        on_start: Called as each stage starts, with a function that returns the model so far.
    """
    count = SIZES[checks.validate_choice("size", size, SIZES)]
    steps = _STEPS if steps is None else checks.validate_integer("steps", steps)
    steps, seed = (
        round_up(steps, _ROW_COUNT // _BATCH_SIZE),
        checks.validate_integer("seed", seed, minimum=0),
    )
    pair = stills.read_still(before, "before"), stills.read_still(after, "after")
    stills.check_pair(*pair)
    (x, y), (test_x, test_y) = _sample_colours(*pair, np.random.default_rng(seed))

    small, target_image = (_shrink_for_preview(still.colour) for still in pair)
    with open_image_observer(small, target_image, 2 * steps, show) as observe:
        observe(0, lambda: small)
        training = _Training(steps, seed, verbose, observe, on_start, small)
        both = _fit_residual(training, x, y, _fit_tones(training, x, y), count)
    model = _build_result(both, seed)

    error, baseline = (
        float(np.mean((prediction - test_y) ** 2)) for prediction in (model.predict(test_x), test_x)
    )
    if error > 0.5 * test_y.var(axis=0).mean() + 1e-4:
        raise ValueError(
            f"{pair[1].name} is not {pair[0].name} in other colours: the fitted grade explains "
            "under half of its variance. They must show the same image, with nothing moved"
        )
    psnr, baseline_psnr = compute_psnr(error), compute_psnr(baseline)
    report = [
        f"PSNR {psnr:.1f} dB on held-out pixels, against {baseline_psnr:.1f} dB unchanged, "
        f"from {model.state.network.size:,} parameters",
        *pair[0].notes,
        *pair[1].notes,
    ]
    preview = stills.join_horizontally(small, filter_colour(model, small), target_image)
    return Filter(model, preview, "\n".join(report), psnr, baseline_psnr)


def _build_learner(
    start: _Stack, input_count: int, rate: float, steps: int, seed: int
) -> Sequential:
    optimizer = Adam(rate, (0.9, 0.99), schedule=CosineDecay(steps, 0, steps // 20))
    model = Sequential(start.layers, "mae", optimizer, seed=seed).build(input_count)
    model.set_weights(start.weights)
    return model


def _build_result(grade: _Stack, seed: int) -> Sequential:
    """The grade, with its outputs clamped to 0 to 1."""
    clamp = _Stack(
        *build_hinge_layers(
            np.ones((1, 3)), np.array([[0.0] * 3, [1.0] * 3]), np.eye(3), np.zeros(3)
        )
    )
    model = grade.append_stack(clamp).build_model(seed)
    model.metadata |= {"inputs": _COLOURS, "outputs": _COLOURS}
    return model


def _sample_colours(
    before: Still, after: Still, rng: np.random.Generator
) -> tuple[tuple[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """A training set of (x, y), which oversamples rare colours, and a held-out set."""
    visible = np.flatnonzero(before.is_visible & after.is_visible)
    if len(visible) < _MIN_PIXELS:
        raise ValueError(
            f"{before.name} and {after.name} share {len(visible)} opaque pixels, "
            f"and a grade needs at least {_MIN_PIXELS}"
        )
    chosen = np.divmod(
        rng.choice(visible, min(len(visible), _MAX_PIXELS), False), before.colour.shape[1]
    )
    x, y = (stills.convert_channels(still.colour[chosen], 3) for still in (before, after))
    held_out_count = len(x) // 8
    cells = (15.99 * x[held_out_count:]).astype(int) @ [1, 16, 256]
    weights = np.bincount(cells)[cells] ** -0.5
    rows = held_out_count + rng.choice(len(cells), _ROW_COUNT, p=weights / weights.sum())
    return (x[rows], y[rows]), (x[:held_out_count], y[:held_out_count])


def _fit_gammas(
    x: np.ndarray, y: np.ndarray, seed: int, has_output_gamma: bool, has_lift: bool
) -> _Gammas:
    """Fits z = (1 - (1 - x ** black) ** white) @ matrix + lift, and y = z ** output @ A + b."""
    # The logarithm is not positive, so PReLU multiplies each channel by its own trained exponent.
    logarithm = Apply(Activation("log(max(z, 1e-6))", "z > 1e-6 ? 1.0 / z : 0.0"))
    power = _Stack([logarithm, PReLU(), Apply(Activation("exp(z)", "y"))], [np.ones(3)])
    complement = _Stack([Apply(Activation("1.0 - z", "-1.0"))], [])
    stacks = [power, complement, power, complement, _create_identity_matrix(has_lift)]
    stacks += [power, _create_identity_matrix(has_offset=True)] * has_output_gamma
    model = _build_learner(reduce(_Stack.append_stack, stacks), 3, 0.02, _GAMMA_STEPS, seed)
    model.fit(x, y, _GAMMA_STEPS * _BATCH_SIZE // _ROW_COUNT, _BATCH_SIZE, verbose=False)
    weights = [array.clip(_MIN_GAMMA, 1) for array in model.get_weights()]
    output = round(float(weights[-3].mean()), 2) if has_output_gamma else 1.0
    error = float(np.mean(abs(model.predict(x) - y)))
    # A channel that hardly varies does not determine its exponents.
    black, white = np.where(np.ptp(x, axis=0) < _MIN_GAMMA_RANGE, 1, weights[:2])
    return _Gammas(black, white, output, has_lift, error)


def _select_gammas(x: np.ndarray, y: np.ndarray, seed: int) -> _Gammas:
    """An exponent or lift that the data does not determine would extrapolate wrongly to black."""
    selected = _fit_gammas(x, y, seed, has_output_gamma=False, has_lift=True)
    for has_lift in False, True:
        candidate = _fit_gammas(x, y, seed, has_output_gamma=True, has_lift=has_lift)
        if candidate.error < _MAX_ERROR_RATIO * selected.error:
            selected = candidate
    return selected


def _create_identity_matrix(has_offset: bool) -> _Stack:
    return _Stack([Dense(3, bias=has_offset)], [np.eye(3), *[np.zeros(3)] * has_offset])


def _invert_gamma(values: np.ndarray, gamma: np.ndarray | float) -> np.ndarray:
    return np.maximum(values ** (1 / gamma), values / _MAX_GRADIENT)


def _fit_tones(training: _Training, x: np.ndarray, y: np.ndarray) -> _Stack:
    """Curves and a matrix, twice, since editors apply them in either order.

    A gamma below 1 is too steep at black or white for fixed knots to follow, so the curves start as
    the fitted gammas, with their knots moved towards that end. Their inputs are warped to match.
    """
    knots = KNOTS[:, None].repeat(3, axis=1)
    gammas = _select_gammas(x, y, training.seed)
    first_knots = _invert_gamma(1 - _invert_gamma(1 - knots, gammas.white), gammas.black)
    warped = np.column_stack([np.interp(x[:, k], first_knots[:, k], KNOTS) for k in range(3)])
    warp = Activation(
        f"min(pow(max(z, 1e-9), {gammas.output}), {_MAX_GRADIENT}.0 * z)",
        f"y < {_MAX_GRADIENT}.0 * z ? {gammas.output} * y / z : {_MAX_GRADIENT}.0",
    )
    curves = _Stack([Curves(l2=1e-4)], [np.zeros((Curves.segments, 3))])
    # With a gamma of 1 the warp would only multiply the gradient at exactly black by _MAX_GRADIENT.
    output_warp = _Stack([Apply(warp)] * (gammas.output < 1), [])
    stacks = [curves, _create_identity_matrix(gammas.has_lift), output_warp]
    neutral = reduce(_Stack.append_stack, [*stacks, curves, _create_identity_matrix(True)])

    def build_half(moved_knots: np.ndarray, steepness: np.ndarray, *affine: np.ndarray) -> _Stack:
        gradients = (1 + steepness) * np.diff(knots, axis=0) / np.diff(moved_knots, axis=0)
        return _Stack(*build_hinge_layers(gradients, moved_knots, *affine))

    def build_grade(weights: Arrays) -> _Stack:
        lift = weights[2] if gammas.has_lift else np.zeros(3)
        first = build_half(first_knots, *weights[:2], lift)
        return first.append_stack(build_half(_invert_gamma(knots, gammas.output), *weights[-3:]))

    return training.train_stage(0, neutral, warped, y, 0.01, build_grade)


def _fit_residual(
    training: _Training, x: np.ndarray, y: np.ndarray, tones: _Stack, count: int
) -> _Stack:
    """`tones`, plus `count` RBFs fitted to its residual."""
    rbfs, residual = _build_rbfs(x, count), y - tones.build_model().predict(x)
    heights = _Stack([Dense(3, bias=False, l2=1e-3)], [np.zeros((count, 3))])

    def build_grade(weights: Arrays) -> _Stack:
        remainder = rbfs.append_stack(_Stack([Dense(3, bias=False)], weights))
        both = Residual(remainder.layers, skip=tones.layers)
        return _Stack([both], remainder.weights + tones.weights)

    return training.train_stage(
        1, heights, rbfs.build_model().predict(x), residual, 0.003, build_grade
    )


def _build_rbfs(colours: np.ndarray, count: int) -> _Stack:
    """RBFs centred by farthest-point sampling of `colours`, each as wide as the largest gap."""
    centres, gaps = [colours[0]], np.full(len(colours), np.inf)
    for _ in range(count):
        gaps = np.minimum(gaps, np.linalg.norm(colours - centres[-1], axis=1))
        centres.append(colours[gaps.argmax()])
    angles, width = np.transpose(centres[:count]), max(gaps.max(), _MIN_RBF_WIDTH)
    # 2 - 2 cos(x - c) is close to (x - c)², and is linear in the sine and cosine of x.
    sine_weights = [np.tile(np.eye(3), 2), np.repeat([0, np.pi / 2], 3)]
    rbf_weights = [
        2 * np.vstack([np.sin(angles), np.cos(angles)]) / width**2,
        np.full(count, -6 / width**2),
    ]
    return _Stack([Dense(6, "sine"), Dense(count, "sigmoid")], sine_weights + rbf_weights)


def _shrink_for_preview(colour: np.ndarray) -> np.ndarray:
    stride = ceil_div(max(colour.shape[:2]), _PREVIEW_SIZE)
    height, width = (ceil_div(length, stride) for length in colour.shape[:2])
    return stills.resize(colour, height, width, "BOX")
