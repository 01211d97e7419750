"""The workloads that every library runs, and a common loss function for their results."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

Weights = list[np.ndarray]


@dataclass(frozen=True)
class Workload:
    title: str
    task: str  # the function that a peer's module must have to take part
    widths: tuple[int, ...]
    rows: int
    batch: int = 0
    epochs: int = 0
    activation: str = "tanh"
    rate: float = 0.01
    starts: int = 1
    #: How many times faster than a peer we mean to be. "eager" is the faster of sklearn and torch.
    goals: dict[str, float] = field(default_factory=dict)

    @property
    def steps(self) -> int:
        return self.epochs * self.rows // self.batch if self.batch else 0

    def generate_data(self) -> tuple[np.ndarray, np.ndarray]:
        """Features, and class indices from a random teacher network."""
        if self.rows == 4:
            return np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.float32), np.array([0, 1, 1, 0])
        rng = np.random.default_rng(0)
        inputs, classes = self.widths[0], max(2, self.widths[-1])
        x = rng.standard_normal((self.rows, inputs), np.float32)
        hidden = rng.standard_normal((inputs, 8), np.float32) / inputs**0.5
        last, y = rng.standard_normal((8, classes)), np.empty(self.rows, np.int64)
        for first in range(0, self.rows, 4096):  # in blocks, to leave peak memory to the peers
            scores = np.tanh(x[first : first + 4096] @ hidden) @ last
            y[first : first + 4096] = (scores + rng.gumbel(0, 0.5, scores.shape)).argmax(axis=1)
        return x, y

    def initialize_weights(self, seed: int = 0) -> Weights:
        rng, weights = np.random.default_rng(seed), []
        for inputs, units in pairwise(self.widths):
            bound = (6 / (inputs + units)) ** 0.5
            weights += [rng.uniform(-bound, bound, (inputs, units)), np.zeros(units)]
        return [array.astype(np.float32) for array in weights]

    def compute_loss(self, result: Weights | np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
        """The float64 cross-entropy of trained weights, or of predicted probabilities."""
        if self.task == "predict":
            return float(-np.log(np.asarray(result, float)[np.arange(len(y)), y]).mean())
        z = x.astype(float) @ result[0] + result[1]
        for kernel, bias in zip(result[2::2], result[3::2], strict=True):
            z = (np.tanh(z) if self.activation == "tanh" else np.maximum(z, 0)) @ kernel + bias
        z = np.hstack([np.zeros_like(z), z]) if z.shape[1] == 1 else z
        return float((np.logaddexp.reduce(z, axis=1) - z[np.arange(len(y)), y]).mean())


@dataclass(frozen=True)
class FilterWorkload(Workload):
    """3x3 convolutions with ReLU between them, on mean squared error. `widths` are channels."""

    image_size: tuple[int, int] = (32, 32)

    def generate_data(self) -> tuple[np.ndarray, np.ndarray]:
        x = np.random.default_rng(0).random(
            (self.rows, *self.image_size, self.widths[0]), np.float32
        )
        return x, x + np.roll(x, 1, axis=1)

    def initialize_weights(self, seed: int = 0) -> Weights:
        rng, weights = np.random.default_rng(seed), []
        for inputs, units in pairwise(self.widths):
            bound = (6 / (9 * inputs)) ** 0.5
            weights += [rng.uniform(-bound, bound, (3, 3, inputs, units)), np.zeros(units)]
        return [array.astype(np.float32) for array in weights]

    def compute_loss(self, result: Weights | np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
        if self.task == "apply_filter":
            return float(np.mean((np.asarray(result, float) - y) ** 2))
        z = x.astype(float)
        for index, (kernel, bias) in enumerate(zip(result[::2], result[1::2], strict=True)):
            padded = np.pad(np.maximum(z, 0) if index else z, ((0, 0), (1, 1), (1, 1), (0, 0)))
            patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
            z = np.einsum("nhwcij,ijcf->nhwf", patches, kernel, optimize=True) + bias
        return float(np.mean((z - y) ** 2))


def _create_relu_workload(title: str, widths: tuple[int, ...], *size: int, tfjs: float) -> Workload:
    return Workload(title, "train", widths, *size, "relu", 0.001, goals={"tfjs": tfjs})


MILLION = 1_000_000
WORKLOADS = {
    "neuron": Workload("Neuron, 10 rows", "train", (2, 1), 10, 10, 20_000, goals={"eager": 20}),
    "xor": Workload("XOR, 2-2-1", "train", (2, 2, 1), 4, 4, 20_000, goals={"eager": 50, "jax": 2}),
    "deep": Workload(
        "1-8-8-8-1, batch 1",
        "train",
        (1, 8, 8, 8, 1),
        1000,
        1,
        20,
        rate=0.001,
        goals={"eager": 30, "jax": 1},
    ),
    "small": Workload(
        "2-16-16-1, batch 32", "train", (2, 16, 16, 1), 1024, 32, 100, goals={"eager": 2}
    ),
    "restarts": Workload(
        "1,000 restarts of XOR", "restarts", (2, 2, 1), 4, 4, 2000, starts=1000, goals={"jax": 2}
    ),
    "logistic": Workload(
        "Logistic, a million rows, full batch",
        "train",
        (2, 1),
        MILLION,
        MILLION,
        100,
        goals={"eager": 1, "jax": 1.5},
    ),
    "estimator": Workload(
        "LogisticRegression, a million rows x 16", "optimum", (16, 1), MILLION, goals={"sklearn": 2}
    ),
    "predict": Workload(
        "predict, a million rows, 2-16-16-16-3",
        "predict",
        (2, 16, 16, 16, 3),
        MILLION,
        activation="relu",
        goals={"torch": 2},
    ),
    "digits": _create_relu_workload("64-64-10, batch 64", (64, 64, 10), 1792, 64, 10, tfjs=15),
    "wide": _create_relu_workload(
        "2-32-32-32-3, batch 4,096", (2, 32, 32, 32, 3), 16_384, 4096, 15, tfjs=10
    ),
    "mnist": _create_relu_workload("784-128-10, batch 128", (784, 128, 10), 3968, 128, 3, tfjs=5),
    "filter": FilterWorkload(
        "3-8-8-8-3 convolutions, 14 images of 32 x 32",
        "train_filter",
        (3, 8, 8, 8, 3),
        140,
        14,
        2,
        "relu",
        0.001,
        goals={"tfjs": 10, "torch": 0.6},
    ),
    "picture": FilterWorkload(
        "predict, the same on 960 x 540",
        "apply_filter",
        (3, 8, 8, 8, 3),
        1,
        activation="relu",
        image_size=(540, 960),
        goals={"torch": 1.2},
    ),
    "process": Workload(
        "Whole process: import, train XOR, predict",
        "train",
        (2, 2, 1),
        4,
        4,
        2000,
        goals={"python": 3},
    ),
}
