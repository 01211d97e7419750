"""Small synthetic data sets for demonstrations. Each function returns (X, y)."""

import numpy as np

Data = tuple[np.ndarray, np.ndarray]


def ten_points() -> Data:
    """Five points of class 0 in the unit square, and five of class 1 above them."""
    low = [(0.1, 0.2), (0.3, 0.35), (0.5, 0.15), (0.7, 0.3), (0.85, 0.4)]
    high = [(0.15, 0.6), (0.3, 0.85), (0.5, 0.65), (0.7, 0.9), (0.9, 0.7)]
    return np.array(low + high), np.arange(10) // 5


def logical_or() -> Data:
    return _get_unit_corners(), np.array([0, 1, 1, 1])


def xor() -> Data:
    return _get_unit_corners(), np.array([0, 1, 1, 0])


def blobs(rows: int = 300, classes: int = 2, noise: float = 0.03, seed: int = 0) -> Data:
    """An isotropic Gaussian cluster per class."""
    rng, labels = np.random.default_rng(seed), np.arange(rows) % classes
    centres = _convert_polar(0.55, 2 * np.pi * labels / classes + np.pi / 4)
    return centres + rng.normal(0, 0.15 + noise, (rows, 2)), labels


def circles(rows: int = 300, noise: float = 0.03, seed: int = 0) -> Data:
    """A disc of class 1 within a ring of class 0."""
    rng, labels = np.random.default_rng(seed), np.arange(rows) % 2
    depth = rng.uniform(size=rows)
    radius = np.where(labels, 0.4 * np.sqrt(depth), 0.65 + 0.25 * depth)
    return _convert_polar(radius, rng.uniform(0, 2 * np.pi, rows)) + rng.normal(
        0, noise, (rows, 2)
    ), labels


def moons(rows: int = 300, noise: float = 0.03, seed: int = 0) -> Data:
    """Two interleaving half circles."""
    rng, labels = np.random.default_rng(seed), np.arange(rows) % 2
    arc = _convert_polar(0.6, rng.uniform(0, np.pi, rows)) - (0.3, 0.15)
    return (1 - 2 * labels[:, None]) * arc + rng.normal(0, noise, (rows, 2)), labels


def spirals(rows: int = 300, classes: int = 2, noise: float = 0.03, seed: int = 0) -> Data:
    """Interleaved arms within the unit circle."""
    rng, labels = np.random.default_rng(seed), np.arange(rows) % classes
    radius = np.sqrt(rng.uniform(0.01, 1, rows))
    angle = 2 * np.pi * (radius * 2.5 / classes + labels / classes)
    return _convert_polar(0.9 * radius, angle) + rng.normal(0, noise, (rows, 2)), labels


def sine_squared(rows: int = 300, noise: float = 0.03, seed: int = 0) -> Data:
    """sin(x) squared, from 0 to pi."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, np.pi, rows)
    return x[:, None], np.sin(x) ** 2 + rng.normal(0, noise, rows)


def _get_unit_corners() -> np.ndarray:
    return np.array([[0, 0], [0, 1], [1, 0], [1, 1]], float)


def _convert_polar(radius: float | np.ndarray, angle: np.ndarray) -> np.ndarray:
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
