"""New thresholds for a trained model, without fitting anything."""

from collections.abc import Iterable
from dataclasses import replace
from types import EllipsisType
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from streamreject.engine.calibration import Evidence
from streamreject.engine.features import as_matrix, default_names
from streamreject.engine.judge import UNCLAIMED
from streamreject.engine.model import UNKNOWN_CLASS, Model
from streamreject.engine.part import Floats, Ints
from streamreject.errors import StreamRejectError
from streamreject.learn.calibration import (
    Promise,
    as_evidence,
    calibration_from,
    claimed_evidence,
    guard_calibration,
    verdicts_on,
    warn,
)
from streamreject.learn.inputs import UNLABELLED_CLASS, one_per_row
from streamreject.learn.splits import fingerprints, first_copies
from streamreject.tables import GARBAGE, Table

_SKETCH_SIZE = 64


def calibrate(
    model: Model,
    X: Any = None,
    y: Iterable[object] | None = None,
    *,
    predicted: Iterable[object] | None = None,
    native_loss: float | EllipsisType | None = ...,
    max_error: float | EllipsisType | None = ...,
    per_class: bool | EllipsisType = ...,
) -> Model:
    """A copy of `model` with new thresholds. Whatever is not given stays as it was.

    `X` holds natives that the model was not fitted on; a Table brings its own labels. Without
    it, the scores that the model keeps from its last calibration are used. None turns
    `max_error` off, and puts the architecture's own rule in the place of `native_loss`.
    """
    asked = {"native_loss": native_loss, "max_error": max_error, "per_class": per_class}
    changes: dict[str, Any] = {name: value for name, value in asked.items() if value is not ...}
    promise = replace(promise_of(model), **changes)
    promise.check_suits(model.info.get("architecture"))
    own = model.calibration.evidence
    claimed = model.claimed_calibration.evidence if model.claimed_calibration else None
    if isinstance(X, Table):
        unbiased = ~X.collected
        y, predicted = (None if c is None else c[unbiased] for c in (X.labels, X.predicted))
        X = features_for(model, X)[unbiased]
    if X is not None:
        own, newly_claimed = _evidence_from(model, X, y, predicted)
        claimed = newly_claimed or claimed
    judge, n_classes = model.judge, len(model.classes)
    return model.replace(
        calibration=calibration_from(own, promise, judge, n_classes),
        claimed_calibration=guard_calibration(claimed, promise, judge, n_classes),
        info=model.info | {"promise": promise.as_json()},
    )


def promise_of(model: Model) -> Promise:
    calibration = model.calibration
    implied = Promise(calibration.native_loss or None, calibration.max_error, False)
    return replace(implied, **cast(dict[str, Any], model.info.get("promise", {})))


def features_for(model: Model, rows: Any) -> Floats:
    """The features of an array, a data frame or a Table, in the model's order."""
    if isinstance(rows, Table):
        names = rows.feature_names or ()
        by_name = model.has_named_features and names != default_names(len(names))
        rows = dict(zip(names, rows.X.T, strict=True)) if by_name else rows.X
    return np.ascontiguousarray(as_matrix(rows, model.feature_names), np.float64)


def truth_indices(model: Model, labels: Iterable[object]) -> Ints:
    """Indices of true labels. To a model trained without labels, all but garbage is native."""
    if model.classes == (UNLABELLED_CLASS,):
        return np.array([UNKNOWN_CLASS if label == GARBAGE else 0 for label in labels], np.int32)
    return model.class_indices(labels)


def sketch(prints: NDArray[np.int64]) -> list[int]:
    """A small sample of the fitted rows' hashes, by which a table can be told to hold them."""
    return [int(value) for value in np.unique(prints)[:_SKETCH_SIZE]]


def warn_of_fitted_rows(model: Model, prints: NDArray[np.int64], consequence: str) -> None:
    fitted = cast(list[int], model.info.get("fitted_sketch", []))
    found = np.isin(fitted, prints).sum()
    if found > 2:
        warn(
            f"about {found / len(fitted):.0%} of the rows that the model was fitted on are among "
            f"these, so {consequence}"
        )


def _evidence_from(
    model: Model, X: Any, y: Iterable[object] | None, predicted: Iterable[object] | None
) -> tuple[Evidence, Evidence | None]:
    X = features_for(model, X)
    if not np.isfinite(X).all():
        raise StreamRejectError("features: the rows hold NaN or an infinite value")
    truth = claimed = np.full(len(X), UNCLAIMED, np.int32)
    if y is not None:
        truth = truth_indices(model, one_per_row("y", y, len(X)))
    if predicted is not None:
        claimed = model.class_indices(one_per_row("predicted", predicted, len(X)))

    prints = fingerprints(X)
    usable = truth >= 0 if (truth != UNCLAIMED).any() else np.ones(len(X), bool)
    if not usable.any():
        raise StreamRejectError(
            "no row can be calibrated on: that takes natives of the model's classes, not collected"
        )
    if n_foreign := (truth == UNKNOWN_CLASS).sum():
        warn(f"skipped {n_foreign:,} rows whose labels are not among the model's classes")
    warn_of_fitted_rows(model, prints[usable], "it will lose more natives than it promises")
    usable &= first_copies(prints, truth, claimed) == np.arange(len(X))

    scaled, truth = model.scaling.apply(X[usable]), truth[usable]
    return (
        as_evidence(verdicts_on(model.judge, scaled), truth, held_out=True),
        claimed_evidence(model.judge, scaled, truth, claimed[usable]),
    )
