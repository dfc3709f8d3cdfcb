"""`streamreject collect`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from streamreject.cli import options

log = logging.getLogger(__name__)


def collect(
    rejected: Annotated[
        str, typer.Argument(help="The --rejected target of run: a file, - or a topic.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The table to label.", metavar="TABLE")
    ],
    alert: Annotated[
        str | None, typer.Option(help="Only the records of this alert.", metavar="ID")
    ] = None,
    metrics: Annotated[
        str | None,
        typer.Option(help="Where the alert is. Default: beside REJECTED.", metavar="SOURCE"),
    ] = None,
    size: Annotated[int, typer.Option(min=1, max=5000, help="At most this many rows.")] = 200,
    images: Annotated[
        Path | None,
        typer.Option(help="Also write a sheet of the images that meta names here.", metavar="DIR"),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of the sampling.")] = 0,
    kafka_config: options.KafkaConfig = None,
    client: options.Client = "kafka-python",
) -> None:
    """Turn rejected records into a small, diverse table to label and train on."""
    from streamreject.retrain import collecting
    from streamreject.serve.settings import Connection
    from streamreject.tables import GARBAGE

    done = collecting.collect(
        rejected,
        output,
        size=size,
        alert=alert,
        metrics=metrics,
        images=images,
        connection=Connection(kafka_config=kafka_config, client=client, until_end=True),
        seed=seed,
    )
    log.info(
        f"Wrote {output}: {done.rows:,} of {done.seen:,} rejected records, "
        f"in {done.clusters} cluster{'s' * (done.clusters > 1)}."
    )
    if done.sheet:
        log.info("Their images are in %s.", done.sheet)
    log.info("Fill in `label` (%r for what is no glyph), then train on it with your data.", GARBAGE)
