"""`streamreject run`."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal

import typer

from streamreject.cli import options
from streamreject.cli.options import KAFKA, given, option
from streamreject.stream.memory import loading


def _read_config(context: typer.Context, path: Path | None) -> Path | None:
    """Make a TOML file's settings the defaults, which flags and the environment override."""
    if path is None:
        return None
    try:
        stored = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise typer.BadParameter(f"{path}: {error}") from None
    settings = {name.replace("-", "_"): value for name, value in stored.items()}
    for name in settings.keys() - {parameter.name for parameter in context.command.params}:
        raise typer.BadParameter(f"{path}: there is no setting {name!r}")
    context.default_map = settings
    return path


def run(
    model: Annotated[
        Path, typer.Argument(help="Reloaded when it changes.", envvar="STREAMREJECT_MODEL")
    ],
    source: Annotated[
        str,
        typer.Argument(help="A file, - or kafka://host:port/topic.", envvar="STREAMREJECT_SOURCE"),
    ],
    output: Annotated[str, option("output", "Where outcomes go.", "-o", metavar="TARGET")] = "-",
    rejected: Annotated[
        str | None, option("rejected", "Rejected records, for retraining.", metavar="TARGET")
    ] = None,
    invalid: Annotated[
        str | None, option("invalid", "Invalid messages and their causes.", metavar="TARGET")
    ] = None,
    metrics: Annotated[
        str | None, option("metrics", "Windows and alerts.", metavar="TARGET")
    ] = None,
    field: options.Fields = None,
    trust: options.Trust = None,
    http: Annotated[
        str | None,
        option("http", "Serve /metrics, /healthz and /readyz on PORT or HOST:PORT."),
    ] = None,
    log_format: Annotated[Literal["text", "json"], option("log-format", "Of the logs.")] = "text",
    config: Annotated[
        Path | None,
        option("config", "A TOML file of these settings.", is_eager=True, callback=_read_config),
    ] = None,
    group: Annotated[
        str | None, option("group", "Default: named for the input and output.", panel=KAFKA)
    ] = None,
    workers: Annotated[int, option("workers", "Processes on this machine.", panel=KAFKA)] = 1,
    delivery: Annotated[
        Literal["exactly-once", "at-least-once"] | None,
        option("delivery", "Default: exactly once where the targets allow it.", panel=KAFKA),
    ] = None,
    until_end: options.UntilEnd = False,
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
    """Label or reject each record of a file, a pipe or a Kafka topic."""
    with loading():
        from streamreject.atomic import refuse_overwrite
        from streamreject.monitor.settings import MonitorSettings
        from streamreject.serve import logs
        from streamreject.serve.settings import Connection, RunSettings
        from streamreject.serve.workers import serve_all

    logs.configure(log_format)
    monitor = given(
        window=window,
        slide=slide,
        lateness=lateness,
        ceiling=ceiling,
        detector=detector,
        max_sources=max_sources,
    )
    settings = RunSettings(
        model=model,
        source=source,
        output=output,
        rejected=rejected,
        invalid=invalid,
        metrics=metrics,
        connection=Connection(
            kafka_config=kafka_config,
            client=client,
            create_topics=create_topics,
            until_end=until_end,
        ),
        group=group,
        delivery=delivery,
        workers=workers,
        fields=options.field_map(field),
        trusted=tuple(trust or ()),
        monitor=MonitorSettings(**monitor),
        http=http,
        log_format=log_format,
    )
    refuse_overwrite(settings.targets.values(), [config])
    serve_all(settings)
