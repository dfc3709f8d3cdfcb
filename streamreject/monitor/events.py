"""What the monitor emits: plain dicts, ready for JSON. docs/monitoring.md explains each field."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

AlertKind = Literal["foreign_rise", "invalid_rise"]


class Estimate(TypedDict):
    """A share and its 95% interval."""

    value: float
    low: float
    high: float


class Figures(TypedDict):
    """A window's figures, overall or for one source. The four statuses add up to `count`."""

    count: int
    accepted: int
    foreign: int
    ambiguous: int
    invalid: int
    rates: dict[str, Estimate]
    """Each status as a share of `count`."""
    foreign_share_lower_bound: Estimate | None
    """From the p-values alone. None if no record was valid."""
    classes: dict[str, int]
    """Accepted records by label."""
    truth: NotRequired[dict[str, int]]
    """The paper's cc, tp, fn, fp and tn, where records carry `truth`."""
    quality: NotRequired[dict[str, float | None]]
    late: NotRequired[int]
    """Time windows only: counted here because their own window had closed."""
    early: NotRequired[int]
    """Time windows only: counted here because their time lay absurdly far ahead."""
    untimed: NotRequired[int]
    """Time windows only: counted here because they had no time."""


class Window(Figures):
    type: Literal["window"]
    position: int
    """How many records the monitor had seen."""
    by: Literal["count", "time"]
    start: int | None
    """A position or epoch milliseconds. None if no record so far had a time."""
    end: int | None
    sliding: bool
    """Sliding windows overlap; the others add up to the outcomes."""
    partial: bool
    model: str
    """The model of the latest record."""
    sources: dict[str, Figures]
    other_sources: NotRequired[Figures]
    """The sources past the cap, pooled."""


class Range(TypedDict):
    """Lines or offsets, both ends included."""

    place: str
    """`topic:partition`, or the empty string for the lines of a file."""
    first: int
    last: int


class Alert(TypedDict):
    type: Literal["alert"]
    id: str
    """Shared by an incident's `firing` and `resolved`."""
    kind: AlertKind
    state: Literal["firing", "resolved"]
    trigger: Literal["detector", "ceiling"]
    source: str | None
    """The one source that the incident is about; None for the whole stream."""
    position: int
    time: int | None
    onset: int
    """The estimated position at which the rise began."""
    onset_time: int | None
    rate_before: float | None
    """None if the rate was high from the start."""
    rate_now: float | None
    """None if the incident ended because its source fell silent."""
    ceiling: float
    model: str
    sources: dict[str, int]
    """The sources with most of the incident's records, largest first."""
    classes: dict[str, int]
    """Likewise their nearest classes."""
    ranges: list[Range]


Event = Window | Alert
