"""The result of `fit_filter` and `fit_grade`."""

import os
from dataclasses import dataclass

import numpy as np

from ..fields import Field
from ..io import images
from .inference import apply


@dataclass(frozen=True)
class Filter(Field):
    """A filter or a grade. Its preview shows the input, the output and the target."""

    #: Peak signal-to-noise ratio in dB, on parts of the images that were not trained on.
    psnr: float
    #: The same without the model: of bicubic upscaling, or of the image left as it is.
    baseline: float

    def apply(
        self, image: images.Source, output: str | os.PathLike[str] | None = None
    ) -> np.ndarray:
        return apply(self.model, image, output)
