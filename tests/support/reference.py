"""Training in float64 numpy, from the textbook formulas, sharing no code with the library.

It reads the public descriptions (layers, optimizers) and nothing else.
"""

import math
from itertools import islice, product
from types import SimpleNamespace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import shaderlearn as sl

erf = np.vectorize(math.erf, otypes=[float])
SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def sigmoid(z):
    return 0.5 * (1 + np.tanh(z / 2))


def log_softmax(z):
    shifted = z - z.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def make_leaky_relu(leak):
    return lambda z: np.where(z > 0, z, leak * z), lambda z: np.where(z > 0, 1, leak)


def make_elu(alpha, scale):
    return (
        lambda z: scale * np.where(z > 0, z, alpha * np.expm1(np.minimum(z, 0))),
        lambda z: scale * np.where(z > 0, 1, alpha * np.exp(np.minimum(z, 0))),
    )


GAUSSIAN = sl.Activation("exp(-z * z)", "-2.0 * z * y")

# Each is (value, derivative), both of z.
ACTIVATIONS = {
    "linear": (lambda z: z, np.ones_like),
    "sigmoid": (sigmoid, lambda z: sigmoid(z) * sigmoid(-z)),
    "tanh": (np.tanh, lambda z: 1 - np.tanh(z) ** 2),
    "relu": make_leaky_relu(0.0),
    "leaky_relu": make_leaky_relu(0.01),
    "elu": make_elu(1, 1),
    "selu": make_elu(SELU_ALPHA, SELU_SCALE),
    "softplus": (lambda z: np.logaddexp(0, z), sigmoid),
    "softsign": (lambda z: z / (1 + abs(z)), lambda z: (1 + abs(z)) ** -2.0),
    "silu": (lambda z: z * sigmoid(z), lambda z: sigmoid(z) * (1 + z * sigmoid(-z))),
    "gelu": (
        lambda z: z * (1 + erf(z / 2**0.5)) / 2,
        lambda z: (1 + erf(z / 2**0.5)) / 2 + z * np.exp(-z * z / 2) / (2 * np.pi) ** 0.5,
    ),
    "sine": (np.sin, np.cos),
    "softmax": (lambda z: np.exp(log_softmax(z)), None),
    sl.LeakyReLU(0.3): make_leaky_relu(0.3),
    sl.LeakyReLU(0.005): make_leaky_relu(0.005),
    GAUSSIAN: (lambda z: np.exp(-z * z), lambda z: -2 * z * np.exp(-z * z)),
}


def get_sign(t):
    return np.where(t > 0, 1, -1)


LOG_COSH = sl.Loss("log(cosh(y - target))", "tanh(y - target)")
# Each is (value, derivative) of the output y, and is averaged over the outputs.
OUTPUT_LOSSES = {
    "mse": (lambda y, t: (y - t) ** 2, lambda y, t: 2 * (y - t)),
    "euclidean": (lambda y, t: (y - t) ** 2 * y.shape[1] / 2, lambda y, t: (y - t) * y.shape[1]),
    "mae": (lambda y, t: abs(y - t), lambda y, t: np.sign(y - t)),
    "huber": (
        lambda y, t: np.where(abs(y - t) < 1, (y - t) ** 2 / 2, abs(y - t) - 0.5),
        lambda y, t: np.where(abs(y - t) < 1, y - t, np.sign(y - t)),
    ),
    "hinge": (
        lambda y, t: np.maximum(0, 1 - get_sign(t) * y),
        lambda y, t: -get_sign(t) * (get_sign(t) * y < 1),
    ),
    "poisson": (lambda y, t: y - t * np.log(y + 1e-7), lambda y, t: 1 - t / (y + 1e-7)),
    # As in Lehtinen and others' Noise2Noise, no gradient passes through the divisor.
    "relative_l2": (
        lambda y, t: (y - t) ** 2 / (y**2 + 0.01),
        lambda y, t: 2 * (y - t) / (y**2 + 0.01),
    ),
    LOG_COSH: (lambda y, t: np.log(np.cosh(y - t)), lambda y, t: np.tanh(y - t)),
}
LOSSES = [*OUTPUT_LOSSES, "binary_crossentropy", "categorical_crossentropy"]


def backpropagate_activation(activation, z, gradient):
    value, derivative = ACTIVATIONS[activation]
    if derivative:
        return gradient * derivative(z)
    y = value(z)
    return y * (gradient - (gradient * y).sum(axis=-1, keepdims=True))


def hash_uint32(x):
    x = np.asarray(x, np.uint64) & 0xFFFFFFFF
    for shift, factor in (16, 0x7FEB352D), (15, 0x846CA68B):
        x = (x ^ (x >> np.uint64(shift))) * np.uint64(factor) & np.uint64(0xFFFFFFFF)
    return (x ^ (x >> np.uint64(16))).astype(np.int64)


def derive_subkey(key, index):
    return hash_uint32((key + (np.asarray(index, np.int64) + 1) * 0x9E3779B9) % 2**32)


def derive_epoch_key(seed, epoch):
    return derive_subkey(int(np.random.default_rng([2, 0, seed]).integers(2**32)), epoch)


def compute_row_order(seed, epoch, rows):
    """The documented shuffle. test_shuffle.py checks separately that it is uniform."""
    key, bits, index = derive_epoch_key(seed, epoch), rows.bit_length() - 1, np.arange(rows)
    for iteration in range(6):
        offset = int(derive_subkey(key, iteration))
        factor = (offset >> 16 | offset << 16) * 0x2C1B3C6D % 2**32 | 1
        mixed = (index * factor + offset) % 2**bits
        index = rows - 1 - np.where(index < 2**bits, mixed ^ (mixed >> (bits + 1) // 2), index)
        if iteration in (1, 3):
            index = np.r_[0:rows:2, 1:rows:2][index]
    rotation = int(np.float32((derive_subkey(key, 6) >> 8) / 2**24) * np.float32(rows))
    return (index - min(rotation, rows - 1)) % rows


def compute_dropout_mask(key, stream, positions, width, rate):
    row_keys = derive_subkey(derive_subkey(key ^ 0xFFFFFFFF, stream), positions)
    random_bits = derive_subkey(row_keys[:, None], np.arange(width)) >> 8
    return (random_bits >= np.float32(rate) * 2**24) / (1 - rate)


def evaluate_schedule(schedule, done):
    if isinstance(schedule, sl.CosineDecay):
        if done < schedule.warmup:
            return (done + 1) / schedule.warmup
        progress = min(1, (done - schedule.warmup) / (schedule.steps - schedule.warmup))
        return schedule.final + (1 - schedule.final) * (1 + math.cos(math.pi * progress)) / 2
    if isinstance(schedule, sl.ExponentialDecay):
        power = done // schedule.every if schedule.staircase else done / schedule.every
        return schedule.factor**power
    return 1


def apply_optimizer(optimizer, w, g, m, v, t):
    """One step on one array, as torch.optim documents it. Returns the new (w, m, v)."""
    lr, type_name = (
        optimizer.lr * evaluate_schedule(optimizer.schedule, t - 1),
        type(optimizer).__name__,
    )
    if type_name == "AdamW":
        w = w * (1 - lr * optimizer.weight_decay)
    else:
        g = g + optimizer.weight_decay * w
    if type_name == "SGD":
        m = optimizer.momentum * m + g
        return w - lr * (g + optimizer.momentum * m if optimizer.nesterov else m), m, v
    if type_name == "Adagrad":
        v = v + g**2
        root = (optimizer.initial_accumulator_value + v) ** 0.5
        return w - lr / (1 + (t - 1) * optimizer.lr_decay) * g / (root + optimizer.eps), m, v
    if type_name == "Adadelta":
        v = optimizer.rho * v + (1 - optimizer.rho) * g**2
        move = (m + optimizer.eps) ** 0.5 / (v + optimizer.eps) ** 0.5 * g
        return w - lr * move, optimizer.rho * m + (1 - optimizer.rho) * move**2, v
    if type_name == "RMSprop":
        v = optimizer.alpha * v + (1 - optimizer.alpha) * g**2
        m = optimizer.momentum * m + g / (v**0.5 + optimizer.eps)
        return w - lr * m, m, v
    beta1, beta2 = optimizer.betas
    m = beta1 * m + (1 - beta1) * g
    if type_name == "Adamax":
        v = np.maximum(beta2 * v, abs(g) + optimizer.eps)
        return w - lr / (1 - beta1**t) * m / v, m, v
    v = beta2 * v + (1 - beta2) * g**2
    return w - lr * m / (1 - beta1**t) / ((v / (1 - beta2**t)) ** 0.5 + optimizer.eps), m, v


def apply_activation(activation, z):
    """An activation's output, and the function that backpropagates a gradient through it."""
    return ACTIVATIONS[activation][0](z), lambda dy: backpropagate_activation(activation, z, dy)


# A layer function takes (layer, x, its arrays, the pass's context). It returns its output, and a
# function from the output gradient to (the input gradient, each array's gradient with penalties).


def apply_dense(layer, x, arrays, run):
    kernel, *bias = arrays
    run.depth += 1
    z = run.logits = x @ kernel + sum(bias)
    y, back = apply_activation(layer.activation, z)

    def backward(dy, is_of_logits=False):
        dz = dy if is_of_logits else back(dy)
        penalty = layer.l1 * np.sign(kernel) + 2 * layer.l2 * kernel
        return dz @ kernel.T, [x.T @ dz + penalty, dz.sum(axis=0)][: len(arrays)]

    return y, backward


def apply_standardize(layer, x, arrays, run):
    return (x - run.mean) / run.std, lambda dy: (dy / run.std, [])


def apply_fourier_features(layer, x, arrays, run):
    angles = x @ run.frequencies
    run.depth += 1
    return np.hstack([np.sin(angles), np.cos(angles)]), lambda dy: (np.zeros_like(x), [])


def apply_input_features(layer, x, arrays, run):
    left, right = np.triu_indices(x.shape[1], 1)
    features = x, x**2, x[:, left] * x[:, right], np.sin(np.pi * x)
    chosen = True, layer.squares, layer.products, layer.sines
    y = np.hstack([feature for feature, is_on in zip(features, chosen, strict=True) if is_on])
    return y, lambda dy: (np.zeros_like(x), [])


def iterate_grid_corners(layer, x, length, entries):
    """For each corner of the rows' cells: the entry index and the interpolation weight."""
    position = x % 1 * length if layer.wrap else x.clip(0, 1) * (length - 1)
    for corner in product((0, 1), repeat=x.shape[1]):
        vertex = np.floor(position).astype(np.int64) + corner
        weight = (1 - abs(position - vertex)).prod(axis=1)
        if entries == length ** x.shape[1]:
            yield np.ravel_multi_index(vertex.T, [length] * x.shape[1], "wrap", "F"), weight
        else:
            parts = vertex % length * [1, 2654435761, 805459861, 3674653429][: x.shape[1]]
            yield np.bitwise_xor.reduce(parts % 2**32, axis=1) % entries, weight


def apply_grid(layer, x, arrays, run):
    run.depth += 1
    levels = [
        (table, list(iterate_grid_corners(layer, x, length, len(table))))
        for length, table in zip(layer.sides, arrays, strict=True)
    ]

    def backward(dy):
        gradient = [np.zeros_like(table) for table in arrays]
        for (_, corners), array_gradients, dx in zip(
            levels, gradient, np.hsplit(dy, layer.levels), strict=True
        ):
            for entry, weight in corners:
                np.add.at(array_gradients, entry, weight[:, None] * dx)
        return np.zeros_like(x), gradient

    mixes = [
        sum(weight[:, None] * table[index] for index, weight in corners)
        for table, corners in levels
    ]
    return np.hstack(mixes), backward


def apply_dropout(layer, x, arrays, run):
    mask = 1.0
    if layer.rate and run.key is not None:
        padded = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % 4)])
        stream = run.depth + 65_536 * run.dropouts.count(run.depth)
        run.dropouts.append(run.depth)
        mask = compute_dropout_mask(run.key, stream, run.positions, padded[0].size, layer.rate)
        mask = mask.reshape(padded.shape)[..., : x.shape[-1]]
    return x * mask, lambda dy: (dy * mask, [])


def multiply_along(axis, matrix, x):
    return np.moveaxis(np.tensordot(matrix, x, (1, axis)), 0, axis)


def resample(x, down, across):
    """Multiplies an image by a matrix along each axis. The gradient uses their transposes."""
    y = multiply_along(1, down, multiply_along(2, across, x))
    return y, lambda dy: (multiply_along(1, down.T, multiply_along(2, across.T, dy)), [])


def make_padding_matrix(length, before, after, mode):
    amounts = (max(before, 0), max(after, 0)), (0, 0)
    padded = np.pad(np.eye(length), amounts, "constant" if mode in ("zeros", "same") else mode)
    return padded[max(-before, 0) : len(padded) - max(-after, 0)]


def apply_pad(layer, x, arrays, run):
    down = make_padding_matrix(x.shape[1], layer.top, layer.bottom, layer.mode)
    return resample(x, down, make_padding_matrix(x.shape[2], layer.left, layer.right, layer.mode))


def apply_conv(layer, x, arrays, run):
    (kernel, *bias), strides = arrays, np.broadcast_to(layer.strides, 2)
    run.depth += 1
    matrices = []
    for length, window, stride in zip(x.shape[1:3], kernel.shape, strides, strict=False):
        total = max(window - (length % stride or stride), 0) * (layer.padding != "valid")
        mode = layer.padding.replace("valid", "zeros")
        matrices.append(make_padding_matrix(length, total // 2, total - total // 2, mode))
    padded, unpad = resample(x, *matrices)
    patches = sliding_window_view(padded, kernel.shape[:2], (1, 2))[:, :: strides[0], :: strides[1]]
    z = run.logits = np.einsum("nhwcij,ijcf->nhwf", patches, kernel) + sum(bias)
    y, back = apply_activation(layer.activation, z)

    def backward(dy, is_of_logits=False):
        dz, dx = dy if is_of_logits else back(dy), np.zeros_like(padded)
        for i, j in np.ndindex(kernel.shape[:2]):
            dx[:, i :: strides[0], j :: strides[1]][:, : z.shape[1], : z.shape[2]] += (
                dz @ kernel[i, j].T
            )
        penalty = layer.l1 * np.sign(kernel) + 2 * layer.l2 * kernel
        array_gradients = [
            np.einsum("nhwcij,nhwf->ijcf", patches, dz) + penalty,
            dz.sum(axis=(0, 1, 2)),
        ]
        return unpad(dx)[0], array_gradients[: len(arrays)]

    return y, backward


def apply_average_pool(layer, x, arrays, run):
    sides = zip(x.shape[1:3], np.broadcast_to(layer.size, 2), strict=True)
    return resample(x, *((np.arange(n) // k == np.arange(n // k)[:, None]) / k for n, k in sides))


def apply_max_pool(layer, x, arrays, run):
    size = tuple(np.broadcast_to(layer.size, 2))
    windows = sliding_window_view(x, size, (1, 2))[:, :: size[0], :: size[1]]
    windows = windows.reshape(*windows.shape[:4], -1)

    def backward(dy):
        dx, (n, h, w, c) = np.zeros_like(x), np.indices(dy.shape)
        i, j = np.divmod(windows.argmax(axis=-1), size[1])
        dx[n, h * size[0] + i, w * size[1] + j, c] = dy
        return dx, []

    return windows.max(axis=-1), backward


def apply_global_average_pool(layer, x, arrays, run):
    return x.mean(axis=(1, 2)), lambda dy: (dy[:, None, None] / x[0, ..., 0].size + 0 * x, [])


def apply_flatten(layer, x, arrays, run):
    return x.reshape(len(x), -1), lambda dy: (dy.reshape(x.shape), [])


def apply_pixel_shuffle(layer, x, arrays, run):
    (n, h, w, _), f = x.shape, layer.factor
    y = x.reshape(n, h, w, -1, f, f).transpose(0, 1, 4, 2, 5, 3).reshape(n, h * f, w * f, -1)
    return y, lambda dy: (
        dy.reshape(n, h, f, w, f, -1).transpose(0, 1, 3, 5, 2, 4).reshape(x.shape),
        [],
    )


def apply_upsample(layer, x, arrays, run):
    def matrix(length):
        if layer.method == "nearest":
            return np.eye(length).repeat(layer.factor, axis=0)
        centres = (np.arange(length * layer.factor) + 0.5) / layer.factor - 0.5
        return np.column_stack(
            [np.interp(centres, np.arange(length), basis) for basis in np.eye(length)]
        )

    return resample(x, *map(matrix, x.shape[1:3]))


def apply_affine(layer, x, arrays, run):
    (scale, shift), others = arrays, tuple(range(x.ndim - 1))
    run.depth += 1
    return x * scale + shift, lambda dy: (dy * scale, [(x * dy).sum(others), dy.sum(others)])


def apply_prelu(layer, x, arrays, run):
    factor, others = np.where(x > 0, 1, arrays[0]), tuple(range(x.ndim - 1))
    run.depth += 1
    return x * factor, lambda dy: (dy * factor, [(np.minimum(x, 0) * dy).sum(others)])


def apply_clip(layer, x, arrays, run):
    low = -np.inf if layer.low is None else layer.low
    high = np.inf if layer.high is None else layer.high
    return np.clip(x, low, high), lambda dy: (dy * (low <= x) * (x <= high), [])


def apply_standalone_activation(layer, x, arrays, run):
    run.logits = x
    y, back = apply_activation(layer.activation, x)
    return y, lambda dy, is_of_logits=False: (dy if is_of_logits else back(dy), [])


def apply_residual(layer, x, arrays, run):
    count = count_arrays(layer.layers)
    one, back_one = apply_layers(layer.layers, x, arrays[:count], run)
    other, back_other = apply_layers(layer.skip, x, arrays[count:], run)

    def backward(dy):
        (dx, gradient), (skip_dx, skip_gradient) = back_one(dy), back_other(dy)
        return dx + skip_dx, gradient + skip_gradient

    return one + other, backward


def count_arrays(layers):
    return sum(LAYERS[type(layer)][1](layer) for layer in layers)


def apply_layers(layers, x, arrays, run):
    arrays, backwards = iter(arrays), []
    for layer in layers:
        x, back = LAYERS[type(layer)][0](layer, x, list(islice(arrays, count_arrays([layer]))), run)
        backwards.append(back)

    def backward(dx, *is_of_logits):
        gradient = []
        for back in reversed(backwards):
            dx, array_gradients = back(dx, *is_of_logits)
            gradient, is_of_logits = array_gradients + gradient, ()
        return dx, gradient

    return x, backward


#: Each layer's function, and how many trained arrays it has.
LAYERS = {
    sl.Affine: (apply_affine, lambda _: 2),
    sl.PReLU: (apply_prelu, lambda _: 1),
    sl.Clip: (apply_clip, lambda _: 0),
    sl.Apply: (apply_standalone_activation, lambda _: 0),
    sl.Conv2D: (apply_conv, lambda layer: 1 + layer.bias),
    sl.Pad: (apply_pad, lambda _: 0),
    sl.AveragePool2D: (apply_average_pool, lambda _: 0),
    sl.MaxPool2D: (apply_max_pool, lambda _: 0),
    sl.GlobalAveragePool2D: (apply_global_average_pool, lambda _: 0),
    sl.Flatten: (apply_flatten, lambda _: 0),
    sl.PixelShuffle: (apply_pixel_shuffle, lambda _: 0),
    sl.Upsample: (apply_upsample, lambda _: 0),
    sl.Residual: (apply_residual, lambda layer: count_arrays([*layer.layers, *layer.skip])),
    sl.Dense: (apply_dense, lambda layer: 1 + layer.bias),
    sl.Standardize: (apply_standardize, lambda _: 0),
    sl.FourierFeatures: (apply_fourier_features, lambda _: 0),
    sl.InputFeatures: (apply_input_features, lambda _: 0),
    sl.Grid: (apply_grid, lambda layer: layer.levels),
    sl.Dropout: (apply_dropout, lambda _: 0),
}


class Reference:
    """A float64 reference implementation of a built model."""

    def __init__(self, model):
        self.layers, self.loss, self.seed = model.layers, model.loss, model.seed
        self.optimizer = model.optimizer
        self.weights = [array.astype(float) for array in model.get_weights()]
        has_fourier = any(isinstance(layer, sl.FourierFeatures) for layer in self.layers)
        self.frequencies = self.weights.pop(0) if has_fourier else None
        self.moments = [(0.0, 0.0)] * len(self.weights)
        self.steps = self.epochs = 0
        self.mean, self.std = 0.0, 1.0

    def get_weights(self):
        return [self.frequencies] * (self.frequencies is not None) + self.weights

    def forward(self, x, key=None, positions=None):
        """The outputs, the last layer's pre-activations, and the backward function."""
        run = SimpleNamespace(**vars(self), key=key, positions=positions, depth=0, dropouts=[])
        x = np.asarray(x, float)
        y, backward = apply_layers(self.layers, x[:, None] if x.ndim == 1 else x, self.weights, run)
        return y, run.logits, backward

    def predict(self, x):
        return self.forward(x)[0]

    def evaluate(self, x, t, row_weight=None):
        return self.compute_loss_and_gradient(x, t, row_weight)[0]

    def compute_loss_and_gradient(self, x, t, row_weight=None, key=None, positions=None):
        """`row_weight` is each row's weight in the loss. The gradient includes the penalties."""
        output, z, backward = self.forward(x, key, positions)
        row_weight = np.full(len(output), 1 / len(output)) if row_weight is None else row_weight
        t, y = np.asarray(t, float).reshape(*output.shape[:-1], -1), output.reshape(len(output), -1)
        if self.loss == "categorical_crossentropy":
            t = t if t.shape[-1] > 1 else (t == np.arange(output.shape[-1]))
            pixels = y.shape[1] // output.shape[-1]
            losses = -(t * log_softmax(z)).reshape(y.shape).sum(axis=1) / pixels
            dx = (y - t.reshape(y.shape)) / pixels
        elif self.loss == "binary_crossentropy":
            losses = (
                (t * np.logaddexp(0, -z) + (1 - t) * np.logaddexp(0, z))
                .reshape(y.shape)
                .mean(axis=1)
            )
            dx = (y - t.reshape(y.shape)) / y.shape[1]
        else:
            (value, derivative), t = OUTPUT_LOSSES[self.loss], t.reshape(y.shape)
            losses, dx = value(y, t).mean(axis=1), derivative(y, t) / y.shape[1]
        dx = (dx * row_weight[:, None]).reshape(output.shape)
        return losses @ row_weight, backward(dx, *[True] * (self.loss not in OUTPUT_LOSSES))[1]

    def step(self, x, t, row_weight=None, key=None, positions=None):
        loss, gradient = self.compute_loss_and_gradient(x, t, row_weight, key, positions)
        if self.optimizer.clip_norm:
            norm = math.sqrt(sum((g**2).sum() for g in gradient))
            gradient = [g * min(1, self.optimizer.clip_norm / (norm + 1e-6)) for g in gradient]
        self.steps += 1
        for index, g in enumerate(gradient):
            old = self.weights[index], *self.moments[index]
            new = apply_optimizer(self.optimizer, old[0], g, *old[1:], self.steps)
            if index < getattr(self.layers[0], "levels", 0):  # untouched entries do not change
                new = [np.where(g == 0, *pair) for pair in zip(old, new, strict=True)]
            self.weights[index], *self.moments[index] = new
        return loss

    def measure(self, x, weight):
        self.mean = np.average(x, axis=0, weights=weight)
        std = np.average((x - self.mean) ** 2, axis=0, weights=weight) ** 0.5
        self.std = np.where(std > 1e-12, std, 1)
        for index, column in enumerate(x[weight > 0].T):
            for mode in column.min(), column.max():
                others = weight * (x[:, index] != mode)
                if 0 < others.sum() <= weight.sum() / 2 + 1e-9:
                    self.std[index] = np.average((x[:, index] - mode) ** 2, weights=others) ** 0.5

    def fit(self, x, t, epochs, batch_size=None, shuffle=False, sample_weight=None):
        x, t, rows = np.asarray(x, float), np.asarray(t, float), len(x)
        weight = np.ones(rows) if sample_weight is None else sample_weight / np.mean(sample_weight)
        if isinstance(self.layers[0], sl.Standardize) and self.steps == 0:
            self.measure(
                x.reshape(-1, x.shape[-1] if x.ndim > 1 else 1),
                weight.repeat(x[0, ..., 0].size if x.ndim > 1 else 1),
            )
        history = []
        for _ in range(epochs):
            shuffles = shuffle and batch_size and batch_size < rows
            sequence = (
                compute_row_order(self.seed, self.epochs, rows) if shuffles else np.arange(rows)
            )
            key, total = derive_epoch_key(self.seed, self.epochs), 0.0
            for start in range(0, rows, batch_size or rows):
                batch = sequence[start : start + (batch_size or rows)]
                positions = start + np.arange(len(batch))
                loss = self.step(x[batch], t[batch], weight[batch] / len(batch), key, positions)
                total += loss * len(batch)
            history.append(total / rows)
            self.epochs += 1
        return history
