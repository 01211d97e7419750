"""An upscaler, a denoiser or a copy of an edit, from the user's images."""

from typing import NamedTuple

import numpy as np

from .. import checks, gpu
from ..counting import ceil_div
from ..fields.field import compute_psnr
from ..fields.observers import StartCallback, open_image_observer
from ..formulas.optimizers import Adam
from ..formulas.schedules import CosineDecay
from ..layers.layer import count_groups
from ..model import Sequential
from ..training.progress import open_progress_bar
from . import sources, stills
from .filter import Filter
from .inference import filter_colour
from .network import Design
from .patches import TARGET_SIZE, Patches
from .regions import AUGMENTATION_FACTOR, Region, Task, sample_regions
from .sources import Sources


class Size(NamedTuple):
    widths: tuple[int, ...]
    steps: int


SIZES = {
    "tiny": Size((8, 8), 3000),
    "small": Size((8, 8, 8), 4000),
    "medium": Size((12, 12, 16), 6000),
    "large": Size((16, 16, 16, 16, 16), 20_000),
}

_BATCH_SIZE = 7
_STEPS_PER_FILL = 32
_RATE = 0.08  # divided by the width, as wider layers need smaller steps
_MAX_PIXELS = 3_000_000
_PREVIEW_SIZE = 256


def fit_filter(
    pictures: Sources,
    *,
    upscale: int | None = None,
    denoise: float | None = None,
    after: Sources | None = None,
    size: str = "medium",
    steps: int | None = None,
    seed: int = 0,
    verbose: bool | None = None,
    show: bool = False,
    on_start: StartCallback | None = None,
) -> Filter:
    """Learns a convolutional filter from files, directories, PIL images or arrays: one, or a list.

    The model takes and gives images from 0 to 1, top row first: luma if it upscales or has seen
    only grey, and otherwise RGB.

    Args:
        upscale: Learns to enlarge 2, 3 or 4 times.
        denoise: Or to remove Gaussian noise of this standard deviation, in levels of 255.
        after: Or to make `pictures` into these, which are matched by name or else in order.
        size: "tiny", "small", "medium" or "large": a larger network is better and slower.
        steps: Training steps. The size has a default.
        verbose: Whether to show a progress bar. By default there is one on a terminal.
        show: Whether to watch it in a window, which then waits to be closed.
        on_start: Called as training starts, with a function that returns the model so far.
    """
    options = {"upscale": upscale, "denoise": denoise, "after": after, "size": size}
    training = Training(pictures, **options, steps=steps, seed=seed)  # type: ignore[arg-type]
    if on_start:
        on_start(training.model)
    return training.finish(verbose, show)


class Training:
    """`fit_filter` step by step, for a caller that inspects `model()` between steps."""

    def __init__(
        self,
        pictures: Sources,
        *,
        upscale: int | None = None,
        denoise: float | None = None,
        after: Sources | None = None,
        size: str = "medium",
        steps: int | None = None,
        seed: int = 0,
        context: gpu.Context | None = None,
    ) -> None:
        task = self._task = Task.from_options(upscale, denoise, after)
        widths, default_steps = SIZES[checks.validate_choice("size", size, SIZES)]
        #: The total step count.
        self.steps = default_steps if steps is None else checks.validate_integer("steps", steps)
        self._seed, self._rng = (
            checks.validate_integer("seed", seed, minimum=0),
            np.random.default_rng(seed),
        )
        pairs = sources.pair_sources(pictures, after)

        margin, self._device = len(widths) + 1, gpu.get_device(context)
        max_pixels = min(
            _MAX_PIXELS, int(0.95 * self._device.profile.capacity / AUGMENTATION_FACTOR)
        )
        min_patch_size = task.scale * (TARGET_SIZE + 2 * margin)
        regions, self._notes = sample_regions(pairs, min_patch_size, max_pixels, self._rng)
        is_grey = all(stills.is_grey(pixels) for region in regions for pixels in region[:2])
        design = self._design = Design(widths, 1 if is_grey or task.scale > 1 else 3, task.scale)
        training_parts, held_out_parts = zip(
            *(region.split_holdout() for region in regions), strict=True
        )
        degraded = (task.degrade(part, self._rng) for part in held_out_parts)
        self._held_out = [pair for pair in degraded if pair.is_visible.any()]
        if not self._held_out:
            raise ValueError("the images have too few opaque pixels for a held-out set")
        #: A detailed region, as input and target, for the preview.
        self.sample = task.degrade(_find_most_detailed(regions), self._rng)
        with self._device.make_current():
            self._patches = Patches(
                self._device, list(training_parts), task, design.channels, margin
            )

        schedule = CosineDecay(self.steps, 0, self.steps // 30)
        optimizer = Adam(_RATE / max(widths[0], 12), (0.9, 0.99), schedule=schedule)
        layers = design.build_training_layers()
        self._learner = Sequential(layers, "mae", optimizer, seed=seed, context=context)
        input_size = self._patches.size - 2
        shapes = (
            (input_size, input_size, 9 * design.channels),
            (TARGET_SIZE, TARGET_SIZE, design.outputs),
        )
        texels = _BATCH_SIZE * (
            sum(map(count_groups, shapes)) + TARGET_SIZE**2
        )  # with the labels' weights
        rows = _BATCH_SIZE * min(_STEPS_PER_FILL, self._device.profile.capacity // texels)
        x, y = (np.broadcast_to(np.float32(0), (rows, *shape)) for shape in shapes)
        self.trainer = self._learner.trainer(x, y, _BATCH_SIZE)

    def step(self, count: int) -> None:
        """Queues `count` steps, each on new patches."""
        end, period = self.trainer.steps + count, self.trainer.steps_per_epoch
        with self._device.make_current():
            while (done := self.trainer.steps) < end:
                if done % period == 0:
                    self._patches.fill_dataset(self.trainer.dataset, self._rng)
                self.trainer.step(min(end - done, period - done % period))

    def model(self) -> Sequential:
        """The filter with the current weights."""
        model = self._design.build_model(
            self._learner.get_weights(), self._patches.gains, self._seed
        )
        model.metadata["filter"] = self._task.name
        return model

    def finish(self, verbose: bool | None = None, show: bool = False) -> Filter:
        """Runs the remaining steps, and evaluates the result."""
        before, target_image, is_visible = self.sample
        bicubic = stills.resize(before, *is_visible.shape)
        with (
            open_image_observer(bicubic, target_image, self.steps, show) as observe,
            open_progress_bar("fit", ceil_div(self.steps, _STEPS_PER_FILL), verbose) as report,
        ):
            observe(0, lambda: filter_colour(self.model(), before))
            while remaining := max(0, self.steps - self.trainer.steps):
                self.step(min(remaining, _STEPS_PER_FILL))
                error = self.trainer.cost / self._patches.gains.change
                report(self.trainer.steps / _STEPS_PER_FILL, {"loss": error})
                observe(self.trainer.steps, lambda: filter_colour(self.model(), before))

        model, is_upscaler = self.model(), self._task.scale > 1
        psnr, baseline = self._compute_psnrs(model)
        lines = [
            f"PSNR {psnr:.2f} dB on held-out parts{' in luma' * is_upscaler}, against "
            f"{baseline:.2f} dB {'for bicubic' if is_upscaler else 'unchanged'}, "
            f"from {model.state.network.size:,} parameters",
            *["The model does not beat that baseline: try more images or steps."]
            * (psnr <= baseline),
            *self._notes,
        ]
        preview = stills.join_horizontally(bicubic, filter_colour(model, before), target_image)
        return Filter(model, preview, "\n".join(lines), psnr, baseline)

    def _compute_psnrs(self, model: Sequential) -> tuple[float, float]:
        errors, channels = np.zeros(2), self._design.channels
        for before, after, is_visible in self._held_out:
            outputs = (
                filter_colour(model, before),
                stills.resize(before, *is_visible.shape).clip(0, 1),
            )
            target_image = stills.convert_channels(after, channels)
            differences = (
                stills.convert_channels(output, channels) - target_image for output in outputs
            )
            errors += [
                np.sum(difference[is_visible] ** 2, dtype=np.float64) for difference in differences
            ]
        count = channels * sum(part.is_visible.sum() for part in self._held_out)
        return compute_psnr(errors[0] / count), compute_psnr(errors[1] / count)


def _find_most_detailed(regions: list[Region]) -> Region:
    def crop_centre(region: Region) -> Region:
        starts = (max(0, length - _PREVIEW_SIZE) // 2 for length in region.is_visible.shape)
        return region.crop(*(slice(start, start + _PREVIEW_SIZE) for start in starts))

    return max(
        map(crop_centre, regions), key=lambda part: abs(np.diff(part.after, axis=0)).mean(-1).sum()
    )
