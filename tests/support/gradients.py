"""Finite differences, and the output activation that suits each loss."""

import numpy as np

OUTPUT_FOR = {
    "binary_crossentropy": "sigmoid",
    "categorical_crossentropy": "softmax",
    "poisson": "softplus",
}


def compute_finite_differences(reference_model, x, y, step=1e-6):
    gradient = []
    for array in reference_model.weights:
        for index in np.ndindex(array.shape):
            original, losses = array[index], []
            for value in original + step, original - step:
                array[index] = value
                losses.append(reference_model.evaluate(x, y))
            array[index] = original
            gradient.append((losses[0] - losses[1]) / (2 * step))
    return np.array(gradient)
