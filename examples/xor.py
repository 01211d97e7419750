"""XOR on the smallest network that can learn it. One initialization often fails, so try 32."""

import shaderlearn as sl
from shaderlearn import plots

X, y = [(0, 0), (0, 1), (1, 0), (1, 1)], [0, 1, 1, 0]


def train_model(seed, restarts=32):
    layers = [sl.Dense(2, "sigmoid"), sl.Dense(1, "sigmoid")]
    model = sl.Sequential(layers, "mse", sl.Adam(0.1), seed=seed)
    return model, model.fit(X, y, epochs=100, restarts=restarts)


model, history = train_model(seed=0)
print("XOR:", model.predict(X)[:, 0].round(2))

field = plots.decision_chart(model.predict, X, y, "XOR")
plots.side_by_side(field, history.plot()).save("xor.png")
