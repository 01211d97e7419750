import shaderlearn as sl

from ..workloads import FilterWorkload, Workload


def create_model(work: Workload) -> sl.Sequential:
    *hidden, outputs = work.widths[1:]
    layers = [sl.Dense(units, work.activation, init="glorot") for units in hidden]
    layers.append(sl.Dense(outputs, "softmax" if outputs > 1 else "sigmoid"))
    if isinstance(work, FilterWorkload):
        layers = [*(sl.Conv2D(units, 3, work.activation) for units in hidden), sl.Conv2D(outputs)]
    model = sl.Sequential(layers, optimizer=sl.Adam(work.rate), seed=0)
    model.set_weights(work.initialize_weights())
    return model


def train(work, x, y):
    def run():
        model = create_model(work)
        model.fit(x, y, work.epochs, work.batch, shuffle=False, restarts=work.starts)
        if work.rows == 4:
            model.predict(x)
        return model.get_weights()

    return run


restarts = train_filter = train


def predict(work, x, y):
    model = create_model(work)
    return lambda: model.predict(x)


apply_filter = predict


def optimum(work, x, y):
    from shaderlearn.estimators import LogisticRegression

    def run():
        fitted = LogisticRegression().fit(x, y)
        return [fitted.coef_.T, fitted.intercept_]

    return run
