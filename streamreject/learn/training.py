"""Training by the name of an architecture."""

import importlib
import logging
from collections import Counter
from collections.abc import Iterable
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamreject.engine.features import is_blank, label_text
from streamreject.engine.model import Model
from streamreject.errors import StreamRejectError, shown
from streamreject.learn.base import RejectingClassifier
from streamreject.learn.inputs import one_per_row
from streamreject.learn.progress import Progress, silent
from streamreject.tables import GARBAGE, Table

log = logging.getLogger(__name__)

_TYPO_ROWS = 2
ARCHITECTURES = {
    "auto": "auto.AutoRejector",
    "global": "pro_contra.GlobalRejector",
    "local": "pro_contra.LocalRejector",
    "embedded": "pro_contra.EmbeddedRejector",
    "clusters": "pro_contra.ClusterRejector",
    "one-class": "one_class.OneClassRejector",
    "centroid": "one_class.CentroidRejector",
    "chow": "ambiguity.ChowRejector",
    "two-thresholds": "ambiguity.TwoThresholdRejector",
    "parzen": "ambiguity.ParzenRejector",
    "kernel-pair": "ambiguity.KernelPairRejector",
}


def estimator_class(architecture: str) -> type[RejectingClassifier]:
    if architecture not in ARCHITECTURES:
        raise StreamRejectError(
            f"unknown architecture {architecture!r}: choose from {', '.join(ARCHITECTURES)}"
        )
    module, name = ARCHITECTURES[architecture].split(".")
    found: type[RejectingClassifier] = getattr(
        importlib.import_module(f"{__package__}.{module}"), name
    )
    return found


def is_rule(name: str) -> bool:
    """Whether `name` is one of the ambiguity rules, which can sit behind a rejector."""
    return name in ARCHITECTURES and hasattr(estimator_class(name), "behind")


def make_estimator(architecture: str = "auto", **parameters: Any) -> RejectingClassifier:
    """The unfitted estimator for an architecture. `ambiguity` may be the name of a rule."""
    estimator = estimator_class(architecture)()
    known = estimator.get_params(deep=False)
    for name in parameters:
        if name not in known:
            raise StreamRejectError(f"{name} does not apply to the {architecture} architecture")
    if isinstance(rule := parameters.get("ambiguity"), str):
        seed = parameters.get("random_state", estimator.random_state)
        parameters["ambiguity"] = estimator_class(rule)(random_state=seed)
    estimator.set_params(**parameters)
    return estimator


def train(
    X: Any,
    y: Iterable[object] | None = None,
    architecture: str = "auto",
    *,
    groups: Iterable[object] | None = None,
    predicted: Iterable[object] | None = None,
    collected: Iterable[object] | None = None,
    progress: Progress = silent,
    **parameters: Any,
) -> Model:
    """Fit and calibrate a model on natives. `parameters` are those of the estimator.

    `X` is an array, a data frame or a Table, which brings its own labels and other columns.
    Rows that are unlabelled or labelled "garbage" are left out.
    """
    estimator = make_estimator(architecture, **parameters)
    given = {"y": y, "groups": groups, "predicted": predicted, "collected": collected}
    names = None
    if isinstance(X, str | PathLike):
        raise StreamRejectError("X: expected rows; read a file with streamreject.tables.read_table")
    if isinstance(X, Table):
        own = (X.labels, X.groups, X.predicted, X.collected)
        given = {
            name: fallback if column is None else column
            for (name, column), fallback in zip(given.items(), own, strict=True)
        }
        X, names = X.X, X.feature_names
    columns = {
        name: one_per_row(name, column, X.shape[0] if hasattr(X, "shape") else len(X))
        for name, column in given.items()
        if column is not None
    }
    if "y" in columns:
        X, columns = _labelled_natives(X, columns)
    elif estimator.fewest_classes > 1:
        raise StreamRejectError(
            f"the {architecture} architecture needs labels, and there are none: name their "
            "column, or choose one that trains without, such as auto or clusters"
        )
    model = estimator.fit(X, progress=progress, **columns).model_
    return model.replace(feature_names=names) if names else model


def without_labels(table: Table) -> Table:
    """The rows as natives of no class, less garbage and rejects that nobody has labelled."""
    keep = ~table.collected
    if table.labels is not None:
        keep = (keep | table.labels.astype(bool)) & (table.labels != GARBAGE)
    groups = None if table.groups is None else table.groups[keep]
    return Table(table.X[keep], table.feature_names, groups=groups, collected=table.collected[keep])


def _labelled_natives(
    X: Any, columns: dict[str, NDArray[Any]]
) -> tuple[Any, dict[str, NDArray[Any]]]:
    keep = np.array([not is_blank(v) and label_text(v) != GARBAGE for v in columns["y"]], bool)
    if not keep.any():
        raise StreamRejectError(f"none of the {len(keep):,} rows is labelled with a class")
    if not keep.all():
        X = X[keep] if hasattr(X, "shape") else np.asarray(X)[keep]
    _question_labels(columns["y"][keep])
    kept = {name: column[keep] for name, column in columns.items()}
    if not any(isinstance(label, str | bytes) for label in kept["y"]):
        kept["y"] = np.array(kept["y"].tolist())  # numbers again, so that they sort as numbers
    return X, kept


def _question_labels(labels: Iterable[object]) -> None:
    """Point out what is more often a slip than meant."""
    sizes = Counter(map(label_text, labels))
    rare = [shown(label) for label, size in sizes.items() if size <= _TYPO_ROWS]
    if len(sizes) == 1:
        log.warning("every row has the label %s, so the model has one class", shown(*sizes))
    elif rare and max(sizes.values()) > 10 * _TYPO_ROWS:
        log.warning("these classes have only a row or two; typos? %s", " ".join(rare[:20]))
