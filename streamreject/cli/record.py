"""`streamreject record`."""

import logging
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from streamreject.cli import options
from streamreject.errors import StreamRejectError

log = logging.getLogger(__name__)


def record(
    source: Annotated[str, typer.Argument(help="A file, - or kafka://host:port/topic.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The recording to write.", metavar="RECORDING")
    ],
    limit: Annotated[int | None, typer.Option(help="Stop after this many messages.", min=1)] = None,
    until_end: Annotated[
        bool,
        typer.Option(
            "--until-end/--follow",
            help="Stop at the end that the topic has now, or go on until Ctrl-C.",
            rich_help_panel=options.KAFKA,
        ),
    ] = True,
    kafka_config: options.KafkaConfig = None,
    client: options.Client = "kafka-python",
) -> None:
    """Capture a topic, a file or a pipe byte for byte, to replay later."""
    from streamreject import tables
    from streamreject.atomic import check_output
    from streamreject.replay import recording
    from streamreject.serve import endpoints
    from streamreject.serve.settings import Connection, is_url
    from streamreject.serve.signals import stop_on_signal

    if tables.is_table(source):
        raise StreamRejectError(f"{source} is a table; record takes messages, one on each line")
    check_output(output, [source, kafka_config], "recording")
    connection = Connection(kafka_config=kafka_config, client=client, until_end=until_end)
    with stop_on_signal() as stop:
        is_pipe = not is_url(source) and not Path(source).is_file()
        messages = recording.messages_of(endpoints.read(source, connection, stop), is_pipe)
        written = recording.write(output, islice(messages, limit))
    log.info("recorded %s messages in %s", f"{written:,}", output)
