"""One sigmoid neuron, whose whole state is a single pixel: (w0, w1, bias, cost)."""

import numpy as np

import shaderlearn as sl
from shaderlearn import plots

below = [(0.1, 0.2), (0.3, 0.35), (0.5, 0.1), (0.7, 0.3), (0.9, 0.15)]
above = [(0.1, 0.7), (0.3, 0.9), (0.5, 0.65), (0.7, 0.85), (0.9, 0.7)]
X, y = np.array(below + above), [0] * 5 + [1] * 5

model = sl.Sequential([sl.Dense(1, "sigmoid", init=0.001)], "binary_crossentropy", sl.SGD(1.0))
trainer = model.trainer(X, y)

costs = []
for frame in range(1, 501):
    trainer.step()
    costs.append(trainer.cost)
    if frame % 100 == 0:
        pixel = np.frombuffer(trainer.parameters.read(), np.float32)
        print(f"step {frame}: (w0, w1, bias, cost) = {pixel.round(3)}")

predictions = model.predict([(0.9, 0.25), (0.9, 0.75)])[:, 0]
print("probability of class 1 at (0.9, 0.25) and (0.9, 0.75):", predictions.round(3))

field = plots.decision_chart(model.predict, X, y, "One neuron")
plots.side_by_side(field, plots.loss_chart({"cost": costs}, "step")).save("one_neuron.png")
