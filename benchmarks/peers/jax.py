"""JAX with the whole run in one jitted scan, on whichever device JAX finds."""

import jax
import jax.numpy as jnp
import numpy as np


def compute_logits(work, weights, x):
    for index in range(0, len(weights), 2):
        x = getattr(jax.nn, work.activation)(x) if index else x
        if x.ndim == 2:
            x = x @ weights[index]
        else:
            axes = "NHWC", "HWIO", "NHWC"
            x = jax.lax.conv_general_dilated(x, weights[index], (1, 1), "SAME", None, None, axes)
        x += weights[index + 1]
    return x


def compute_loss(work, weights, x, y):
    z = compute_logits(work, weights, x)
    if z.ndim == 4:
        return jnp.mean((z - y) ** 2)
    if z.shape[1] == 1:
        return jnp.mean(jax.nn.softplus(z[:, 0]) - y * z[:, 0])
    return -jnp.take_along_axis(jax.nn.log_softmax(z), y[:, None], axis=1).mean()


def fit(work, weights, x, y):
    batches = [array.reshape(-1, work.batch, *array.shape[1:]) for array in (x, y)]

    def step(state, done):
        weights, means, squares = state
        batch = [array[done % len(array)] for array in batches]
        gradient = jax.grad(compute_loss, argnums=1)(work, weights, *batch)
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradient)
        squares = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, squares, gradient)
        rate, scale = work.rate / (1 - 0.9 ** (done + 1.0)), 1 / (1 - 0.999 ** (done + 1.0))
        weights = jax.tree.map(
            lambda w, m, v: w - rate * m / (jnp.sqrt(v * scale) + 1e-8), weights, means, squares
        )
        return (weights, means, squares), None

    zeros = jax.tree.map(jnp.zeros_like, weights)
    return jax.lax.scan(step, (weights, zeros, zeros), jnp.arange(work.steps))[0][0]


def train(work, x, y):
    compiled = jax.jit(lambda weights, x, y: fit(work, weights, x, y))
    return lambda: jax.device_get(compiled(work.initialize_weights(), x, y))


train_filter = train


def restarts(work, x, y):
    @jax.jit
    def best(starts, x, y):
        trained = jax.vmap(lambda weights: fit(work, weights, x, y))(starts)
        best_index = jax.vmap(lambda weights: compute_loss(work, weights, x, y))(trained).argmin()
        return [array[best_index] for array in trained]

    starts = [
        np.stack(array)
        for array in zip(*map(work.initialize_weights, range(work.starts)), strict=True)
    ]
    return lambda: jax.device_get(best(starts, x, y))


def predict(work, x, y):
    compiled = jax.jit(lambda weights, x: jax.nn.softmax(compute_logits(work, weights, x)))
    return lambda: np.asarray(compiled(work.initialize_weights(), x))


def apply_filter(work, x, y):
    compiled = jax.jit(lambda weights, x: compute_logits(work, weights, x))
    return lambda: np.asarray(compiled(work.initialize_weights(), x))
