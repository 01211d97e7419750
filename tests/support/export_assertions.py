"""Compares an export host's output with the model's predictions."""

import numpy as np

SIZE = 8, 6
#: Each pixel's centre as a fraction of the width and the height, from the top row down.
UV = np.stack(np.meshgrid(np.arange(8) + 0.5, np.arange(6)[::-1] + 0.5), -1) / SIZE
PHOTO = np.random.default_rng(0).integers(256, size=(6, 8, 4), dtype=np.uint8) | np.uint8(
    [0, 0, 0, 255]
)


def assert_host_output_close(host, actual, expected):
    if host == "html":  # a canvas has 8 bits
        np.testing.assert_allclose(actual, expected.clip(0, 1), atol=0.5 / 255 + 1e-4, rtol=0)
    else:
        assert_export_close(actual, expected)


def assert_export_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-4, rtol=0)


def convert_srgb_to_linear(srgb):
    return np.where(srgb < 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def predict_pixels(model, points):
    return model.predict(points.reshape(-1, points.shape[-1])).reshape(*points.shape[:-1], -1)
