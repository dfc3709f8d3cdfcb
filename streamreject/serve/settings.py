"""What `run` was asked to do."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from streamreject.monitor.settings import MonitorSettings
from streamreject.stream.files import STANDARD_STREAM

SIDE_TARGETS = ("rejected", "invalid", "metrics")


def is_url(endpoint: str) -> bool:
    return "://" in endpoint


class Connection(BaseModel):
    """How to reach the endpoints that are URLs."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kafka_config: Path | None = None
    client: Literal["kafka-python", "confluent"] = "kafka-python"
    create_topics: bool = False
    until_end: bool = False


class RunSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    model: Path
    source: str
    output: str = STANDARD_STREAM
    rejected: str | None = None
    invalid: str | None = None
    metrics: str | None = None
    connection: Connection = Connection()
    group: str | None = None
    delivery: Literal["exactly-once", "at-least-once"] | None = None
    """None asks for the strongest guarantee that the targets allow."""
    workers: int = Field(default=1, ge=1)
    fields: dict[str, str] = {}
    trusted: tuple[str, ...] = ()
    monitor: MonitorSettings = MonitorSettings()
    http: str | None = None
    log_format: Literal["text", "json"] = "text"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not is_url(self.source):
            for name in ("group", "delivery"):
                if getattr(self, name):
                    raise ValueError(f"--{name} applies only to a Kafka source")
        endpoints = [self.source, *self.targets.values()]
        if self.workers > 1 and not all(map(is_url, endpoints)):
            raise ValueError("--workers needs Kafka topics for the source and every target")
        places = [
            endpoint if is_url(endpoint) else Path(endpoint).resolve()
            for endpoint in endpoints
            if endpoint != STANDARD_STREAM and not Path(endpoint).is_char_device()
        ]
        for place in places:
            if places.count(place) > 1:
                raise ValueError(f"{place} is named twice; an output never overwrites an input")
        return self

    @property
    def targets(self) -> dict[str, str]:
        """`output` and each side target in use. A topic's side targets are named after it."""
        targets = {"output": self.output}
        for name in SIDE_TARGETS:
            default = f"{self.output}.{name}" if is_url(self.output) else None
            if target := getattr(self, name) or default:
                targets[name] = target
        return targets
