"""Checks on what callers hand to an estimator, and labels in the caller's own type."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets

from streamreject.engine.features import default_names, is_blank, label_text
from streamreject.engine.judge import UNCLAIMED
from streamreject.engine.part import Ints
from streamreject.errors import StreamRejectError

UNLABELLED_CLASS = "native"


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn scikit-learn's complaints about data into one line, without the data."""
    try:
        yield
    except ValueError as error:
        first, *rest = str(error).splitlines() or [""]
        advice = [line for line in rest if line.startswith("Reshape")]
        raise StreamRejectError(" ".join([first, *advice])) from error


def require_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or value < least:
        raise StreamRejectError(f"{name} must be a whole number from {least}, not {value!r}")


def require_positive(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise StreamRejectError(f"{name} must be a positive number, not {value!r}")


def one_per_row(name: str, values: Iterable[object], n_rows: int) -> NDArray[np.object_]:
    if getattr(values, "shape", None) == (n_rows, 1):
        values = np.asarray(values)[:, 0]
    column = np.fromiter(values, dtype=object)
    if len(column) != n_rows:
        raise StreamRejectError(f"{name}: {len(column):,} values for {n_rows:,} rows")
    return column


def feature_names(estimator: Any) -> tuple[str, ...]:
    """The names of the features that scikit-learn has just validated, as a model stores them."""
    given = getattr(estimator, "feature_names_in_", default_names(estimator.n_features_in_))
    names = tuple(name.strip() for name in given)
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise StreamRejectError(f"more than one feature is named {name!r}")
    return names


def encode_labels(y: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The sorted classes, and each row's index among them."""
    if y.dtype.kind in "OU" and any(map(is_blank, y)):
        raise StreamRejectError("y: some rows have no label")
    if y.dtype.kind == "S" or (y.dtype.kind == "O" and any(isinstance(v, str | bytes) for v in y)):
        y = np.array([label_text(label) for label in y], dtype=object)
    else:
        with plain_errors():
            check_classification_targets(y)
    classes, indices = np.unique(y, return_inverse=True)
    return classes, indices.astype(np.int32)


def encode_claims(predicted: Iterable[object] | None, labels: Sequence[str], n_rows: int) -> Ints:
    """The index of each label that another engine gave; UNCLAIMED where it is not a class."""
    claims = np.full(n_rows, UNCLAIMED, np.int32)
    if predicted is not None:
        index = {label: position for position, label in enumerate(labels)}
        for row, claim in enumerate(one_per_row("predicted", predicted, n_rows)):
            if not is_blank(claim):
                claims[row] = index.get(label_text(claim), UNCLAIMED)
    return claims


def with_reject_label(classes: NDArray[Any], reject_label: object) -> NDArray[Any]:
    """The classes and then the label of a rejected row, in a type that holds both."""
    labels = classes.tolist()
    is_text = isinstance(labels[0], str)
    if reject_label is None and is_text:
        reject_label = "rejected"
        while reject_label in labels:
            reject_label = f"_{reject_label}"
    elif reject_label is None:
        reject_label = min(*labels, 0) - 1
    elif reject_label in labels:
        raise StreamRejectError(f"reject_label {reject_label!r} is also a class")
    mixed = classes.dtype == object or isinstance(reject_label, str) != is_text
    return np.array([*labels, reject_label], dtype=object if mixed else None)
