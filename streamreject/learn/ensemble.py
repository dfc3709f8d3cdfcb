"""What the architectures of Homenda et al. share: fitting a classifier and heads on one base."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from streamreject.engine.bases import NO_HEAD, Base
from streamreject.engine.estimators import as_input
from streamreject.engine.features import label_text
from streamreject.engine.part import Floats, Ints
from streamreject.engine.scaling import Scaling
from streamreject.errors import StreamRejectError
from streamreject.learn import estimator_base
from streamreject.learn.base import RejectingClassifier
from streamreject.learn.forest_base import compile_forests
from streamreject.learn.inputs import require_count, require_positive
from streamreject.learn.progress import Progress
from streamreject.learn.scaling import fit_scaling
from streamreject.learn.svm_base import compile_svms
from streamreject.learn.tuning import tuned_parameters

PRO, CONTRA = 1, -1
Sides = NDArray[np.int8]
"""A head's task: for each training row PRO, CONTRA, or 0 to leave it out."""


class Members(NamedTuple):
    """Fitted scikit-learn models, and the base that was made from them."""

    classifier: Any
    heads: list[Any]
    head_rows: list[Ints]
    base: Base


@dataclass(kw_only=True, repr=False, eq=False)
class EnsembleRejector(RejectingClassifier):
    """An architecture that is put together from ordinary classifiers."""

    rows_times_folds = 80_000

    base: Any = "svm"
    """'svm', 'forest' or a scikit-learn classifier. A fitted one is kept, and gives the labels."""
    C: float = 10.0
    """The cost of the SVMs."""
    gamma: float | None = None
    """The SVMs' kernel width on scaled features, whose mean variance is 1. None is 1/features."""
    trees: int = 300
    """How many trees each forest has."""
    tune: bool = False
    """Choose C and gamma, or the forests' features per split, by cross-validation."""
    n_jobs: int | None = -1
    """How many SVMs or trees to fit at once; -1 is one for each core."""

    def _checked(self, X: Any, y: Any) -> tuple[Floats, NDArray[Any], Ints]:
        self._check_base()
        came_as_frame = hasattr(X, "columns")
        X, classes, y = super()._checked(X, y)
        self._classes = classes
        self._columns = self._frame_columns(came_as_frame)
        self.tuned_params_: dict[str, Any] = {}
        return X, classes, y

    def _check_base(self) -> None:
        require_count("trees", self.trees, 1)
        require_positive("C", self.C)
        if self.n_jobs not in (None, -1):
            require_count("n_jobs", self.n_jobs, 1)
        if self.gamma is not None:
            require_positive("gamma", self.gamma)
        if not self._has_own_base and self.base in ("svm", "forest"):
            return
        if isinstance(self.base, type) or not (
            hasattr(self.base, "__sklearn_tags__") and is_classifier(self.base)
        ):
            raise StreamRejectError(
                f"base must be 'svm', 'forest' or a scikit-learn classifier, not {self.base!r}"
            )
        if self.tune:
            raise StreamRejectError(
                "tune knows only 'svm' and 'forest': pass a GridSearchCV as base"
            )
        if self._has_fitted_base and self.selector is not None:
            raise StreamRejectError("a fitted base needs all its features, so it takes no selector")

    def _frame_columns(self, came_as_frame: bool) -> tuple[str, ...] | None:
        """The names by which a user's pipeline may pick its columns."""
        if not self._has_own_base or self.selector is not None or not find_spec("pandas"):
            return None
        ours = getattr(self, "feature_names_in_", None)
        if not self._has_fitted_base:
            return tuple(ours) if came_as_frame and ours is not None else None
        theirs = getattr(self.base, "feature_names_in_", None)
        width = getattr(self.base, "n_features_in_", self.n_features_in_)
        renamed = ours is not None and theirs is not None and list(ours) != list(theirs)
        if renamed or width != self.n_features_in_:
            raise StreamRejectError("the fitted base takes other features, or in another order")
        return None if theirs is None else tuple(theirs)

    @property
    def _has_own_base(self) -> bool:
        return not isinstance(self.base, str)

    @property
    def _has_fitted_base(self) -> bool:
        return self._has_own_base and estimator_base.is_fitted(self.base)

    @property
    def _labels(self) -> list[str]:
        return [label_text(label) for label in self._classes]

    def _fit_scaling(self, X: Floats, y: Ints) -> Scaling:
        return Scaling.identity(X.shape[1]) if self._has_own_base else super()._fit_scaling(X, y)

    def _distance_scaling(self, X: Floats) -> Scaling:
        """What makes distances meaningful. A user's own base gets raw features, which may not."""
        return fit_scaling(X) if self._has_own_base else Scaling.identity(X.shape[1])

    def _fit_members(
        self, X: Floats, y: Ints, tasks: Sequence[Sides], progress: Progress, classify: bool
    ) -> Members:
        """Fit a head for each task and, if asked, a classifier of `y`."""
        n_classes = len(self._classes)
        blank = self._blank_model(X, y if n_classes > 1 else np.argmax(tasks, axis=0), progress)
        head_rows = [np.flatnonzero(sides).astype(np.int32) for sides in tasks]
        jobs: list[tuple[Any, Any]] = [
            (rows, (sides[rows] == PRO).astype(np.int32))
            for rows, sides in zip(head_rows, tasks, strict=True)
        ]
        keeps_classifier = classify and self._has_fitted_base
        if classify and not keeps_classifier:
            jobs.insert(0, (slice(None), y))
        heads = self._fit_copies(blank, X, jobs, progress)

        classifier, order = None, np.arange(n_classes, dtype=np.int32)
        if keeps_classifier:
            classifier = estimator_base.unwrapped(self.base)
            order = estimator_base.class_order(classifier, self._labels)
        elif classify:
            classifier = heads.pop(0)

        base: Base
        if self._has_own_base:
            base = estimator_base.pack_estimators(classifier, heads, order, self._columns)
        elif self.base == "svm":
            base = compile_svms(X, y, blank.gamma, classifier, heads, head_rows)
        else:
            base = compile_forests(n_classes, classifier, heads)
        return Members(classifier, heads, head_rows, base)

    def _blank_model(self, X: Floats, y: Ints, progress: Progress) -> Any:
        if self._has_own_base:
            return estimator_base.seeded_clone(self.base, self.random_state)
        if self.base == "svm":
            model = SVC(C=self.C, gamma=self.gamma or 1 / X.shape[1])
        else:
            model = RandomForestClassifier(self.trees, random_state=self.random_state)
        if self.tune and not self.tuned_params_:  # once; the folds reuse the result
            progress("tuning", 0.0)
            self.tuned_params_ = tuned_parameters(
                model, X, y, self.folds or 5, self.random_state, self.n_jobs
            )
        return model.set_params(**self.tuned_params_)

    def _fit_copies(
        self, blank: Any, X: Floats, jobs: Sequence[tuple[Any, Any]], progress: Progress
    ) -> list[Any]:
        def fit(rows: Any, targets: Ints) -> Any:
            model, data = clone(blank), as_input(X[rows], self._columns)
            if self.base != "forest":
                return model.fit(data, targets)
            return model.set_params(n_jobs=self.n_jobs).fit(data, targets).set_params(n_jobs=None)

        # A forest spreads its own trees over the cores. A user's estimator may share a random
        # generator between threads, as liblinear does.
        n_jobs = self.n_jobs if self.base == "svm" else 1
        pool = Parallel(n_jobs=n_jobs, backend="threading", return_as="generator")
        models = []
        for model in pool(delayed(fit)(*job) for job in jobs):
            models.append(model)
            progress("fitting", len(models) / len(jobs))
        return models


def head_table(lines: Sequence[Sequence[int]]) -> Ints:
    """Each class's heads, as an architecture stores them."""
    table = np.full((len(lines), max(map(len, lines))), NO_HEAD, np.int32)
    for row, heads in zip(table, lines, strict=True):
        row[: len(heads)] = heads
    return table
