"""One step of backpropagation, small enough to check on paper."""

import numpy as np

import shaderlearn as sl
from shaderlearn import plots

layers = [sl.Dense(2, "tanh", bias=False), sl.Dense(1, bias=False)]
model = sl.Sequential(layers, "euclidean", sl.SGD(0.2))
model.set_weights([[[1, 0.2], [-3, 1]], [[1], [-1]]])

xs = np.linspace(0.5, 1.5, 50)
line = np.column_stack([xs, np.full(50, 0.1)])
before = model.predict(line)

model.fit([(1, 0.1)], [0.5], epochs=1)
hidden, output = model.get_weights()
print("hidden weights", hidden.round(2), "output weights", output.round(2), sep="\n")

chart = plots.Chart("One step towards the target", (0.5, 1.5), (0, 0.7), "first input")
chart.curve(xs, before, "before").curve(xs, model.predict(line), "after").points([1], [0.5], [2])
chart.picture().save("step_by_hand.png")
