"""A model, or its evaluation, in words."""

from typing import TYPE_CHECKING, Any

import numpy as np

from streamreject.engine.calibration import Calibration
from streamreject.engine.columns import OnColumns
from streamreject.engine.model import Model
from streamreject.errors import shown

if TYPE_CHECKING:
    from streamreject.learn.evaluation import Evaluation

FIELD_GLYPHS = 8
_MOST_NAMES = 20


def model_facts(model: Model) -> dict[str, Any]:
    """What a model is and what it promises, as JSON values."""
    used = model.judge.columns.tolist() if isinstance(model.judge, OnColumns) else None
    claimed = model.claimed_calibration
    return {
        "id": model.id,
        "content_hash": model.content_hash,
        "architecture": model.info.get("architecture"),
        "parameters": model.info.get("parameters", {}),
        "fitted_rows": model.info.get("fitted_rows"),
        "classes": list(model.classes),
        "feature_names": list(model.feature_names),
        "selected_features": used and [model.feature_names[column] for column in used],
        "asked_for": model.info.get("promise", {}),
        **_calibration_facts(model.calibration),
        "guard": claimed and _calibration_facts(claimed),
    }


def _calibration_facts(calibration: Calibration) -> dict[str, Any]:
    evidence = calibration.evidence
    foreign = evidence.strangeness > calibration.max_strangeness[evidence.best]
    unsure = evidence.confidence < calibration.min_confidence[evidence.best]
    accepted = ~foreign & ~unsure & (evidence.truth >= 0)
    wrong = (evidence.best != evidence.truth)[accepted]
    return {
        "native_loss": calibration.native_loss,
        "max_error": calibration.max_error,
        "calibration_rows": len(evidence.best),
        "held_out": evidence.held_out,
        "thresholds": len(calibration.pool_starts) - 1,
        "ambiguous_share": float(np.mean(unsure & ~foreign)),
        "error": float(wrong.mean()) if len(wrong) else None,
    }


def describe_model(model: Model) -> str:
    facts = model_facts(model)
    parameters = ", ".join(f"{name}={value}" for name, value in facts["parameters"].items())
    kind = "held-out" if facts["held_out"] else "cross-fitted"
    rows = {
        "model": model.id,
        "architecture": f"{facts['architecture']} ({parameters})",
        "classes": _listed(facts["classes"]),
        "features": _listed(facts["feature_names"]),
        "selected": facts["selected_features"] and _listed(facts["selected_features"]),
        "fitted on": facts["fitted_rows"] and f"{facts['fitted_rows']:,} rows",
        "calibrated on": f"{facts['calibration_rows']:,} {kind} rows",
        "native loss": _native_loss(facts),
        "ambiguous": facts["ambiguous_share"] and f"{_rate(facts['ambiguous_share'])} of natives",
        "error": facts["error"] is not None
        and len(model.classes) > 1
        and f"{_rate(facts['error'])} of the accepted calibration rows",
        "guard": facts["guard"]
        and f"calibrated on {facts['guard']['calibration_rows']:,} predicted labels",
    }
    lines = [f"{name:<14} {text}" for name, text in rows.items() if text]
    return "\n".join([*lines, "", *_meaning(facts)])


def _native_loss(facts: dict[str, Any]) -> str:
    loss = _rate(facts["native_loss"])
    if facts["asked_for"].get("native_loss", True) is None:
        return f"{loss}, as measured for the uncalibrated rule"
    if facts["asked_for"].get("per_class"):
        return f"{loss} in each class or pool of rare classes ({facts['thresholds']} in all)"
    return loss


def _meaning(facts: dict[str, Any]) -> list[str]:
    rejected = min(facts["native_loss"] + facts["ambiguous_share"], 1)
    sentences = [
        f"With {_rate(rejected)} of clean glyphs rejected, about "
        f"{1 - (1 - rejected) ** FIELD_GLYPHS:.0%} of clean {FIELD_GLYPHS}-glyph fields will "
        "hold at least one reject."
    ]
    if facts["max_error"] is not None:
        sentences.append(
            f"With 95% confidence, at most {_rate(facts['max_error'])} of accepted natives carry "
            "a wrong label. That says nothing of foreign patterns that leak through."
        )
    return sentences


def describe_evaluation(evaluation: "Evaluation") -> str:
    count, limit = evaluation.count, evaluation.promised_max_error
    lines = [
        f"model          {evaluation.model}",
        f"natives        {count:,}, of which {evaluation.accepted:,} accepted",
        f"native loss    {_rate(evaluation.native_loss)} "
        f"(calibrated for {_rate(evaluation.promised_native_loss)})",
        f"ambiguous      {_rate(evaluation.ambiguous / count)}",
        f"error          {_rate(evaluation.error)} of accepted natives"
        + (f" (limit {_rate(limit)})" if limit else ""),
    ]
    if evaluation.unlabelled:
        lines.append(f"skipped        {evaluation.unlabelled:,} unlabelled rows")

    columns: list[tuple[str, dict[str, Any]]] = [
        (shown(each.name) + "*" * each.synthetic, {"leak": each.leak} | each.measures)
        for each in evaluation.foreign_sets
    ]
    if len(columns) != 1:
        foreign = sum(each.count for each in evaluation.foreign_sets)
        leaked = sum(each.accepted for each in evaluation.foreign_sets)
        pooled = {"leak": leaked / foreign} if foreign else {}
        columns.append(("pooled" if foreign else "natives", pooled | evaluation.measures))
    table = [["", *(title for title, _ in columns)]] + [
        [name.replace("_", " "), *(_rate(values[name]) for _, values in columns)]
        for name in columns[0][1]
    ]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines.append("")
    for name, *cells in table:
        lines.append("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
    if any(each.synthetic for each in evaluation.foreign_sets):
        lines += ["", "* Distorted natives: only an estimate of how real foreign patterns leak."]
    return "\n".join(lines)


def _rate(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def _listed(names: list[str]) -> str:
    more = " ..." if len(names) > _MOST_NAMES else ""
    return f"{len(names)}: {' '.join(map(shown, names[:_MOST_NAMES]))}{more}"
