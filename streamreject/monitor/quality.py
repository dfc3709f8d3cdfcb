"""The quality measures of Homenda et al., section 3.4, and the interval of a rate."""

import math

_Z = 1.959964  # two-sided 95%


def quality_measures(
    cc: float, tp: float, fn: float, fp: float, tn: float, balance: bool = False
) -> dict[str, float | None]:
    """The paper's measures as shares; None where a denominator is zero.

    Natives are accepted (`tp`, of which `cc` carry the right label) or rejected (`fn`). Foreign
    patterns are accepted (`fp`) or rejected (`tn`). `balance` scales the foreign counts to weigh
    as much as the natives, as the paper does.
    """
    if balance and tp + fn and fp + tn:
        weight = (tp + fn) / (fp + tn)
        fp, tn = fp * weight, tn * weight
    total = tp + fn + fp + tn
    return {
        "accuracy": _ratio(tp + tn, total),
        "strict_accuracy": _ratio(cc + tn, total),
        "fine_accuracy": _ratio(cc, tp),
        "native_precision": _ratio(tp, tp + fp),
        "native_sensitivity": _ratio(tp, tp + fn),
        "strict_native_sensitivity": _ratio(cc, tp + fn),
        "native_f_measure": _ratio(2 * tp, 2 * tp + fp + fn) if tp + fn else None,
        "foreign_precision": _ratio(tn, tn + fn),
        "foreign_sensitivity": _ratio(tn, tn + fp),
        "foreign_f_measure": _ratio(2 * tn, 2 * tn + fn + fp) if tn + fp else None,
    }


def wilson_interval(hits: float, trials: float) -> tuple[float, float]:
    """The 95% Wilson score interval of a share of independent trials."""
    if not trials:
        return 0.0, 1.0
    centre = hits + _Z**2 / 2
    spread = _Z * math.sqrt(hits * (trials - hits) / trials + _Z**2 / 4)
    scale = trials + _Z**2
    return max((centre - spread) / scale, 0.0), min((centre + spread) / scale, 1.0)


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
