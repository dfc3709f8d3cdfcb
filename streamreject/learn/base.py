"""What all architectures share: splitting the natives, calibrating, deciding and saving."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import starmap
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from streamreject.atomic import PathLike
from streamreject.engine.columns import OnColumns
from streamreject.engine.features import label_text
from streamreject.engine.judge import Judge, Verdicts
from streamreject.engine.model import Decisions, Model
from streamreject.engine.part import Floats, Ints
from streamreject.engine.scaling import Scaling
from streamreject.errors import StreamRejectError
from streamreject.learn import recalibration
from streamreject.learn.calibration import (
    DEFAULT_NATIVE_LOSS,
    Promise,
    as_evidence,
    calibration_from,
    claimed_evidence,
    guard_calibration,
    require_share,
    verdicts_on,
)
from streamreject.learn.inputs import (
    UNLABELLED_CLASS,
    encode_claims,
    encode_labels,
    feature_names,
    one_per_row,
    plain_errors,
    require_count,
    with_reject_label,
)
from streamreject.learn.progress import Progress, silent, within
from streamreject.learn.scaling import fit_scaling
from streamreject.learn.selection import chosen_columns, widened
from streamreject.learn.splits import (
    ALWAYS_FITTED,
    Splitter,
    fingerprints,
    first_copies,
    left_out_folds,
    rows_to_hold_out,
    usual_folds,
)


@dataclass(kw_only=True, repr=False, eq=False)
class RejectingClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that is trained on natives alone, and rejects what is unlike them.

    An architecture is a dataclass subclass that names itself and implements `_fit_judge`.
    """

    architecture: ClassVar[str]
    fewest_classes: ClassVar[int] = 2
    """An architecture that sets this to 1 also trains without labels."""
    rows_times_folds: ClassVar[int] = 40_000
    """Sets the usual number of folds. Higher for a judge whose scores shift with its rows."""

    native_loss: float | None = DEFAULT_NATIVE_LOSS
    """The share of natives that may be rejected as foreign. None keeps the paper's own rule."""
    max_error: float | None = None
    """The share of accepted natives that may be mislabelled, promised with 95% confidence."""
    per_class: bool = False
    """Hold each class to `native_loss`, and not just all of them together."""
    ambiguity: Any = None
    """One of Bounsiar's rules, to label what the rejector lets through."""
    selector: Any = None
    """A scikit-learn feature selector. The model still takes every feature."""
    folds: int | None = None
    """For cross-fitting. None takes from 5 to 20, the more the smaller the table."""
    holdout: float | None = None
    """The share of rows to calibrate on and never fit. None cross-fits where that will do."""
    reject_label: Any = None
    """What `predict` gives a rejected row: by default -1 among numbers, "rejected" among text."""
    random_state: int | None = 0

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        groups: Iterable[object] | None = None,
        predicted: Iterable[object] | None = None,
        collected: Iterable[object] | None = None,
        progress: Progress = silent,
    ) -> Self:
        """Fit and calibrate on natives. The other arguments have one entry a row.

        `groups` names the writer or document, and makes the native loss hold for unseen ones.
        `predicted` is another engine's label, and calibrates the model for guarding that engine.
        `collected` marks rows picked from the rejects, which are fitted but set no threshold.
        """
        promise = Promise(self.native_loss, self.max_error, self.per_class)
        promise.check_suits(self.architecture)
        X, classes, y = self._checked(X, y)
        names = feature_names(self)
        labels = tuple(map(label_text, classes))
        n_rows, n_classes = len(X), len(classes)
        claimed = encode_claims(predicted, labels, n_rows)
        picked = np.zeros(n_rows, bool)
        if collected is not None:
            picked = one_per_row("collected", collected, n_rows).astype(bool)
        if groups is not None:
            groups = one_per_row("groups", groups, n_rows)

        prints = fingerprints(X)
        splitter = Splitter(prints, y, groups, picked, check_random_state(self.random_state))
        distinct = first_copies(prints, y, claimed) == np.arange(n_rows)  # a copy is no evidence
        guarding = bool((claimed[~picked] >= 0).any())
        held_out = rows_to_hold_out(splitter, distinct, self.holdout, self.max_error, guarding)
        fitted = ~held_out

        if self.selector is None:
            columns = np.arange(X.shape[1], dtype=np.int32)
        else:
            columns = chosen_columns(self.selector, X[fitted], y[fitted], within(progress, 0, 0.5))
            progress = within(progress, 0.5, 1)
        scaling = self._fit_scaling(X[np.ix_(fitted, columns)], y[fitted])
        scaled = scaling.apply(X[:, columns])

        progress("fitting", 0.0)
        claims = None
        if held_out.any():
            judge = self._fit_whole(scaled[fitted], y[fitted], n_classes, progress)
            rows = held_out & distinct
            evidence = as_evidence(verdicts_on(judge, scaled[rows]), y[rows], held_out=True)
            claims = claimed_evidence(judge, scaled[rows], y[rows], claimed[rows])
        else:
            usual = usual_folds(int(distinct.sum()), self.rows_times_folds)
            folds = splitter.folds(self.folds or usual)
            # An architecture's shortcut knows nothing of the rule behind it.
            cross_fit = self._cross_fit if self.ambiguity is None else self._fit_fold_by_fold
            judge, verdicts = cross_fit(scaled, y, n_classes, folds, progress)
            rows = (folds != ALWAYS_FITTED) & distinct
            evidence = as_evidence(Verdicts(*(v[rows] for v in verdicts)), y[rows], held_out=False)

        if self.selector is not None:
            judge = OnColumns(columns=columns, inner=judge)
            scaling = widened(scaling, columns, X.shape[1])
        self.model_ = Model(
            feature_names=names,
            classes=labels,
            scaling=scaling,
            judge=judge,
            calibration=calibration_from(evidence, promise, judge, n_classes),
            claimed_calibration=guard_calibration(claims, promise, judge, n_classes),
            info={
                "architecture": self.architecture,
                "parameters": _described(self),
                "promise": promise.as_json(),
                "fitted_rows": int(fitted.sum()),
                "fitted_sketch": [*recalibration.sketch(prints[fitted])],
            },
        )
        self.classes_ = classes
        progress("done", 1.0)
        return self

    def calibrate(self, X: Any = None, y: Any = None, *, predicted: Any = None) -> Self:
        """Apply the present `native_loss`, `max_error` and `per_class`, without refitting.

        `X` holds natives that were not fitted. Without it, the last calibration's scores serve.
        """
        check_is_fitted(self)
        self.model_ = recalibration.calibrate(
            self.model_,
            X,
            y,
            predicted=predicted,
            native_loss=self.native_loss,
            max_error=self.max_error,
            per_class=self.per_class,
        )
        return self

    def decide(self, X: Any, predicted: Iterable[object] | None = None) -> Decisions:
        """Each row's status, label and p-value, exactly as the stream gives them."""
        check_is_fitted(self)
        if not hasattr(X, "columns"):  # the model matches a data frame by name, in any order
            with plain_errors():
                X = validate_data(self, X, reset=False, dtype=np.float64)
        return self.model_.decide(X, predicted)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class, or `reject_label`."""
        decisions = self.decide(X)
        labels = with_reject_label(self.classes_, self.reject_label)
        return labels[np.where(decisions.accepted, decisions.best, -1)]

    def save(self, path: PathLike) -> None:
        check_is_fitted(self)
        self.model_.save(path)

    def _fit_judge(self, X: Floats, y: Ints, n_classes: int, progress: Progress) -> Judge:
        """Fit the architecture on scaled rows and class indices. Every class has a row."""
        raise NotImplementedError

    def _fit_scaling(self, X: Floats, y: Ints) -> Scaling:
        return fit_scaling(X, y)

    def _cross_fit(
        self, X: Floats, y: Ints, n_classes: int, folds: Ints, progress: Progress
    ) -> tuple[Judge, Verdicts]:
        """A judge fitted on every row, and each row's verdict from one that never saw its fold.

        The verdicts on rows whose fold is ALWAYS_FITTED are ignored.
        """
        return self._fit_fold_by_fold(X, y, n_classes, folds, progress)

    def _fit_fold_by_fold(
        self, X: Floats, y: Ints, n_classes: int, folds: Ints, progress: Progress
    ) -> tuple[Judge, Verdicts]:
        left_out = left_out_folds(folds)
        step = 1 / (len(left_out) + 1)
        judge = self._fit_whole(X, y, n_classes, within(progress, 0, step))

        def fit_without(number: int, fold: int) -> Judge:
            stage = f"fold {number} of {len(left_out)}: "
            report = within(progress, number * step, (number + 1) * step, stage)
            report("fitting", 0.0)
            return self._fit_whole(X[folds != fold], y[folds != fold], n_classes, report)

        return judge, blind_verdicts(starmap(fit_without, enumerate(left_out, 1)), X, folds)

    def _fit_whole(self, X: Floats, y: Ints, n_classes: int, progress: Progress) -> Judge:
        """The architecture's judge, with the ambiguity rule behind it."""
        if self.ambiguity is None:
            return self._fit_judge(X, y, n_classes, progress)
        rejector = self._fit_judge(X, y, n_classes, within(progress, 0, 0.5))
        rule = clone(self.ambiguity)
        judge: Judge = rule.behind(rejector, X, y, n_classes, within(progress, 0.5, 1))
        return judge

    def _checked(self, X: Any, y: Any) -> tuple[Floats, NDArray[Any], Ints]:
        require_share("holdout", self.holdout)
        if self.folds is not None:
            require_count("folds", self.folds, 2)
        if self.ambiguity is not None and not hasattr(self.ambiguity, "behind"):
            raise StreamRejectError(
                f"ambiguity must be a rule such as ChowRejector(), not {self.ambiguity!r}"
            )
        with plain_errors():
            check_random_state(self.random_state)
            if y is None and self.fewest_classes == 1:
                X = validate_data(self, X, dtype=np.float64, order="C")
                y = np.full(len(X), UNLABELLED_CLASS)
            else:
                X, y = validate_data(self, X, y, dtype=np.float64, order="C")
        classes, y = encode_labels(y)
        if len(classes) < self.fewest_classes:
            raise StreamRejectError(
                f"the {self.architecture} architecture needs at least {self.fewest_classes} "
                f"classes, and the data has {len(classes)} class{'es' * (len(classes) > 1)}"
            )
        with_reject_label(classes, self.reject_label)  # a clash should not wait for `predict`
        return X, classes, y

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.fewest_classes > 1
        return tags


def blind_verdicts(judges: Iterable[Judge], X: Floats, folds: Ints) -> Verdicts:
    """Each row's verdict from the judge that lacks its fold; one judge for each fold, in order."""
    columns = [*np.zeros((2, len(X)), np.int32), *np.zeros((3, len(X)))]
    for fold, judge in zip(left_out_folds(folds), judges, strict=True):
        rows = folds == fold
        for column, values in zip(columns, verdicts_on(judge, X[rows]), strict=True):
            column[rows] = values
    return Verdicts(*columns)


def _described(estimator: RejectingClassifier) -> dict[str, JsonValue]:
    """The parameters that shaped the judge, in words that are the same on every run."""
    described: dict[str, JsonValue] = {}
    for name, value in estimator.get_params(deep=False).items():
        if value is not None and name not in {*Promise.__annotations__, "reject_label", "n_jobs"}:
            plain = value.item() if isinstance(value, np.generic) else value
            is_scalar = isinstance(plain, str | int | float)
            described[name] = (
                plain if is_scalar else getattr(value, "architecture", type(value).__name__)
            )
    return described
