"""Images on the GPU, from which shaders/passes/patches.glsl samples training patches."""

import numpy as np

from .. import gpu
from ..plans import DeviceDataset
from . import stills
from .network import Gains
from .regions import Region, Task

#: The width and height of the area of a patch that the loss covers, before any enlargement.
TARGET_SIZE = 16

_GREY, _GREY_FRACTION = 8, 0.2
_MIN_RMS = 0.01  # Limits the gains for flat images.


class Patches:
    """The device must be current during construction and `fill_dataset`."""

    def __init__(
        self, device: gpu.Device, regions: list[Region], task: Task, channels: int, margin: int
    ) -> None:
        """`margin` is the radius of the network's receptive field."""
        self._device, self._task, self._channels, self._margin = device, task, channels, margin
        self.size = TARGET_SIZE + 2 * margin
        copies = (
            task.downscale_input(copy)
            for region in regions
            for copy in task.generate_copies(region)
        )
        pairs = [pair for pair in copies if min(pair.before.shape[:2]) >= self.size]
        images = [stills.convert_channels(pair.before, channels) for pair in pairs]
        changes = [
            stills.convert_channels(pair.after, channels)
            - stills.resize(pixels, *pair.is_visible.shape)
            for pair, pixels in zip(pairs, images, strict=True)
        ]
        self._tables = {
            "images": self._upload_images(images),
            "changes": self._upload_images(changes),
        }
        self._sizes = np.array([pixels.shape[:2] for pixels in images])
        position_counts = (self._sizes - self.size + 1).prod(axis=1)
        weights = position_counts * [pair.is_visible.mean() for pair in pairs]
        self._probabilities = weights / weights.sum()

        difference = self._compute_rms(
            [np.diff(pixels, axis=0) for pixels in images], 2 * task.sigma**2
        )
        self.gains = Gains(1.0, 0.7 / difference, 0.4 / self._compute_rms(changes, task.sigma**2))

    def fill_dataset(self, dataset: DeviceDataset, rng: np.random.Generator) -> None:
        """Overwrites every row of `dataset` with a new random patch."""
        assert dataset.is_resident
        task, layout = self._task, dataset.layout
        program = self._device.get_program(
            "patches",
            1,
            layout=layout,
            patch_size=self.size,
            margin=self._margin,
            scale=task.scale,
            is_noisy=task.sigma > 0,
        )
        inputs = {
            "locations": gpu.Table.from_texels(
                self._device, self._sample_locations(dataset.row_count, rng)
            ),
            "seed": int(rng.integers(2**32)),
            "sigma": task.sigma,
            "gains": tuple(self.gains),
        }
        program.draw(
            dataset.get_inputs()["data"], dataset.row_count * layout.texels, inputs | self._tables
        )

    def _sample_locations(self, count: int, rng: np.random.Generator) -> np.ndarray:
        indices, scale = (
            rng.choice(len(self._sizes), count, p=self._probabilities),
            self._task.scale,
        )
        areas = self._sizes.prod(axis=1)
        start, width = (areas.cumsum() - areas)[indices], self._sizes[indices, 1]
        top, left = rng.integers(self._sizes[indices] - self.size + 1).T
        row = start + top * width
        # An edit such as a drop shadow has a direction, which flips would lose.
        flags = rng.integers(1 if self._task.name == "edit" else 8, size=count)
        # A grey patch has the same noise in all three channels.
        if self._task.sigma and self._channels == 3:
            flags += _GREY * (rng.random(count) < _GREY_FRACTION)
        return np.column_stack([row + left, scale**2 * row + scale * left, width, flags])

    def _upload_images(self, images: list[np.ndarray]) -> gpu.Table:
        pixels = np.concatenate([image.reshape(-1, self._channels) for image in images])
        return gpu.Table.from_texels(
            self._device, np.pad(pixels, [(0, 0), (0, 4 - self._channels)])
        )

    def _compute_rms(self, arrays: list[np.ndarray], noise_variance: float) -> float:
        variance = self._probabilities @ [np.mean(array**2) for array in arrays] + noise_variance
        return max(float(np.sqrt(variance)), _MIN_RMS)
