"""The Wisconsin breast-cancer table and Fisher's irises, as they ship with scikit-learn.

Five folds hold out every row once, so the score does not depend on one split.
"""

import numpy as np
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.model_selection import StratifiedKFold

import shaderlearn as sl
from shaderlearn import plots


def cross_validate(name, load, layers):
    X, y = load(return_X_y=True)
    histories = []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        model = sl.Sequential([sl.Standardize(), *layers], optimizer=sl.Adam(0.01), seed=0)
        histories.append(model.fit(X[train], y[train], 60, 16, validation_data=(X[test], y[test])))
    accuracy = np.mean([history.val_accuracy[-1] for history in histories])
    print(f"{name}: {accuracy:.1%} of held-out rows")
    return accuracy, histories[0].plot()


cancer, left = cross_validate(
    "breast cancer", load_breast_cancer, [sl.Dense(1, "sigmoid", l2=0.002)]
)
iris, right = cross_validate("iris", load_iris, [sl.Dense(8, "tanh"), sl.Dense(3, "softmax")])
plots.side_by_side(left, right).save("real_tables.png")
