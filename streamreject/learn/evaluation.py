"""How a model does on labelled natives and on sets of foreign patterns."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from streamreject.engine.judge import UNCLAIMED
from streamreject.engine.model import UNKNOWN_CLASS, Model
from streamreject.engine.part import Bools, Floats, Ints
from streamreject.errors import StreamRejectError
from streamreject.learn.inputs import UNLABELLED_CLASS
from streamreject.learn.measures import Counts, error_reject_curve, leak_curve, quality_measures
from streamreject.learn.recalibration import features_for, truth_indices, warn_of_fitted_rows
from streamreject.learn.splits import fingerprints
from streamreject.tables import GARBAGE, Table

OTHER_LABELS = "other labels"


@dataclass(frozen=True)
class Curve:
    x: list[float]
    y: list[float]


@dataclass(frozen=True)
class ForeignSet:
    name: str
    synthetic: bool
    """Made by distorting the natives, so its leak is only an estimate of the real one."""
    count: int
    accepted: int
    leak: float
    measures: dict[str, Any]
    """With this set scaled to weigh as much as the natives."""
    leak_curve: Curve
    """Leak against native loss, counting only rejections as foreign."""


@dataclass(frozen=True)
class Evaluation:
    """Counts are of natives. Every rate is a share from 0 to 1, or None if it is undefined."""

    model: str
    classes: list[str]
    promised_native_loss: float
    promised_max_error: float | None
    count: int
    accepted: int
    correct: int
    foreign: int
    ambiguous: int
    unlabelled: int
    """Rows that were skipped."""
    native_loss: float
    error: float | None
    """The share of accepted natives that carry a wrong label."""
    mean_leak: float | None
    measures: dict[str, Any]
    """With all foreign sets pooled, and scaled to weigh as much as the natives."""
    foreign_sets: list[ForeignSet]
    confusion: list[list[int]]
    """A row for each true class; a column for each label given, and a last one for rejects."""
    error_reject_curve: Curve
    """The error among accepted natives against the share of natives rejected."""

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def evaluate(
    model: Model,
    table: Table,
    foreign: Mapping[str, Any] | None = None,
    *,
    synthetic: Collection[str] = (),
) -> Evaluation:
    """Measure `model` on rows that it was not trained on.

    `foreign` maps names to arrays or Tables, and `synthetic` names those that are distortions.
    Rows of `table` labelled "garbage", or with a label that the model lacks, are foreign too.
    A table with `predicted` labels measures the model as a guard of that engine.
    """
    truth = _truth(model, table)
    native = truth >= 0
    X = features_for(model, table)
    decisions = model.decide(X, table.predicted)
    warn_of_fitted_rows(model, fingerprints(X[native]), "the figures flatter it")
    accepted = decisions.accepted & native
    wrong = decisions.best != truth
    n_native, n_accepted = int(native.sum()), int(accepted.sum())
    natives = Counts(int((accepted & ~wrong).sum()), n_accepted, n_native - n_accepted, 0, 0)

    def measured(name: str, leaked: Bools, p_native: Floats) -> ForeignSet:
        count, fp = len(leaked), int(leaked.sum())
        if count == 0:
            raise StreamRejectError(f"the foreign set {name!r} has no rows")
        curve = Curve(*(axis.tolist() for axis in leak_curve(decisions.p_native[native], p_native)))
        measures = _measures(natives, fp, count)
        return ForeignSet(name, name in synthetic, count, fp, fp / count, measures, curve)

    sets = []
    for name, rows in (foreign or {}).items():
        claims = rows.predicted if isinstance(rows, Table) else None
        judged = model.decide(features_for(model, rows), claims)
        sets.append(measured(name, judged.accepted, judged.p_native))
    garbage = np.zeros(len(X), bool) if table.labels is None else table.labels == GARBAGE
    for name, rows in (GARBAGE, garbage), (OTHER_LABELS, (truth == UNKNOWN_CLASS) & ~garbage):
        if rows.any():
            sets.append(measured(name, decisions.accepted[rows], decisions.p_native[rows]))

    n_classes = len(model.classes)
    confusion = np.zeros((n_classes, n_classes + 1), int)
    np.add.at(confusion, (truth[native], np.where(accepted, decisions.best, -1)[native]), 1)
    kept = native & ~decisions.foreign
    lost = n_native - int(kept.sum())
    trade_off = error_reject_curve(decisions.confidence[kept], wrong[kept], lost)
    return Evaluation(
        model=model.id,
        classes=list(model.classes),
        promised_native_loss=model.calibration.native_loss,
        promised_max_error=model.calibration.max_error,
        count=n_native,
        accepted=n_accepted,
        correct=natives.cc,
        foreign=lost,
        ambiguous=natives.fn - lost,
        unlabelled=int((truth == UNCLAIMED).sum()),
        native_loss=lost / n_native,
        error=(n_accepted - natives.cc) / n_accepted if n_accepted else None,
        mean_leak=float(np.mean([each.leak for each in sets])) if sets else None,
        measures=_measures(natives, sum(s.accepted for s in sets), sum(s.count for s in sets)),
        foreign_sets=sets,
        confusion=confusion.tolist(),
        error_reject_curve=Curve(*(axis.tolist() for axis in trade_off)),
    )


def _measures(natives: Counts, leaked: int, n_foreign: int) -> dict[str, Any]:
    counts = natives._replace(fp=leaked, tn=n_foreign - leaked)
    return dict(quality_measures(*counts, balance=True))


def _truth(model: Model, table: Table) -> Ints:
    if table.labels is not None:
        truth = truth_indices(model, table.labels)
    elif model.classes == (UNLABELLED_CLASS,):
        truth = np.zeros(len(table), np.int32)
    else:
        raise StreamRejectError("evaluation needs labelled natives, and the table has no labels")
    if not (truth >= 0).any():
        found = next(filter(None, () if table.labels is None else table.labels), None)
        raise StreamRejectError(
            "no row of the table is labelled with one of the model's classes, such as "
            f"{model.classes[0]!r}; "
            + (f"its first label is {found!r}" if found else "it has none")
        )
    return truth
