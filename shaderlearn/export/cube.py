"""A grade as a 3D lookup table, in the .cube format that editors and players read."""

import numpy as np

from .. import compiler
from ..layers.network import Network
from .description import ModelDescription

#: Points along each axis: the maximum that all common hosts accept.
_RESOLUTION = 33


def is_grade(network: Network) -> bool:
    is_rgb_to_rgb = network.input_shape == network.output_shape == (3,)
    return is_rgb_to_rgb and not network.loss.is_categorical


def render_lookup_table(model: ModelDescription, name: str) -> str:
    # Red changes fastest.
    colours = np.indices((_RESOLUTION,) * 3).reshape(3, -1).T[:, ::-1] / (_RESOLUTION - 1)
    graded = model.predict(colours).clip(0, 1).tolist()
    rows = "\n".join("{:.6f} {:.6f} {:.6f}".format(*colour) for colour in graded)
    return compiler.render_template(
        "export/hosts/table.cube", name=name, resolution=_RESOLUTION, rows=rows
    )
