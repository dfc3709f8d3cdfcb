"""Cross-validated choice of a base's parameters (Homenda et al., section 4.2)."""

from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.svm import SVC

from streamreject.engine.part import Floats, Ints

_MOST_ROWS = 4_000
_TRIAL_TREES = 50


def tuned_parameters(
    model: Any, X: Floats, y: Ints, folds: int, seed: int | None, n_jobs: int | None
) -> dict[str, Any]:
    """The most accurate parameters near those of an SVM or a forest. A tie keeps its own."""
    if isinstance(model, SVC):
        grid: dict[str, list[Any]] = {
            "C": [model.C * factor for factor in (1, 0.1, 10)],
            "gamma": [model.gamma * factor for factor in (1, 2, 0.5, 4, 0.25)],
        }
    else:
        trees = min(model.n_estimators, _TRIAL_TREES)
        model, n_jobs = clone(model).set_params(n_estimators=trees, n_jobs=n_jobs), 1
        widths = (np.sqrt(X.shape[1]) * factor for factor in (1, 0.5, 2))
        grid = {"max_features": [*dict.fromkeys(int(np.clip(w, 1, X.shape[1])) for w in widths)]}
    rows = np.random.default_rng(seed).permutation(len(X))[:_MOST_ROWS]
    search = GridSearchCV(model, grid, cv=KFold(min(folds, len(rows))), refit=False, n_jobs=n_jobs)
    with parallel_config(backend="threading"):
        return dict(search.fit(X[rows], y[rows]).best_params_)
