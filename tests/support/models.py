"""Models and data that the tests of several plans share."""

import numpy as np

import shaderlearn as sl
from tests.support.helpers import build_model, sample_problem

#: Together they cover each input and feature count, with and without wrapping and hashing.
GRIDS = [
    (1, sl.Grid(3, 2, 3, 20, wrap=True)),
    (2, sl.Grid(3, 4, 3, 12)),
    (2, sl.Grid(2, 8, 4, 9, table_size=50, wrap=True)),
    (3, sl.Grid(5, 1, 2, 9, table_size=64)),
    (4, sl.Grid(2, 4, 2, 4, wrap=True)),
]


def build_grid_model(inputs, grid, optimizer="adam", **options):
    """A model whose grid entries are large enough to affect the output."""
    model = build_model(
        [grid, sl.Dense(5, "tanh"), sl.Dense(2)], inputs, "mse", optimizer, **options
    )
    rng, arrays = np.random.default_rng(1), model.get_weights()
    levels = [rng.normal(0, 0.5, array.shape) for array in arrays[: grid.levels]]
    model.set_weights(levels + arrays[grid.levels :])
    return model


def make_grid_rows(count, inputs, seed=0):
    """Some inputs lie outside the grid, and two on its corners."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-0.1, 1.1, (count, inputs)).astype(np.float32)
    x[:2] = [[0], [1]]
    return x, rng.normal(size=(count, 2))


# With it in front, a gradient must propagate through the layer under test.
FIRST_IMAGE_LAYER = sl.Conv2D(4, 1, "tanh")
IMAGE_LAYERS = [
    [sl.Conv2D(5, 3, "gelu", l1=0.01, l2=0.02)],
    [sl.Conv2D(3, (2, 5), strides=(2, 3), bias=False)],
    [sl.Conv2D(2, 3, "softmax", strides=2, padding="valid")],
    [sl.Conv2D(1, 5, padding="edge")],
    [sl.Conv2D(9, (12, 3), strides=(1, 2), padding="wrap")],
    [sl.Pad(2, -1, -2, 3, "reflect"), sl.Pad(1, 0, -1, 2)],
    [sl.MaxPool2D((2, 3))],
    [sl.AveragePool2D(2), sl.Dropout(0.3), sl.Upsample(3)],
    [sl.Upsample(3, "bilinear")],
    [sl.Conv2D(20, 1), sl.PixelShuffle(2)],
    [sl.GlobalAveragePool2D()],
    [sl.Conv2D(3, 1), sl.Flatten(), sl.Dense(2)],
    [
        sl.Residual(
            [sl.Residual([sl.Conv2D(4)]), sl.PixelShuffle(2)],
            [sl.Conv2D(1, 1), sl.Upsample(2, "bilinear")],
        )
    ],
]


def make_images(model, count, shape):
    rng, output = np.random.default_rng(0), model.state.get_resized_network(shape).output_shape
    y = sample_problem(count * int(np.prod(output[:-1])), 1, output[-1], model.loss)[1]
    return rng.normal(size=(count, *shape)), y.reshape(count, *output[:-1], *y.shape[1:])
