"""A trained model and its decisions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, JsonValue, model_validator

from streamreject.atomic import PathLike
from streamreject.engine import modelfile
from streamreject.engine.calibration import ACCEPTED, AMBIGUOUS, FOREIGN, Calibration
from streamreject.engine.features import as_matrix, is_blank, is_unnamed, label_text
from streamreject.engine.judge import UNCLAIMED, Judge, Shortcut
from streamreject.engine.part import Bools, Bytes, Floats, Ints, Part, require
from streamreject.engine.scaling import Scaling
from streamreject.errors import StreamRejectError

UNKNOWN_CLASS = -2
_CHUNK_ROWS = 4096  # bounds the scorers' working memory


@dataclass(slots=True)
class Decisions:
    """Arrays with one entry a row. `best` and `second` index `classes`."""

    classes: NDArray[np.object_]
    status: Bytes
    p_native: Floats
    best: Ints
    second: Ints
    strangeness: Floats
    confidence: Floats

    def __len__(self) -> int:
        return len(self.status)

    @property
    def accepted(self) -> Bools:
        return np.asarray(self.status == ACCEPTED)

    @property
    def foreign(self) -> Bools:
        return np.asarray(self.status == FOREIGN)

    @property
    def ambiguous(self) -> Bools:
        return np.asarray(self.status == AMBIGUOUS)

    @property
    def nearest(self) -> NDArray[np.object_]:
        """The label that each row would get if none were rejected."""
        return self.classes[self.best]

    @property
    def labels(self) -> NDArray[np.object_]:
        """The label of each accepted row, and None for a rejected one."""
        labels = self.nearest
        labels[~self.accepted] = None
        return labels

    def _columns(self) -> tuple[NDArray[Any], ...]:
        return self.status, self.p_native, self.best, self.second, self.strangeness, self.confidence

    def _overwrite(self, rows: NDArray[Any], other: "Decisions", chosen: Any = ...) -> None:
        for column, values in zip(self._columns(), other._columns(), strict=True):
            column[rows] = values[chosen]


class Model(Part):
    """Scaling, a judge and its calibration. Immutable, and safe to share between threads."""

    kind = "model"
    feature_names: tuple[str, ...] = Field(min_length=1)
    classes: tuple[str, ...] = Field(min_length=1)
    scaling: Scaling
    judge: Judge
    calibration: Calibration
    claimed_calibration: Calibration | None = None
    """For rows that come with another engine's label, if training saw such labels."""
    info: dict[str, JsonValue] = Field(default_factory=dict)
    """How the model was trained, for `inspect`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        n_features, n_classes = len(self.feature_names), len(self.classes)
        require(len(set(self.feature_names)) == n_features, "two features share a name")
        require(len(set(self.classes)) == n_classes, "two classes share a label")
        self.scaling.check(n_features)
        self.judge.check(n_features, n_classes)
        self.calibration.check(n_classes)
        if self.claimed_calibration:
            self.claimed_calibration.check(n_classes)
        return self

    def __repr__(self) -> str:
        return f"<Model {self.id}: {len(self.feature_names)} features, {len(self.classes)} classes>"

    __str__ = __repr__

    def __getstate__(self) -> dict[Any, Any]:
        vars(self).pop("_shortcut", None)  # or a pickle would hold compiled code
        return super().__getstate__()

    @cached_property
    def content_hash(self) -> str:
        return modelfile.content_hash(self)

    @property
    def id(self) -> str:
        """The name that outcomes know this model by."""
        return self.content_hash[:8]

    @cached_property
    def has_named_features(self) -> bool:
        return not is_unnamed(self.feature_names)

    def save(self, path: PathLike) -> None:
        modelfile.write(self, path)

    def class_indices(self, labels: Iterable[object]) -> Ints:
        """Each label's index in `classes`: UNCLAIMED for none, UNKNOWN_CLASS for a foreign one."""
        index = self._class_index
        return np.array(
            [
                UNCLAIMED if is_blank(label) else index.get(label_text(label), UNKNOWN_CLASS)
                for label in labels
            ],
            dtype=np.int32,
        )

    def decide(self, X: Any, predicted: Iterable[object] | None = None) -> Decisions:
        """Label or reject each row of an array or a data frame.

        `predicted` holds another engine's label for each row, or None. Such a row is judged
        against that class, and is never relabelled.
        """
        matrix = as_matrix(X, self.feature_names)
        if predicted is None and len(matrix) == 1 and (shortcut := self._shortcut):
            out = _empty_columns(1)
            if shortcut(np.ascontiguousarray(matrix, float), *out):
                return Decisions(self._labels, *out)
        if predicted is None and 0 < len(matrix) <= _CHUNK_ROWS:  # the usual case, spared the loop
            return self._settle(self._scaled(matrix, 0), None, self.calibration)
        claimed = None if predicted is None else self.class_indices(predicted)
        if claimed is not None and len(claimed) != len(matrix):
            raise StreamRejectError(f"predicted: {len(claimed)} labels for {len(matrix)} rows")
        if len(matrix) == 0:
            return Decisions(self._labels, *_empty_columns(0))
        chunks = []
        for start in range(0, len(matrix), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            scaled = self._scaled(matrix[rows], start)
            if claimed is None:
                chunks.append(self._settle(scaled, None, self.calibration))
            else:
                chunks.append(self._guard(scaled, claimed[rows]))
        columns = zip(*(chunk._columns() for chunk in chunks), strict=True)
        return Decisions(self._labels, *map(np.concatenate, columns))

    def _scaled(self, X: Floats, first_row: int) -> Floats:
        scaled, finite = self.scaling.apply_and_check(X)
        if not finite:
            row, column = np.argwhere(~np.isfinite(X))[0]
            raise StreamRejectError(
                f"features: {self.feature_names[column]!r} is {X[row, column]} "
                f"in row {first_row + row}"
            )
        return scaled

    def _settle(self, X: Floats, claimed: Ints | None, calibration: Calibration) -> Decisions:
        """Decide in float32, then look again in float64 at the rows that rounding could tip.

        BLAS rounds differently for different batch shapes, so without the second look a
        decision could depend on the batch.
        """
        decisions, in_doubt = self._look(X, claimed, calibration, exact=False)
        if len(in_doubt):
            claims = None if claimed is None else claimed[in_doubt]
            again, _ = self._look(X[in_doubt], claims, calibration, exact=True)
            decisions._overwrite(in_doubt, again)
        return decisions

    def _look(
        self, X: Floats, claimed: Ints | None, calibration: Calibration, exact: bool
    ) -> tuple[Decisions, Ints]:
        best, second, strangeness, confidence, _ = verdicts = self.judge.judge(X, claimed, exact)
        status, p_native, in_doubt = calibration.apply(verdicts)
        decisions = Decisions(self._labels, status, p_native, best, second, strangeness, confidence)
        return decisions, in_doubt

    def _guard(self, X: Floats, claimed: Ints) -> Decisions:
        """Judge rows against another engine's labels."""
        known = claimed >= 0
        calibration = self.claimed_calibration or self.calibration
        decisions = self._settle(X, np.maximum(claimed, UNCLAIMED), calibration)
        (rows,) = (~known | (decisions.status == FOREIGN)).nonzero()
        if len(rows):
            own = self._settle(X[rows], None, self.calibration)
            # A glyph that is native to another class is the engine's slip, not a foreign pattern.
            slips = known[rows] & (own.status != FOREIGN) & (own.best != claimed[rows])
            decisions.status[rows[slips]] = AMBIGUOUS
            decisions.p_native[rows[slips]] = own.p_native[slips]
            unclaimed = ~known[rows]
            decisions._overwrite(rows[unclaimed], own, unclaimed)
        # No native carries a label outside the classes.
        decisions.status[claimed == UNKNOWN_CLASS] = FOREIGN
        decisions.p_native[claimed == UNKNOWN_CLASS] = 0.0
        return decisions

    @cached_property
    def _shortcut(self) -> Shortcut | None:
        shortcut, scaling = self.judge.shortcut(), (self.scaling.centre, self.scaling.scale)
        return shortcut and partial(shortcut, scaling, self.calibration.tables)

    @cached_property
    def _labels(self) -> NDArray[np.object_]:
        return np.array(self.classes, dtype=object)

    @cached_property
    def _class_index(self) -> dict[str, int]:
        return {label: index for index, label in enumerate(self.classes)}


def _empty_columns(n: int) -> tuple[Bytes, Floats, Ints, Ints, Floats, Floats]:
    empty = np.empty
    return empty(n, np.uint8), empty(n), empty(n, np.int32), empty(n, np.int32), empty(n), empty(n)


def load(path: PathLike, *, trusted: Sequence[str] = ()) -> Model:
    """Open a model file.

    `trusted` names the types, beyond a safe list, that a user's own estimator may contain.
    """
    model, digest = modelfile.read(path, {"trusted": list(trusted)})
    if not isinstance(model, Model):
        raise StreamRejectError(f"{path} is not a usable model: it holds something else")
    vars(model)["content_hash"] = digest
    return model
