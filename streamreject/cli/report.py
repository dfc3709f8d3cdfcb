"""`streamreject report`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from streamreject.cli import options

log = logging.getLogger(__name__)


def report(
    metrics: Annotated[
        str, typer.Argument(help="The --metrics target of run: a file, - or a topic.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The page to write.", metavar="FILE.html")
    ],
    kafka_config: options.KafkaConfig = None,
    client: options.Client = "kafka-python",
) -> None:
    """Draw a run's windows and alerts on one self-contained HTML page."""
    from streamreject.atomic import check_output, replacing
    from streamreject.report import metrics_page
    from streamreject.report.events import read_events
    from streamreject.serve.settings import Connection

    check_output(output, [metrics, kafka_config])
    connection = Connection(kafka_config=kafka_config, client=client, until_end=True)
    with replacing(output) as file:
        file.write(metrics_page(read_events(metrics, connection)).encode())
    log.info("Wrote %s.", output)
