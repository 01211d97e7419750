"""Time to a given quality of one grid model on a photograph, here and in PyTorch.

Run it with `python -m benchmarks.grids`. Both get the same starting weights, batch size, optimizer
and schedule. Each fits from the start with ever more steps, until its image is good enough, and
the time of that fit is reported. A first short fit leaves compiling out of it.
"""

import math
import os
import sys
import time

import numpy as np
from sklearn.datasets import load_sample_image

import shaderlearn as sl
from shaderlearn import gpu

from .timing import format_duration, print_table

RESOLUTION, TARGET_PSNR = 384, 35
GRID, WIDTHS = sl.Grid(3, 4, 48, 192), (32, 32)
BATCH, RATE, BETAS, EPS = 4096, 0.02, (0.9, 0.99), 1e-15
STEPS_PER_EPOCH = RESOLUTION**2 // BATCH
EPOCHS = 4, 6, 8, 11, 16, 23


def load_photograph():
    """The middle of scikit-learn's flower.jpg: each pixel's (u, v), and its colour."""
    colours = load_sample_image("flower.jpg")[
        20 : 20 + RESOLUTION, 128 : 128 + RESOLUTION
    ] / np.float32(255)
    centres = (np.arange(RESOLUTION, dtype=np.float32) + 0.5) / RESOLUTION
    return np.dstack(np.meshgrid(centres, centres)).reshape(-1, 2), colours.reshape(-1, 3)


def create_model(epochs):
    layers = [GRID, *(sl.Dense(width, "relu") for width in WIDTHS), sl.Dense(3)]
    adam = sl.Adam(RATE, BETAS, EPS, schedule=sl.CosineDecay(epochs * STEPS_PER_EPOCH))
    return sl.Sequential(layers, "mse", adam, seed=0).build(2)


def fit_shaderlearn(x, y, epochs):
    model = create_model(epochs)
    model.fit(x, y, epochs, BATCH, verbose=False)
    return lambda: model.predict(x)


def fit_pytorch(x, y, epochs):
    """`grid_sample` and fused Adam on plain tensors."""
    import torch
    from torch.nn import functional

    torch.manual_seed(0)
    start = create_model(epochs).get_weights()
    planes = (
        array.T.reshape(1, -1, size, size) for array, size in zip(start, GRID.sides, strict=False)
    )
    levels = [torch.tensor(array.copy(), requires_grad=True) for array in planes]
    dense = [torch.tensor(array, requires_grad=True) for array in start[GRID.levels :]]
    points, colours = torch.from_numpy(2 * x - 1), torch.from_numpy(y)

    def forward(at):
        features = [
            functional.grid_sample(array, at[None, None], align_corners=True) for array in levels
        ]
        h = torch.cat(features, 1)[0, :, 0].T
        for index in range(0, len(dense), 2):
            h = torch.addmm(dense[index + 1], h.relu() if index else h, dense[index])
        return h

    adam = torch.optim.Adam([*levels, *dense], RATE, BETAS, EPS, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, epochs * STEPS_PER_EPOCH)
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(BATCH):
            adam.zero_grad()
            functional.mse_loss(forward(points[rows]), colours[rows]).backward()
            adam.step()
            schedule.step()
    return lambda: forward(points).detach().numpy()


def measure_time_to_target(fit, x, y):
    """Steps, PSNR, wall time and CPU time of the first fit that reaches TARGET_PSNR."""
    fit(x, y, 1)
    for epochs in EPOCHS:
        wall, cpu = time.perf_counter(), time.process_time()
        predict = fit(x, y, epochs)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        reached = -10 * math.log10(np.mean((predict().clip(0, 1) - y) ** 2))
        print(
            f"{fit.__name__}: {reached:.1f} dB, {epochs} epochs, {format_duration(cpu)} of CPU",
            file=sys.stderr,
        )
        if reached >= TARGET_PSNR:
            return [
                f"{epochs * STEPS_PER_EPOCH:,}",
                f"{reached:.1f} dB",
                *map(format_duration, (wall, cpu)),
            ]
    return ["not reached", f"{reached:.1f} dB", "", ""]


def main():
    x, y = load_photograph()
    print(f"{gpu.get_device().renderer}, {os.cpu_count()} cores, to {TARGET_PSNR} dB\n")
    libraries = {"shaderlearn": fit_shaderlearn, "PyTorch": fit_pytorch}
    rows = [[name, *measure_time_to_target(fit, x, y)] for name, fit in libraries.items()]
    print_table(["Library", "Steps", "Reached", "Time", "CPU time"], rows)


if __name__ == "__main__":
    main()
