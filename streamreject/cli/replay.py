"""`streamreject replay`."""

import logging
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from streamreject.cli import options
from streamreject.cli.options import given
from streamreject.errors import StreamRejectError

log = logging.getLogger(__name__)


def _target(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar="TARGET")


def replay(
    recording: Annotated[Path, typer.Argument(help="A file that `record` wrote.")],
    model: Annotated[
        Path | None, typer.Option(help="Decide each record. Without it, the messages are sent.")
    ] = None,
    against: Annotated[
        Path | None,
        typer.Option(
            help="Show what differs from this model or file of outcomes; exit 1 if anything does.",
            metavar="MODEL_OR_OUTCOMES",
        ),
    ] = None,
    output: Annotated[
        str | None, _target("Where the outcomes or messages go.", "--output", "-o")
    ] = None,
    rejected: Annotated[str | None, _target("Rejected records, for retraining.")] = None,
    invalid: Annotated[str | None, _target("Invalid messages and their causes.")] = None,
    metrics: Annotated[str | None, _target("Windows and alerts.")] = None,
    speed: Annotated[
        float | None,
        typer.Option(help="1 is the original pace, 10 is ten times that. Default: flat out."),
    ] = None,
    batch_size: Annotated[int, typer.Option(help="Messages at a time.", min=1)] = 2000,
    field: options.Fields = None,
    trust: options.Trust = None,
    create_topics: options.CreateTopics = False,
    kafka_config: options.KafkaConfig = None,
    client: options.Client = "kafka-python",
    window: options.Window = None,
    slide: options.Slide = None,
    lateness: options.Lateness = None,
    ceiling: options.Ceiling = None,
    detector: options.Detector = None,
    max_sources: options.MaxSources = None,
) -> None:
    """Run a recording through a model, compare the outcomes, or send it to a topic or file."""
    from streamreject.atomic import refuse_overwrite
    from streamreject.engine.model import load
    from streamreject.monitor.settings import MonitorSettings
    from streamreject.replay import playback
    from streamreject.replay.checking import expected_from
    from streamreject.replay.comparison import compare
    from streamreject.serve.settings import Connection, RunSettings
    from streamreject.stream.operator import Operator

    fields, trusted = options.field_map(field), trust or ()
    sides = given(rejected=rejected, invalid=invalid, metrics=metrics)
    monitoring = given(
        window=window,
        slide=slide,
        lateness=lateness,
        ceiling=ceiling,
        detector=detector,
        max_sources=max_sources,
    )
    connection = Connection(kafka_config=kafka_config, client=client, create_topics=create_topics)
    refuse_overwrite([output, *sides.values()], [recording, model, against, kafka_config])
    source = playback.batches(recording, batch_size, speed, fields)
    if model is None:
        for name in given(against=against) | sides | monitoring:
            raise StreamRejectError(f"--{name.replace('_', '-')} needs --model")
        log.info("sent %s messages", f"{playback.send(source, output or '-', connection):,}")
        return

    monitor = MonitorSettings(**monitoring)
    targets = RunSettings(model=model, source=str(recording), output=output or "-", **sides).targets
    if against and not output:
        del targets["output"]  # standard output is for the difference
    operator = Operator(load(model, trusted=trusted), fields)
    played = playback.play(source, operator, monitor, targets, connection)
    if against is None:
        counts = Counter(message.get("status") or message.get("state") for message in played)
        shown = [f"{counts[name]:,} {name}" for name in ("accepted", "rejected", "invalid")]
        log.info("messages: %s; alerts: %d", ", ".join(shown), counts["firing"])
        return
    difference = compare(expected_from(against, recording, fields, monitor, trusted), played)
    typer.echo(str(difference), err="-" in targets.values())
    if difference:
        raise typer.Exit(1)
