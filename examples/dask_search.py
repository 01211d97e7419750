"""A grid search whose fits run on Dask workers, each with an OpenGL context of its own.

    pip install ".[sklearn]" "dask[distributed]"
    python examples/dask_search.py                      # two worker processes on this machine
    python examples/dask_search.py tcp://scheduler:8786 # your cluster

Workers need shaderlearn and an OpenGL driver. Give each one thread, because threads are serialised
on their process's context.
"""

import sys

import joblib
from dask.distributed import Client
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV

from shaderlearn.estimators import LogisticRegression


def create_client(address: str | None = None) -> Client:
    if address:
        return Client(address)
    return Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def run_search() -> GridSearchCV:
    grid = GridSearchCV(LogisticRegression(), {"C": [0.01, 0.1, 1, 10, 100]}, n_jobs=-1)
    with joblib.parallel_config(backend="dask"):
        return grid.fit(*load_breast_cancer(return_X_y=True))


if __name__ == "__main__":
    with create_client(*sys.argv[1:2]) as client:
        result = run_search()
        print(f"{len(client.nthreads())} workers: {result.best_params_}, {result.best_score_:.1%}")
