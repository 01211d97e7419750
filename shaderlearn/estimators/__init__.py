"""scikit-learn estimators that train in fragment shaders."""

from ..extras import require_extra

with require_extra("sklearn"):
    from .logistic import LogisticRegression
    from .mlp_classifier import MLPClassifier
    from .mlp_regressor import MLPRegressor

__all__ = ["LogisticRegression", "MLPClassifier", "MLPRegressor"]
