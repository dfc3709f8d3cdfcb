"""The page of a run: rates over time with alerts marked, sources and classes."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from markupsafe import Markup

from streamreject.errors import StreamRejectError
from streamreject.monitor.quality import quality_measures
from streamreject.report.charts import BLUE, COLOURS, chart
from streamreject.report.events import EVENT, Alert, Window
from streamreject.report.pages import render
from streamreject.report.summary import STATUSES, Summary, trouble

_SOURCES_SHOWN = 20
_CLASSES_SHOWN = 40
_LATEST_PLAUSIBLE_TIME = 2**43  # milliseconds: the year 2248


def metrics_page(events: Iterable[Mapping[str, Any] | Window | Alert]) -> str:
    """One HTML page of bounded size from any number of windows and alerts."""
    summary = Summary()
    for event in events:
        summary.add(EVENT.validate_python(event))
    if not summary.points and not summary.incidents:
        raise StreamRejectError("there are no records to report on")
    totals = sum((point.counts for point in summary.points), np.zeros(len(STATUSES)))
    cc, tp, fn, fp, tn = (summary.truth[name] for name in ("cc", "tp", "fn", "fp", "tn"))
    classes = sorted(summary.classes.items(), key=lambda item: -item[1])
    return render(
        "metrics",
        summary=summary,
        records=totals.sum(),
        totals=dict(zip(STATUSES, totals, strict=True)),
        rates=_rates_chart(summary) if summary.points else None,
        estimate_colour=BLUE,
        sources=_sources(summary),
        classes=sorted(classes[:_CLASSES_SHOWN]),
        other_classes=len(classes[_CLASSES_SHOWN:]),
        quality=quality_measures(cc, tp, fn, fp, tn) if tp + fn + fp + tn else None,
    )


def _sources(summary: Summary) -> list[dict[str, Any]]:
    """The sources with most records that were not accepted, and then the rest as one."""
    counts = summary.sources
    named = sorted(counts.keys() - {None}, key=lambda name: (-trouble(counts[name]), name))
    rows = [(name, counts[name]) for name in named[:_SOURCES_SHOWN]]
    if rest := counts.keys() - set(named[:_SOURCES_SHOWN]):
        rows.append((None, np.sum([counts[name] for name in rest], axis=0)))
    return [
        {
            "name": name,
            "count": row.sum(),
            "rates": dict(zip(STATUSES, row / row.sum(), strict=True)),
        }
        for name, row in rows
        if row.any()
    ]


def _rates_chart(summary: Summary) -> Markup:
    from matplotlib import dates, ticker

    points = summary.points
    positions = np.array([point.position for point in points], float)
    counts = np.array([point.counts for point in points])
    rates = counts / counts.sum(axis=1, keepdims=True).clip(min=1e-9)
    valid = counts[:, :-1].sum(axis=1).clip(min=1e-9)
    estimated = np.array([point.estimated_foreign for point in points]) / valid
    times = np.array([point.time or 0 for point in points], float)
    by_time = (
        len(points) > 1
        and times[0] > 0
        and times[-1] < _LATEST_PLAUSIBLE_TIME
        and (np.diff(times) > 0).all()
    )
    # Each window is a step across the records, or the time, that it covers.
    edges = marks = np.array([0, *positions])
    if by_time:
        edges = np.array([times[0] - np.diff(times).min(), *times]) / 86_400_000  # as days

    with chart(
        "event time (UTC)" if by_time else "records", "share of records", (10, 3)
    ) as drawing:
        axes = drawing.axes
        for incident in summary.incidents:
            start, end = np.interp([incident.onset, incident.end or marks[-1]], marks, edges)
            colour = COLOURS["invalid" if incident.firing.kind == "invalid_rise" else "foreign"]
            axes.axvspan(start, end, color=colour, alpha=0.08, linewidth=0)
            delay = incident.firing.position - (incident.firing.onset or incident.firing.position)
            fired = float(np.interp(incident.onset + delay, marks, edges))
            axes.plot(
                fired, 1, "v", color=colour, transform=axes.get_xaxis_transform(), clip_on=False
            )
        if summary.windows_per_point > 1:
            peaks = [point.peak for point in points]
            axes.stairs(peaks, edges, baseline=None, color=COLOURS["foreign"], alpha=0.35)
        axes.stairs(estimated, edges, baseline=None, color=BLUE, linestyle=(0, (3, 2)))
        for column, status in reversed(list(enumerate(STATUSES))[1:]):
            if rates[:, column].any() or status == "foreign":
                axes.stairs(rates[:, column], edges, baseline=None, color=COLOURS[status], lw=1.7)
        axes.set_xlim(edges[0], edges[-1])
        if by_time:
            locator = dates.AutoDateLocator()  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_locator(locator)
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        else:
            axes.xaxis.set_major_locator(ticker.MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
            axes.xaxis.set_major_formatter("{x:,.0f}")
    return drawing.svg
