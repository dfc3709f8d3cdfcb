"""Windows and alerts as a reader needs them: few fields are required, and others are ignored."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from streamreject.monitor.events import Estimate, Range
from streamreject.report.messages import read_side_target
from streamreject.serve.settings import Connection

Count = Annotated[int, Field(ge=0, lt=2**63)]
Moment = Annotated[int, Field(gt=-(2**63), lt=2**63)]


class _Message(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Figures(_Message):
    count: Count
    accepted: Count
    foreign: Count
    ambiguous: Count
    invalid: Count


class Window(Figures):
    type: Literal["window"]
    position: Count | None = None
    by: Literal["count", "time"] = "count"
    start: Moment | None = None
    end: Moment | None = None
    sliding: bool = False
    model: str = ""
    foreign_share_lower_bound: Estimate | None = None
    late: Count = 0
    classes: dict[str, Count] = {}
    truth: dict[str, Count] = {}
    sources: dict[str, Figures] = {}
    other_sources: Figures | None = None


class Alert(_Message):
    type: Literal["alert"]
    kind: str
    state: Literal["firing", "resolved"]
    position: Count
    id: str = ""
    source: str | None = None
    onset: Count | None = None
    time: Moment | None = None
    rate_before: float | None = None
    rate_now: float | None = None
    sources: dict[str, Count] = {}
    classes: dict[str, Count] = {}
    ranges: list[Range] = []


EVENT = TypeAdapter[Window | Alert](Annotated[Window | Alert, Field(discriminator="type")])


def read_events(source: str, connection: Connection) -> Iterator[Window | Alert]:
    for _, event in read_side_target(source, connection, EVENT, "metrics", "windows or alerts"):
        yield event
