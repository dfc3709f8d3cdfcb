"""The page of an evaluation: measures, the two trade-off curves and the confusion matrix."""

from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup

from streamreject.report.charts import BLUE, INK, SERIES, chart
from streamreject.report.pages import render

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from streamreject.learn.evaluation import Evaluation

_CLASSES_SHOWN = 40
_SIZE = (4.9, 3.1)


def evaluation_page(evaluation: "Evaluation") -> str:
    """One self-contained HTML page."""
    return render(
        "evaluation",
        evaluation=evaluation,
        foreign_sets=list(zip(evaluation.foreign_sets, cycle(SERIES), strict=False)),
        error_curve=_error_chart(evaluation),
        leak_curve=_leak_chart(evaluation) if evaluation.foreign_sets else None,
        confusion=_confusion(evaluation),
    )


def _error_chart(evaluation: "Evaluation") -> Markup:
    curve, rejected = evaluation.error_reject_curve, 1 - evaluation.accepted / evaluation.count
    with chart("natives rejected", "error among accepted natives", _SIZE) as drawing:
        shown = np.array(curve.x) <= _share_axis(drawing.axes, rejected) + 0.02
        drawing.axes.plot(np.array(curve.x)[shown], np.array(curve.y)[shown], color=BLUE)
        if evaluation.error is not None:
            drawing.axes.plot(rejected, evaluation.error, "o", color=INK, clip_on=False)
    return drawing.svg


def _leak_chart(evaluation: "Evaluation") -> Markup:
    with chart("natives lost as foreign", "foreign patterns accepted", _SIZE) as drawing:
        _share_axis(drawing.axes, evaluation.native_loss)
        drawing.axes.axvline(evaluation.native_loss, color=INK, linewidth=0.8, linestyle=":")
        for foreign, colour in zip(evaluation.foreign_sets, cycle(SERIES), strict=False):
            drawing.axes.plot(foreign.leak_curve.x, foreign.leak_curve.y, color=colour)
    return drawing.svg


def _share_axis(axes: "Axes", operating_point: float) -> float:
    """Show the shares around the model's own, where a threshold would be set. Returns the limit."""
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    limit = min(max(0.2, 2 * operating_point), 1)
    axes.set_xlim(0, limit)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return limit


def _confusion(evaluation: "Evaluation") -> dict[str, Any]:
    """The matrix or, of very many classes, the part with most mistakes and rejects."""
    matrix = np.array(evaluation.confusion)
    misses = matrix.sum(axis=1) + matrix[:, :-1].sum(axis=0) - 2 * matrix.diagonal()
    shown = np.sort(np.argsort(-misses, kind="stable")[:_CLASSES_SHOWN])
    rows = [
        {
            "label": evaluation.classes[at],
            "cells": matrix[at, shown].tolist(),
            "others": int(matrix[at, :-1].sum() - matrix[at, shown].sum()),
            "rejected": int(matrix[at, -1]),
            "total": int(matrix[at].sum()),
        }
        for at in shown
    ]
    return {"rows": rows, "hidden": len(matrix) - len(shown)}
