"""XOR with an output for each class, trained until the loss is under 0.001."""

import numpy as np

import shaderlearn as sl
from shaderlearn import plots

X, y = [(0, 0), (0, 1), (1, 0), (1, 1)], [0, 1, 1, 0]


def train_model(seed, optimizer, restarts=16):
    layers = [sl.Dense(2, sl.LeakyReLU(0.005)), sl.Dense(2, sl.LeakyReLU(0.005))]
    model = sl.Sequential(layers, "euclidean", optimizer, seed=seed)
    history = model.fit(X, np.eye(2)[y], 20_000, None, target_loss=0.001, restarts=restarts)
    return model, history


model, history = train_model(0, sl.RMSprop(0.001, alpha=0.99))
print(f"loss {history.loss[-1]:.5f} after {len(history.loss)} epochs")

field = plots.decision_chart(model.predict, X, y, "XOR, two outputs")
plots.side_by_side(field, history.plot()).save("xor_two_outputs.png")
