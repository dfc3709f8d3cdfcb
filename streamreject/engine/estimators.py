"""A user's own scikit-learn models as a base. Only a model of this kind needs scikit-learn."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from pydantic import ValidationInfo, model_validator

from streamreject.engine.bases import Base, Ranking, Reading, ask_head_by_head, rank_scores
from streamreject.engine.part import (
    Bools,
    Bytes,
    Floats,
    Ints,
    require,
    require_indices,
    require_shape,
)

_TIE_BREAK = 1e-12  # scikit-learn gives a tie to the first class, which is contra


class Estimators(Base):
    kind = "estimator-base"
    archive: Bytes
    """The list [classifier or None, head, head, ...] in the format of skops."""
    sklearn_version: str
    class_order: Ints
    """For each of the classifier's `classes_`, its index among the model's classes."""
    columns: tuple[str, ...] | None
    """Where set, the estimators take a data frame with these columns."""

    @model_validator(mode="after")
    def _open(self, info: ValidationInfo) -> Self:
        # There is a context only when a file is read. Otherwise this process made the archive.
        if "_models" not in vars(self):
            trusted = info.context["trusted"] if info.context else None
            vars(self)["_models"] = _unpack(self.archive.tobytes(), self.sklearn_version, trusted)
        return self

    @property
    def classifier(self) -> Any:
        return vars(self)["_models"][0]

    @property
    def heads(self) -> list[Any]:
        return list(vars(self)["_models"][1:])

    def check(self, n_features: int, n_classes: int) -> None:
        wanted = [(head, 2) for head in self.heads]
        if self.classifies:
            wanted.append((self.classifier, n_classes))
            require_shape("class_order", self.class_order, n_classes)
            require_indices("class_order", self.class_order, n_classes)
            require(len(set(self.class_order)) == n_classes, "class_order repeats a class")
        for model, n_known in wanted:
            name = type(model).__name__
            require(hasattr(model, "predict"), f"{name} is not a classifier")
            require(len(getattr(model, "classes_", ())) == n_known, f"{name} has other classes")
            width = getattr(model, "n_features_in_", n_features)
            require(width == n_features, f"{name} takes {width} features, not {n_features}")
        require(self.columns is None or len(self.columns) == n_features, "columns do not fit")

    def read(self, X: Floats, exact: bool) -> Reading:
        return _EstimatorReading(self, X)

    @property
    def n_heads(self) -> int:
        return len(self.heads)

    @property
    def classifies(self) -> bool:
        return self.classifier is not None


def as_input(X: Floats, columns: tuple[str, ...] | None) -> Any:
    """The rows as an estimator takes them. A copy, since a pipeline may work in place."""
    if columns is None:
        return X.copy()
    import pandas

    return pandas.DataFrame(X, columns=list(columns), copy=True)


def _unpack(archive: bytes, version: str, trusted: list[str] | None) -> list[Any]:
    import sklearn
    import skops.io

    require(
        version == sklearn.__version__,
        f"its estimator was saved with scikit-learn {version}, and this is {sklearn.__version__}: "
        "install that version, or train again",
    )
    try:
        unusual = skops.io.get_untrusted_types(data=archive)
        unnamed = [name for name in unusual if trusted is not None and name not in trusted]
        models = None if unnamed else skops.io.loads(archive, trusted=unusual)
    except Exception as error:  # rebuilding runs the estimator's own code, which may raise anything
        raise ValueError(f"the estimator cannot be rebuilt: {error!r}") from error
    require(
        not unnamed,
        "its estimator holds types outside the safe list; if you trust the file, name them in "
        f"trusted={unnamed}, or pass --trust TYPE for each",
    )
    require(isinstance(models, list) and models, "the archive holds no list of estimators")
    return list(models or ())


class _EstimatorReading(Reading):
    def __init__(self, base: Estimators, X: Floats) -> None:
        self._base, self._X = base, X
        self.rounding = np.zeros(len(X))

    def classify(self) -> Ranking:
        model, order = self._base.classifier, self._base.class_order
        answers = self._ask(lambda rows: _label_and_scores(model, rows), self._X, 1 + len(order))
        best = order[np.nan_to_num(answers[:, 0]).astype(np.intp)]
        return rank_scores(answers[:, 1 + np.argsort(order)], best)

    def strangeness(self, table: Ints, lines: Ints, need: int) -> Floats:
        return ask_head_by_head(self._head_scores, table, lines, need)

    def _head_scores(self, head: int, chosen: Bools) -> Floats:
        model, X = self._base.heads[head], self._X[chosen]
        return self._ask(lambda rows: _binary_score(model, rows)[:, None], X, 1)[:, 0]

    def _ask(self, question: Callable[[Any], Floats], X: Floats, width: int) -> Floats:
        """A row that the estimator refuses scores NaN, which rejects it and spares the others."""
        try:
            return question(as_input(X, self._base.columns))
        except ValueError:
            if len(X) == 1:
                return np.full((1, width), np.nan)
            return np.concatenate(
                [self._ask(question, half, width) for half in np.array_split(X, 2)]
            )


def _binary_score(model: Any, rows: Any) -> Floats:
    """Positive for the second class. Margins come first: probabilities saturate."""
    if hasattr(model, "decision_function"):
        return np.asarray(model.decision_function(rows), dtype=np.float64).ravel() - _TIE_BREAK
    if hasattr(model, "predict_proba"):
        pro = model.predict_proba(rows)[:, 1]
    else:
        pro = model.predict(rows) == model.classes_[1]
    return 2 * np.asarray(pro, dtype=np.float64) - 1 - _TIE_BREAK


def _label_and_scores(model: Any, rows: Any) -> Floats:
    """Each row's predicted class as a position in `classes_`, then a score for every class."""
    chosen = np.asarray(model.predict(rows.copy())).reshape(-1, 1) == np.asarray(model.classes_)
    scores = chosen
    if chosen.shape[1] == 2:
        scores = np.outer(_binary_score(model, rows), [-0.5, 0.5])
    elif hasattr(model, "predict_proba"):
        scores = model.predict_proba(rows)
    elif hasattr(model, "decision_function"):
        margins = model.decision_function(rows)
        scores = margins if margins.shape == chosen.shape else chosen  # some give one for each pair
    return np.column_stack([chosen.argmax(axis=1), scores]).astype(np.float64)
