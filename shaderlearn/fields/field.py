"""The result of a fit, and rendering it with the exported shader."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from .. import checks, files, gpu, notebook
from ..export import TARGETS, function, grids, views
from ..model import Sequential

if TYPE_CHECKING:
    from PIL.Image import Image

_PIXELS_PER_DRAW = 1 << 14  # Below the GPU watchdog timeout, even with ray marching.


@dataclass(frozen=True)
class Field:
    model: Sequential
    #: What the exported shader draws.
    preview: Image
    #: The quality metrics, and notes on how the input was preprocessed.
    report: str

    def export(self, target: str, name: str = "predict") -> str:
        return self.model.export(target, name)

    def export_files(
        self, target: str, name: str = "predict", stem: str = "model"
    ) -> dict[str, bytes]:
        """The content of the shader, then of any grid texture, by file name."""
        return self.model.export_files(target, name, stem)

    def save_preview(self, path: str | os.PathLike[str]) -> None:
        supports_alpha = files.get_image_format(path) in ("PNG", "WEBP", "TIFF")
        files.write_image(path, self.preview if supports_alpha else self.preview.convert("RGB"))

    def _repr_html_(self) -> str:
        return notebook.format_image(self.preview, "The preview") + notebook.format_text(
            self.report
        )


def picture(model: Sequential, width: int, height: int, seconds: float = 0.0) -> Image:
    """Renders the model's exported shader at `width` x `height`, at the time `seconds`."""
    width, height = (
        checks.validate_integer("width", width),
        checks.validate_integer("height", height),
    )
    TARGETS["glsl"].validate_size("an image", model.state.network)
    return convert_to_image(
        *render_frames(model, width, height, [checks.validate_number("seconds", seconds)])
    )


def render_frames(model: Sequential, width: int, height: int, times: Iterable[float]) -> np.ndarray:
    """Renders the export as RGBA, with shape (times, height, width, 4) and the top row first."""
    description = model.describe()
    atlas = grids.build_atlas(description)
    values = function.get_template_values(description, "predict", host="preview", atlas=atlas)
    values |= views.get_template_values(description)
    with model.state.device.make_current() as device:
        program = device.get_program("../export/preview", 1, **values)
        grid = atlas and gpu.Table.from_texels(
            device, atlas.pixels.reshape(-1, 4) / np.float32(255)
        )
        target, pixels = gpu.Buffer(device, _PIXELS_PER_DRAW), []
        for seconds, first in product(times, range(0, width * height, _PIXELS_PER_DRAW)):
            count = min(_PIXELS_PER_DRAW, width * height - first)
            inputs = {"canvas": (width, height), "first_pixel": first, "seconds": seconds}
            program.draw(
                target,
                count,
                inputs | {"predict_grid": grid},
                iteration_count=views.MAX_MARCH_STEPS + 4,
            )
            pixels.append(target.read(count))
    return np.concatenate(pixels).reshape(-1, height, width, 4)


def compute_psnr(squared_error: float) -> float:
    return -10 * math.log10(max(squared_error, 1e-14))


def convert_to_image(pixels: np.ndarray) -> Image:
    from PIL import Image

    channels = 3 if (pixels[..., 3] == 1).all() else 4
    return Image.fromarray(np.rint(255 * pixels[..., :channels].clip(0, 1)).astype(np.uint8))
