"""One message to a validated record or page. What cannot be validated gets an `error`."""

import codecs
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any, get_type_hints

import numpy as np
import pydantic_core
from pydantic import AliasGenerator, AliasPath, ConfigDict, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from streamreject import limits
from streamreject.engine.features import surplus_name
from streamreject.errors import StreamRejectError
from streamreject.stream.schemas import FIRST_FIT, Envelope, Page, Record, Vector, plain

Parsed = dict[str, Any]

_FIELDS = get_type_hints(Record, include_extras=True) | get_type_hints(Page, include_extras=True)
_ARRAY_OF_RECORDS = re.compile(r"\s*\[\s*(\{|$)")  # whole, or the first line of an indented one
_JSON = (bytes, str, bytearray)
_NAME = f"a string of at most {limits.NAME_CHARACTERS:,} characters, or a number"
_EXPECTED = {
    "features": "a list of numbers, an object of numbers by name, or base64 of float32",
    "ts": "epoch milliseconds or ISO 8601",
}


@lru_cache(maxsize=64)
def _validator(renamed: frozenset[tuple[str, str]], checked: bool) -> Any:
    """For a bare vector, or an object with any of the fields of a record and of a page."""
    paths = {name: AliasPath(*dict(renamed).get(name, name).split(".")) for name in _FIELDS}
    aliases = AliasGenerator(validation_alias=paths.__getitem__) if renamed else None
    types = _FIELDS if checked else dict.fromkeys(_FIELDS, Any)
    message = TypedDict("message", types, total=False)  # type: ignore[misc]
    # Ids never repeat, so caching values would only cost time.
    config = ConfigDict(strict=True, alias_generator=aliases, cache_strings="keys")
    return TypeAdapter(Annotated[message | Vector, FIRST_FIT], config=config).validator


class Parser:
    """Validates messages whose fields may go by the user's own names."""

    def __init__(self, feature_names: Sequence[str], fields: Mapping[str, str]) -> None:
        for name in fields.keys() - _FIELDS.keys():
            raise StreamRejectError(
                f"cannot map the field {name!r}: the fields are {', '.join(_FIELDS)}"
            )
        # A flat record keeps its surplus name too, so that the decoder can refuse it.
        self._feature_names = [*feature_names, *filter(None, [surplus_name(feature_names)])]
        self._names = {name: fields.get(name, name) for name in _FIELDS}
        self._whole = _validator(frozenset(fields.items()), checked=True)
        self._rename = _validator(frozenset(fields.items()), checked=False)
        self._renamed = _validator(frozenset(), checked=True)

    def parse(self, value: Any) -> Parsed:
        """A record, a page with records under `glyphs`, or an envelope with an `error`."""
        try:
            if not isinstance(value, _JSON):
                value = value.tolist() if isinstance(value, np.ndarray) else value
                message = self._whole.validate_python(value)
            elif len(value) <= limits.MESSAGE_BYTES:
                message = self._whole.validate_json(value)
            else:
                return {"error": f"the message is over the limit of {limits.MESSAGE_BYTES:,} bytes"}
        except ValidationError:
            return self._parse_in_pieces(value)
        if type(message) is list:
            return {"features": message}
        if ("features" in message) == ("glyphs" in message):
            return self._parse_in_pieces(value)
        if "glyphs" in message:
            glyphs = message["glyphs"]
            message["glyphs"] = [g if type(g) is dict else {"features": g} for g in glyphs]
        return message  # type: ignore[no-any-return]

    def _parse_in_pieces(self, value: Any) -> Parsed:
        """The slow way, which names the cause and keeps whatever is sound."""
        if isinstance(value, _JSON):
            try:
                value = _load_json(value)
            except ValueError as error:
                return {"error": str(error)}
        if value is None:
            return {"error": "the message is null"}
        fields = self._fields_of(value)
        if "glyphs" not in fields:
            return self._record(fields)
        glyphs = plain(fields.pop("glyphs"))
        if "features" in fields:
            return self._invalid(fields, "a message has either features or glyphs, not both")
        if not isinstance(glyphs, list) or not glyphs:
            return self._invalid(fields, "glyphs: expected a list of at least one glyph")
        if len(glyphs) > limits.GLYPHS_PER_PAGE:
            cause = f"glyphs: {len(glyphs):,} is over the limit of {limits.GLYPHS_PER_PAGE:,}"
            return self._invalid(fields, cause)
        page = self._validated(fields)
        if "error" not in page:
            page["glyphs"] = [self._record(self._fields_of(glyph)) for glyph in glyphs]
        return page

    def _fields_of(self, value: Any) -> Parsed:
        """The fields under our own names, unchecked. A null field is an absent one."""
        value = plain(value)
        if not isinstance(value, Mapping):
            return {"features": value}
        renamed = self._rename.validate_python(dict(value))
        fields = {name: field for name, field in renamed.items() if field is not None}
        named = {name: value[name] for name in self._feature_names if name in value}
        return {"features": named} | fields if named else fields

    def _record(self, fields: Parsed) -> Parsed:
        if "glyphs" in fields:
            return self._invalid(fields, "a glyph cannot hold glyphs of its own")
        if "features" not in fields:
            cause = f"{self._names['features']}: missing or null"
            return self._invalid(fields, cause) | {"misfit": True}
        if isinstance(fields["features"], StreamRejectError):  # a table's reader found the cause
            return self._invalid(fields, str(fields["features"]))
        return self._validated(fields)

    def _validated(self, fields: Parsed) -> Parsed:
        try:
            return self._renamed.validate_python(fields)  # type: ignore[no-any-return]
        except ValidationError as error:
            return self._invalid(fields, self._explain(error))

    def _invalid(self, fields: Parsed, cause: str) -> Parsed:
        envelope = {"error": cause}
        for name in fields.keys() & Envelope.__annotations__.keys():
            with suppress(ValidationError):
                envelope |= self._renamed.validate_python({name: fields[name]})
        return envelope

    def _explain(self, error: ValidationError) -> str:
        """Of the union members that were tried, the one that got furthest tells the cause."""
        problems = error.errors(include_url=False, include_input=False, include_context=False)
        paths = [[step for step in p["loc"][1:] if str(step)[:1] != "|"] for p in problems]
        name, *inside = max(paths, key=len)
        if inside:
            return f"{self._names[str(name)]}: value {inside[0]!r:.80} is not a number"
        return f"{self._names[str(name)]}: expected {_EXPECTED.get(str(name), _NAME)}"


def _load_json(data: bytes | bytearray | str) -> Any:
    try:
        text = codecs.decode(data.encode() if isinstance(data, str) else data, "utf-8-sig")
    except UnicodeError:
        raise ValueError("the message is not valid UTF-8") from None
    if not text.strip():
        raise ValueError("the message is empty")
    if _ARRAY_OF_RECORDS.match(text):
        raise ValueError("a JSON array of records: give each record a line or message of its own")
    try:
        return pydantic_core.from_json(text)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise ValueError(f"the message is nested past the limit of {limits.NESTING}") from None
        raise ValueError(f"malformed JSON: {error}") from None
