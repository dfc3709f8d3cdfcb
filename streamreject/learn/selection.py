"""Forward feature selection, after section 4.1.1 of Homenda et al."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from streamreject.engine.part import Bools, Floats, Ints
from streamreject.engine.scaling import Scaling
from streamreject.errors import StreamRejectError
from streamreject.learn.inputs import encode_labels, plain_errors, require_count
from streamreject.learn.progress import Progress, silent
from streamreject.learn.splits import Splitter, fingerprints, left_out_folds

_FOLDS = 3


@dataclass(repr=False, eq=False)
class ForwardSelector(SelectorMixin, BaseEstimator):
    """Adds, one at a time, the feature that most raises a classifier's cross-validated accuracy.

    Constant features are dropped, and so is any that is correlated with one already chosen, so
    fewer than `n_features` may be left. `order_` lists them as they were chosen.
    """

    n_features: int = 24
    max_correlation: float = 0.95
    estimator: Any = None
    """The classifier that judges a set of standardised features. None is an RBF SVM."""
    max_rows: int = 1000
    """The search uses a random sample of this size."""
    shortlist: int = 32
    """After the first round, only this many are tried: those that gained most when last tried."""
    random_state: int | None = 0

    def fit(self, X: Any, y: Any, progress: Progress = silent) -> Self:
        self._check_parameters()
        with plain_errors():
            X, y = validate_data(self, X, y, dtype=np.float64)
        random = check_random_state(self.random_state)
        sample = random.permutation(len(X))[: self.max_rows]
        X, (classes, y) = X[sample], encode_labels(y[sample])
        if len(classes) < 2:
            raise StreamRejectError("feature selection needs labels of more than one class")
        folds = Splitter(fingerprints(X), y, None, np.zeros(len(y), bool), random).folds(_FOLDS)
        available = np.ptp(X, axis=0) > 0
        X = scale(X)

        order: list[int] = []
        accuracy, gains = 0.0, np.zeros(X.shape[1])
        while len(order) < self.n_features and available.any():
            tried = np.flatnonzero(available)
            if order:
                tried = tried[np.argsort(-gains[tried], kind="stable")[: self.shortlist]]
            for feature in tried:
                progress(f"selecting feature {len(order) + 1}", len(order) / self.n_features)
                gains[feature] = self._accuracy(X[:, [*order, feature]], y, folds) - accuracy
            best = int(tried[gains[tried].argmax()])
            order.append(best)
            accuracy += gains[best]
            available &= np.abs(X[:, best] @ X) / len(X) <= self.max_correlation
            available[best] = False
        self.order_ = np.array(order, np.intp)
        return self

    def _accuracy(self, X: Floats, y: Ints, folds: Ints) -> float:
        classifier = SVC(C=10) if self.estimator is None else self.estimator
        right = 0
        for fold in left_out_folds(folds):
            rows = folds == fold
            right += np.sum(clone(classifier).fit(X[~rows], y[~rows]).predict(X[rows]) == y[rows])
        return right / len(y)

    def _check_parameters(self) -> None:
        for name in ("n_features", "max_rows", "shortlist"):
            require_count(name, getattr(self, name), 1)
        if not 0 < self.max_correlation <= 1:
            raise StreamRejectError(
                f"max_correlation must be above 0 and at most 1, not {self.max_correlation!r}"
            )

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.order_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def chosen_columns(selector: Any, X: Floats, y: Ints, progress: Progress) -> Ints:
    """The columns that a copy of any scikit-learn selector keeps."""
    listener = {"progress": progress} if has_fit_parameter(selector, "progress") else {}
    columns: Ints = clone(selector).fit(X, y, **listener).get_support(indices=True)
    if len(columns) == 0:
        raise StreamRejectError("the selector kept no feature")
    return columns


def widened(scaling: Scaling, columns: Ints, n_features: int) -> Scaling:
    """The scaling of the chosen columns, for records that carry every feature."""
    centre, scale = np.zeros(n_features), np.ones(n_features)
    centre[columns], scale[columns] = scaling.centre, scaling.scale
    return Scaling(centre=centre, scale=scale)
