"""The record of a fit."""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .. import notebook
from ..files import write_image

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(repr=False)
class History:
    """One value per epoch in each applicable list; the others stay empty.

    `loss` and `accuracy` are means over the epoch's batches, each measured before its update. The
    validation metrics are measured after the epoch.
    """

    loss: list[float] = field(default_factory=list)
    accuracy: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
    val_accuracy: list[float] = field(default_factory=list)
    #: With `patience`, the index of the epoch whose weights the model kept.
    best_epoch: int | None = None

    def get_latest_metrics(self) -> dict[str, float]:
        return {
            name: values[-1]
            for name, values in vars(self).items()
            if isinstance(values, list) and values
        }

    def plot(self, path: str | os.PathLike[str] | None = None) -> Image:
        """The loss curves as an image, which is also saved if `path` is given."""
        from .. import plots

        image = plots.loss_chart({"training": self.loss, "validation": self.val_loss})
        if path is not None:
            write_image(path, image)
        return image

    def _repr_html_(self) -> str:
        metrics = [(name, f"{value:.4g}") for name, value in self.get_latest_metrics().items()]
        chart = notebook.format_image(self.plot(), "The loss curves") if self.loss else ""
        return notebook.format_table([("epochs", f"{len(self.loss):,}"), *metrics]) + chart

    def __repr__(self) -> str:
        metrics = "".join(
            f", {name}={value:.4g}" for name, value in self.get_latest_metrics().items()
        )
        return f"History({len(self.loss)} epochs{metrics})"
