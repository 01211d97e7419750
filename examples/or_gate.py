"""OR, with a callback that evaluates the model after every epoch."""

import numpy as np

import shaderlearn as sl
from shaderlearn import plots

X, y = [(0, 0), (0, 1), (1, 0), (1, 1)], [0, 1, 1, 1]
grid = np.indices((10, 10)).reshape(2, -1).T / 9

model = sl.Sequential([sl.Dense(1, "sigmoid")], "mse", sl.Adam(0.1), seed=0)
frames = []
history = model.fit(
    X, y, epochs=100, callbacks=[lambda model, history: frames.append(model.predict(grid))]
)

predictions = model.predict(X)[:, 0]
print("OR:", predictions.round(2))
print(f"class 1 covers {np.mean(frames[0] > 0.5):.0%} of the grid at first, then", end=" ")
print(f"{np.mean(frames[-1] > 0.5):.0%}")

field = plots.decision_chart(model.predict, X, y, "OR")
plots.side_by_side(field, history.plot()).save("or_gate.png")
