"""sin(x)^2 from a stream: 10,000 steps, each on one example that is never seen again."""

import numpy as np

import shaderlearn as sl
from shaderlearn import plots

xs = np.linspace(0, np.pi, 200)


def create_classic_model(seed):
    layers = [sl.Dense(units, "sigmoid", init="normal") for units in (8, 8, 8, 1)]
    return sl.Sequential(layers, "mse", sl.SGD(0.5), seed=seed)


def create_modern_model(seed):
    layers = [sl.Dense(8, "tanh"), sl.Dense(8, "tanh"), sl.Dense(8, "tanh"), sl.Dense(1)]
    optimizer = sl.Adam(0.003, schedule=sl.CosineDecay(10_000))
    return sl.Sequential(layers, "mse", optimizer, seed=seed)


def train_model(model):
    """Returns the error and the fitted curve after every 100 steps."""
    rng = np.random.default_rng(model.seed)
    trainer = model.trainer(xs, np.sin(xs) ** 2, batch_size=1)
    errors, curves = [], []
    for _ in range(100):
        x = rng.uniform(0, np.pi, 100)
        trainer.set_data(x, np.sin(x) ** 2)
        trainer.step(100)
        errors.append(model.evaluate(xs, np.sin(xs) ** 2))
        curves.append(model.predict(xs))
    return errors, curves


errors, curves = train_model(create_classic_model(seed=1))
modern_errors, _ = train_model(create_modern_model(seed=0))
print(f"error {errors[-1]:.5f} with sigmoids and SGD, {modern_errors[-1]:.5f} with tanh and Adam")

fit = plots.Chart("Sigmoids and SGD", (0, np.pi), (-0.05, 1.15), "x")
fit.curve(xs, np.sin(xs) ** 2, "sin(x)^2").curve(xs, curves[9], "step 1,000")
fit.curve(xs, curves[-1], "step 10,000")
losses = {"sigmoids, SGD": errors, "tanh, Adam": modern_errors}
loss = plots.loss_chart(losses, "hundreds of steps")
plots.side_by_side(fit.picture(), loss).save("sine_squared.png")
