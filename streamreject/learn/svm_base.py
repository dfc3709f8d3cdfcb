"""Fitted scikit-learn SVMs, merged into one compiled base."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamreject.engine.kernel import Kernel
from streamreject.engine.part import Floats, Ints
from streamreject.engine.svm import OneVsOne, Svms


def compile_svms(
    X: Floats, y: Ints, gamma: float, classifier: Any, heads: Sequence[Any], rows: Sequence[Ints]
) -> Svms:
    """Merge SVMs that share `gamma`. The classifier may be None; head k was fitted on rows[k]."""
    supports = [used[head.support_] for head, used in zip(heads, rows, strict=True)]
    union = np.unique(
        np.concatenate([*supports, [] if classifier is None else classifier.support_])
    )
    union = union.astype(np.intp)
    union = union[np.argsort(y[union], kind="stable")]
    place = np.empty(len(X), np.intp)
    place[union] = np.arange(len(union))

    head_weights = np.zeros((len(heads), len(union)))
    for weights, head, support in zip(head_weights, heads, supports, strict=True):
        weights[place[support]] = head.dual_coef_[0]
    return Svms(
        kernel=Kernel(centres=X[union], gamma=gamma),
        classifier=None if classifier is None else _one_vs_one(classifier, place, y[union]),
        head_weights=head_weights,
        head_bias=np.array([head.intercept_[0] for head in heads]),
    )


def _one_vs_one(classifier: Any, place: Any, centre_classes: Ints) -> OneVsOne:
    n_classes = len(classifier.classes_)
    sign = -1 if n_classes == 2 else 1  # scikit-learn turns libsvm's binary machines round
    weights = np.zeros((n_classes - 1, len(centre_classes)))
    weights[:, place[classifier.support_]] = sign * classifier.dual_coef_
    bias = np.zeros((n_classes, n_classes))
    bias[np.triu_indices(n_classes, 1)] = sign * classifier.intercept_
    starts = np.searchsorted(centre_classes, np.arange(n_classes + 1)).astype(np.int32)
    return OneVsOne(starts=starts, weights=weights, bias=bias)
