import warnings

import sklearn
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

warnings.simplefilter("ignore", ConvergenceWarning)
sklearn.set_config(assume_finite=True)


def train(work, x, y):
    def run():
        start = iter(work.initialize_weights())
        model = MLPClassifier(
            work.widths[1:-1],
            work.activation,
            alpha=0,
            batch_size=work.batch,
            learning_rate_init=work.rate,
            max_iter=work.epochs,
            shuffle=False,
            n_iter_no_change=work.epochs,
        )
        model._init_coef = lambda *_: (next(start), next(start))
        model.fit(x, y)
        return [
            array for pair in zip(model.coefs_, model.intercepts_, strict=True) for array in pair
        ]

    return run


def optimum(work, x, y):
    def run():
        fitted = LogisticRegression().fit(x, y)
        return [fitted.coef_.T, fitted.intercept_]

    return run
