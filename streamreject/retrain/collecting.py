"""`collect`: rejected records to a small table to label, and a sheet of their images."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from streamreject.atomic import check_output, replacing
from streamreject.errors import StreamRejectError
from streamreject.report.sheet import Card, sheet_page
from streamreject.retrain.images import thumbnail
from streamreject.retrain.incident import find_alert, involved_in, metrics_beside
from streamreject.retrain.picking import pick
from streamreject.retrain.pool import sample
from streamreject.serve.settings import Connection
from streamreject.tables import Table, check_writable, read_table, write_table
from streamreject.tables.cells import as_text

log = logging.getLogger(__name__)

Row = dict[str, Any]
_COLUMNS = ("cluster", "similar", "nearest", "reason", "p_native", "source", "origin", "meta")


class Collected(NamedTuple):
    seen: int
    rows: int
    clusters: int
    sheet: Path | None


def collect(
    source: str,
    output: Path,
    *,
    size: int,
    alert: str | None,
    metrics: str | None,
    images: Path | None,
    connection: Connection,
    seed: int,
) -> Collected:
    check_writable(output)
    if metrics and not alert:
        raise StreamRejectError("--metrics is where --alert is looked up; give both or neither")
    if images and not images.is_dir():
        raise StreamRejectError(f"--images {images} is not a folder")
    if alert:
        metrics = metrics or metrics_beside(source)
    sheet = output.with_suffix(".sheet.html") if images else None
    for path in filter(None, (output, sheet)):
        check_output(path, [source, metrics, connection.kafka_config])
    _refuse_to_lose_labels(output)

    wanted = involved_in(find_alert(metrics, alert, connection)) if alert and metrics else None
    pool = sample(source, connection, wanted, seed)
    if not pool.seen:
        raise StreamRejectError(f"no record of {source} belongs to {alert}; is it from that run?")
    X = np.array(pool.vectors)
    picks = pick(X, size, seed)
    rows = [
        pool.records[each.row]
        | {
            "cluster": each.cluster,
            "similar": round(each.stands_for * pool.seen / len(X)),
            "nearest": next(iter(pool.records[each.row]["candidates"]), None),
        }
        for each in picks
    ]
    table = Table(
        X[[each.row for each in picks]],
        pool.feature_names,
        labels=np.full(len(rows), None),
        ids=np.array([as_text(row["id"]) for row in rows], object),
        collected=np.ones(len(rows), bool),
    )
    write_table(output, table, _columns(rows))
    if images and sheet:
        _write_sheet(sheet, output, rows, images)
    return Collected(pool.seen, len(rows), picks[-1].cluster, sheet)


def _refuse_to_lose_labels(output: Path) -> None:
    if not output.is_file() or not output.stat().st_size:
        return
    try:
        labels = read_table(output).labels
    except StreamRejectError as error:  # as a spreadsheet may leave a table that was labelled
        raise StreamRejectError(
            f"{output} may hold labels; choose another name or remove it ({error})"
        ) from None
    if labels is not None and any(labels):
        raise StreamRejectError(f"{output} already holds labels; choose another name or remove it")


def _columns(rows: list[Row]) -> dict[str, list[Any]]:
    known = [name for name in ("truth", "predicted") if any(name in row for row in rows)]
    columns = {name: [row.get(name) for row in rows] for name in (*_COLUMNS, *known)}
    for name in ("source", "origin", *known):  # these may mix numbers and text
        columns[name] = list(map(as_text, columns[name]))
    return columns


def _write_sheet(path: Path, table: Path, rows: list[Row], folder: Path) -> None:
    cards = [
        Card(
            id=str(row["id"]),
            cluster=row["cluster"],
            similar=row["similar"],
            nearest=row["nearest"],
            png=thumbnail(row.get("meta"), folder),
        )
        for row in rows
    ]
    if missing := sum(card.png is None for card in cards):
        log.warning("the meta of %d of %d rows names no image in %s", missing, len(cards), folder)
    with replacing(path) as file:
        file.write(sheet_page(table.name, cards).encode(errors="replace"))
