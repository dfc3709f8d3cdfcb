"""Every message form, as pydantic schemas.

They are typed dictionaries because pydantic builds those much faster than model instances.
"""

import base64
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NotRequired

from pydantic import AfterValidator, BeforeValidator, Field, Tag
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from streamreject import limits

FIRST_FIT = Field(union_mode="left_to_right")
_FAIL_FAST = Field(fail_fast=True)


def plain(value: Any) -> Any:
    """The JSON form of a NumPy, pandas or other Python value."""
    if isinstance(value, datetime):
        return value.isoformat()
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(value) if isinstance(value, tuple) else value


def _epoch_milliseconds(text: str) -> int:
    if text.isdecimal():
        return int(text)
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise ValueError("expected epoch milliseconds or ISO 8601") from None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def _packed_floats(text: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise ValueError("a string must be base64 of little-endian float32") from None


# Union members carry tags that start with "|", so that error messages can leave them out.
_PYTHON = BeforeValidator(plain)
_Text = Annotated[str, Field(max_length=limits.NAME_CHARACTERS), Tag("|text")]
_Whole = Annotated[int, Tag("|whole")]
_Number = Annotated[float, Field(allow_inf_nan=False), Tag("|number")]
_Iso = Annotated[_Text, AfterValidator(_epoch_milliseconds), Tag("|iso")]
Vector = Annotated[list[float], _FAIL_FAST, Tag("|list")]
_Named = Annotated[dict[str, float], _FAIL_FAST, Tag("|named")]
_Packed = Annotated[str, AfterValidator(_packed_floats), Tag("|packed")]

Name = Annotated[
    _Text | _Whole | Annotated[SkipJsonSchema[_Whole | _Number], _PYTHON, Tag("|python")],
    FIRST_FIT,
]
Timestamp = Annotated[
    _Whole | _Number | _Iso | Annotated[SkipJsonSchema[_Iso], _PYTHON, Tag("|python")], FIRST_FIT
]
Features = Annotated[
    Vector | _Packed | _Named | Annotated[SkipJsonSchema[Vector | _Named], _PYTHON, Tag("|python")],
    FIRST_FIT,
]


class Envelope(TypedDict, total=False):
    """What a record and a page have in common."""

    id: Annotated[Name | None, Field(description="Defaults to the message's origin.")]
    source: Annotated[Name | None, Field(description="The scanner or feed that it came from.")]
    ts: Annotated[Timestamp | None, Field(description="Epoch milliseconds or ISO 8601.")]
    meta: Annotated[Any, Field(description="Comes back unchanged.")]


class Record(Envelope):
    """One glyph."""

    features: Annotated[
        Features,
        Field(description="A list, an object keyed by name, or base64 of little-endian float32."),
    ]
    truth: NotRequired[Annotated[Name | None, Field(description="The right label, if known.")]]
    predicted: NotRequired[Annotated[Name | None, Field(description="Your own engine's label.")]]


class Page(Envelope):
    """Many glyphs, each a record or bare features. They inherit `source` and `ts`."""

    glyphs: Annotated[
        list[Annotated[Record | Vector | _Packed, FIRST_FIT]],
        Field(min_length=1, max_length=limits.GLYPHS_PER_PAGE, fail_fast=True),
    ]


class _Outcome(TypedDict):
    id: str | int | float
    model: str
    meta: NotRequired[Any]


class Accepted(_Outcome):
    """A native glyph, labelled."""

    status: Literal["accepted"]
    label: str
    p_native: float


class Rejected(_Outcome):
    """A glyph unlike any class (`foreign`), or too close to call (`ambiguous`)."""

    status: Literal["rejected"]
    reason: Literal["foreign", "ambiguous"]
    label: None
    candidates: list[str]
    p_native: float


class Invalid(_Outcome):
    """A message or glyph that could not be scored."""

    status: Literal["invalid"]
    error: str


class PageOutcome(_Outcome):
    """A page's outcomes in order. It is accepted only if all of them are."""

    status: Literal["accepted", "rejected"]
    glyphs: list[Accepted | Rejected | Invalid]


class RejectedRecord(Rejected):
    """A rejected glyph with all that retraining needs. It is itself a valid record."""

    features: list[float] | dict[str, float]
    origin: str | int
    source: NotRequired[str | int | float]
    ts: NotRequired[float]
    truth: NotRequired[str | int | float]
    predicted: NotRequired[str | int | float]


class DeadLetter(Invalid):
    """An invalid message, or a page with invalid glyphs, as it arrived."""

    origin: str | int
    original_base64: str | None


MESSAGE_FORMS: dict[str, Any] = {
    "input": Record | Page | Vector,
    "outcome": Accepted | Rejected | Invalid | PageOutcome,
    "rejected": RejectedRecord,
    "invalid": DeadLetter,
}
