"""Options that several commands share. Each is also a STREAMREJECT_* environment variable."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from streamreject.errors import StreamRejectError

KAFKA, MONITORING = "Kafka", "Windows and alerts"


def option(name: str, text: str, *aliases: str, panel: str | None = None, **extra: Any) -> Any:
    variable = f"STREAMREJECT_{name.upper().replace('-', '_')}"
    return typer.Option(
        f"--{name}",
        *aliases,
        help=text,
        envvar=variable,
        show_envvar=False,
        rich_help_panel=panel,
        **extra,
    )


Trust = Annotated[
    list[str] | None,
    option("trust", "A type that your own estimator in the model may contain.", metavar="TYPE"),
]
Fields = Annotated[
    list[str] | None,
    option("field", "Read a field from your own, as in features=ocr.vector.", metavar="OURS=YOURS"),
]

KafkaConfig = Annotated[
    Path | None, option("kafka-config", "A client.properties file.", panel=KAFKA, metavar="FILE")
]
Client = Annotated[
    Literal["kafka-python", "confluent"], option("client", "The Kafka client.", panel=KAFKA)
]
CreateTopics = Annotated[bool, option("create-topics", "Create missing targets.", panel=KAFKA)]
UntilEnd = Annotated[
    bool, option("until-end", "Stop at the end that the topic has now.", panel=KAFKA)
]

Window = Annotated[
    str | None,
    option("window", "Records (1000, the default) or event time (60s).", panel=MONITORING),
]
Slide = Annotated[
    str | None, option("slide", "Make windows overlap, one every this much.", panel=MONITORING)
]
Lateness = Annotated[
    str | None, option("lateness", "How long a time window waits for records.", panel=MONITORING)
]
Ceiling = Annotated[
    float | None,
    option(
        "ceiling", "Alert above this foreign rate. Default: 3 times the loss.", panel=MONITORING
    ),
]
Detector = Annotated[
    str | None, option("detector", "The river drift detector, by name.", panel=MONITORING)
]
MaxSources = Annotated[
    int | None, option("max-sources", "How many sources to track.", panel=MONITORING)
]


def given(**values: Any) -> dict[str, Any]:
    """The options that the user set, so that each default lives with its setting."""
    return {name: value for name, value in values.items() if value is not None}


def field_map(pairs: list[str] | None) -> dict[str, str]:
    fields = {}
    for pair in pairs or ():
        ours, _, yours = pair.partition("=")
        if not yours:
            raise StreamRejectError(f"--field {pair}: expected OURS=YOURS, as in features=vector")
        fields[ours] = yours
    return fields
