"""What users can set about windows and alerts."""

import re
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from streamreject.monitor.detectors import check_detector

MAX_SLIDES = 100  # in a window and its lateness; each is a table kept in memory
_LONGEST = 10**12
_MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}


class Shape(NamedTuple):
    """How the stream is cut into windows, in records or in milliseconds."""

    by_time: bool
    size: int
    slide: int
    lateness: int


class MonitorSettings(BaseModel):
    """Lengths are a count of records, such as 1000, or a duration, such as "60s"."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    window: str = "1000"
    slide: str | None = None
    """How often a window is emitted. By default once a window, so that none overlap."""
    lateness: str | None = None
    """How long a time window waits for stragglers. By default a tenth of the window."""
    ceiling: Annotated[float, Field(gt=0, le=1)] | None = None
    """A rate that stays above this fires. By default three times the model's calibrated loss."""
    detector: Any = "adwin"
    """A name in `detectors.NAMES`, or any of river's drift detectors."""
    max_sources: Annotated[int, Field(ge=0, le=1000)] = 100

    _check_detector = field_validator("detector")(check_detector)

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        _, size, slide, lateness = self.shape
        if not size or not slide:
            raise ValueError("a window and its slide must be longer than zero")
        if size % slide:
            raise ValueError(f"the window {self.window} is no multiple of the slide {self.slide}")
        if size + lateness > MAX_SLIDES * slide:
            raise ValueError(f"a window and its lateness may span at most {MAX_SLIDES} slides")
        return self

    @property
    def shape(self) -> Shape:
        by_time = not self.window.isdecimal()
        size = _length("window", self.window, by_time)
        slide = _length("slide", self.slide, by_time) if self.slide else size
        if not by_time:
            if self.lateness:
                raise ValueError("lateness needs a window in time, such as 60s")
            return Shape(False, size, slide, 0)
        lateness = _length("lateness", self.lateness, True) if self.lateness else size // 10
        return Shape(True, size, slide, lateness)


def _length(name: str, text: str, by_time: bool) -> int:
    match = re.fullmatch(r"(\d+)(ms|s|m|h|d)?", text)
    if not match:
        raise ValueError(f"the {name} must be a count (1000) or a duration (500ms, 60s, 5m, 1h)")
    length = int(match[1]) * _MILLISECONDS.get(match[2], 1)
    if length and bool(match[2]) != by_time:
        raise ValueError(
            f"the {name} must be a {'duration' if by_time else 'count'}, like the window"
        )
    if length > _LONGEST:
        raise ValueError(f"the {name} {text} is too long")
    return length
