"""JAX, with many steps in one jitted scan. By default it multiplies in TF32."""

import math
from functools import reduce
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import optax

from .workloads import BATCH_COUNT, LEARNING_RATE, Runner, Workload

_SCAN_STEPS = 100
_HASH_FACTORS = np.array([1, 2654435761, 805459861], np.uint32)


def get_device_name() -> str:
    return jax.devices("gpu")[0].device_kind


def interpolate_level(level: jax.Array, resolution: int, x: jax.Array) -> jax.Array:
    axis_count = x.shape[1]
    corners = np.array(list(product((0, 1), repeat=axis_count)), np.uint32)
    position = x[:, None] * (resolution - 1)
    cell = jnp.minimum(jnp.floor(position), resolution - 2)
    vertices = jnp.unstack(cell.astype(jnp.uint32) + corners, axis=-1)
    if len(level) < math.pow(resolution, axis_count):
        parts = (vertex * factor for vertex, factor in zip(vertices, _HASH_FACTORS, strict=False))
        entries = reduce(jnp.bitwise_xor, parts) % len(level)
    else:
        entries = sum(vertex * resolution**axis for axis, vertex in enumerate(vertices))
    weights = jnp.where(corners, position - cell, 1 - (position - cell)).prod(axis=-1)
    return (weights[..., None] * level[entries]).sum(axis=1)


def create_runner(workload: Workload) -> Runner:
    data = [
        jnp.asarray(array.reshape(BATCH_COUNT, -1, *array.shape[1:]))
        for array in workload.create_data()
    ]
    optimizer = optax.adam(LEARNING_RATE)

    def compute_loss(parameters, x, y):
        levels, weights = parameters
        if workload.grid:
            pairs = zip(levels, workload.grid.resolutions, strict=True)
            x = jnp.hstack([interpolate_level(level, size, x) for level, size in pairs])
        for index, (kernel, bias) in enumerate(zip(weights[::2], weights[1::2], strict=True)):
            x = jax.nn.relu(x) if index else x
            if workload.image_size:
                axes = "NHWC", "HWIO", "NHWC"
                x = jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=axes)
            else:
                x = x @ kernel
            x += bias
        return jnp.mean(jnp.square(x - y))

    @jax.jit
    def run_scan(state, x, y):
        def take_step(state, batch_index):
            parameters, moments = state
            loss, gradient = jax.value_and_grad(compute_loss)(
                parameters, x[batch_index], y[batch_index]
            )
            updates, moments = optimizer.update(gradient, moments)
            return (optax.apply_updates(parameters, updates), moments), loss

        batch_indices = jnp.arange(_SCAN_STEPS) % BATCH_COUNT
        return jax.lax.scan(take_step, state, batch_indices, unroll=BATCH_COUNT)

    parameters = jax.device_put(workload.create_weights())
    state, losses = (parameters, optimizer.init(parameters)), None

    def run_steps(step_count: int) -> None:
        nonlocal state, losses
        for _ in range(step_count // _SCAN_STEPS):
            state, losses = run_scan(state, *data)
        jax.block_until_ready(state)

    return Runner(run_steps, lambda: float(losses[-1]), _SCAN_STEPS)
