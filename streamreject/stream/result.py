"""What the operator made of a batch, in each form that a target wants."""

import base64
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import SchemaSerializer, core_schema

from streamreject import limits
from streamreject.engine.calibration import ACCEPTED, AMBIGUOUS, FOREIGN, INVALID
from streamreject.engine.features import label_text
from streamreject.engine.judge import UNCLAIMED
from streamreject.engine.model import UNKNOWN_CLASS, Decisions, Model
from streamreject.engine.part import Bytes
from streamreject.monitor.tally import FOREIGN_TRUTH, NO_SOURCE, NO_TIME, NO_TRUTH, Tally
from streamreject.stream.batch import Batch
from streamreject.stream.decoder import Decoded
from streamreject.stream.parser import Parsed

Message = dict[str, Any]

encode = SchemaSerializer(core_schema.any_schema(), {"ser_json_inf_nan": "null"}).to_json
"""A message as compact JSON bytes. JSON has no NaN, so that becomes null."""

_REASONS = {FOREIGN: "foreign", AMBIGUOUS: "ambiguous"}
_LARGEST_TIME = 2**53  # an absurd timestamp stays absurd, but fits in an array
_ERRORS_PER_PAGE = 5


class Result:
    """Each form is built when first asked for."""

    def __init__(self, model: Model, batch: Batch, decoded: Decoded, decisions: Decisions) -> None:
        self._model = model
        self._batch = batch
        self._decoded = decoded
        self._decisions = decisions
        errors = decoded.column("error")
        self._invalid_rows = [row for row, error in enumerate(errors) if error is not None]
        self._status: Bytes = decisions.status
        if self._invalid_rows:
            self._status[self._invalid_rows] = INVALID

    @property
    def misfits(self) -> int:
        """How many messages are well formed, yet have no glyph with the model's features."""
        glyphs, message_of = self._decoded.glyphs, self._decoded.message_of
        suspects = {message_of[row] for row in self._invalid_rows if "misfit" in glyphs[row]}
        scored = np.asarray(message_of)[self._status != INVALID] if suspects else ()
        return len(suspects.difference(scored))

    @property
    def first_error(self) -> str | None:
        if not self._invalid_rows:
            return None
        row = self._invalid_rows[0]
        origin = self._batch.origin(self._decoded.message_of[row])
        place = origin if self._batch.places else f"line {origin}"
        return f"{place}: {self._decoded.glyphs[row]['error']}"

    @cached_property
    def outcomes(self) -> list[Message]:
        """One for each message, in order."""
        if not self._decoded.pages:
            return self._glyph_outcomes
        outcomes = dict(zip(self._decoded.message_of, self._glyph_outcomes, strict=True))
        for index, (page, rows) in self._decoded.pages.items():
            outcomes[index] = {
                "id": self._id_of(page, index),
                "status": "accepted" if (self._status[rows] == ACCEPTED).all() else "rejected",
                "glyphs": self._glyph_outcomes[rows],
                "model": self._model.id,
            } | _present(page, "meta")
        return list(outcomes.values())

    def encoded(self) -> list[bytes]:
        """The outcomes as JSON."""
        return list(map(encode, self.outcomes))

    def rejected(self) -> list[tuple[int, bytes]]:
        """Each rejected glyph with what retraining needs, after the index of its message."""
        model, decoded = self._model, self._decoded
        (rows,) = ((self._status == FOREIGN) | (self._status == AMBIGUOUS)).nonzero()
        lines = []
        for row, features in zip(rows.tolist(), decoded.X[rows].tolist(), strict=True):
            index = decoded.message_of[row]
            if model.has_named_features:
                features = dict(zip(model.feature_names, features, strict=True))
            record = self._glyph_outcomes[row] | {"origin": self._batch.origin(index)}
            if index in decoded.pages:
                record |= _present(decoded.pages[index][0], "meta")
            record |= _present(decoded.glyphs[row], "meta", "source", "ts", "truth", "predicted")
            lines.append((index, encode(record | {"features": features})))
        return lines

    def invalid(self) -> list[tuple[int, bytes]]:
        """A dead letter for each message with anything invalid, after its index."""
        causes: dict[int, list[str]] = {}
        for row in self._invalid_rows:
            index, cause = self._decoded.message_of[row], self._decoded.glyphs[row]["error"]
            if index in self._decoded.pages:
                cause = f"glyph {row - self._decoded.pages[index][1].start}: {cause}"
            causes.setdefault(index, []).append(cause)
        return [(index, encode(self._dead_letter(index, why))) for index, why in causes.items()]

    @cached_property
    def tally(self) -> Tally:
        model, batch, column = self._model, self._batch, self._decoded.column
        message_of = np.array(self._decoded.message_of, dtype=np.intp)
        valid = self._status != INVALID
        sources, source = _factorised(column("source"))
        places, place = _factorised(batch.places or [""] * len(batch))
        time = _times(column("ts"))
        if batch.timestamps is not None:
            time = np.where(time == NO_TIME, _times(batch.timestamps)[message_of], time)
        truths, truth = _factorised(column("truth"))
        meaning = {UNCLAIMED: NO_TRUTH, UNKNOWN_CLASS: FOREIGN_TRUTH}
        classes = [meaning.get(index, index) for index in model.class_indices([*truths, None])]
        return Tally(
            model=model.id,
            classes=model.classes,
            native_loss=model.calibration.native_loss,
            sources=sources,
            places=places,
            status=self._status,
            nearest=np.where(valid, self._decisions.best, np.int32(-1)),
            p_native=np.where(valid, self._decisions.p_native, np.nan).astype(np.float32),
            source=source,
            time=time,
            truth=np.array(classes, dtype=np.int32)[truth],
            place=place[message_of],
            offset=np.array(batch.offsets, dtype=np.int64)[message_of],
        )

    @cached_property
    def _glyph_outcomes(self) -> list[Message]:
        decisions, glyphs, model_id = self._decisions, self._decoded.glyphs, self._model.id
        classes = self._model.classes
        outcomes = []
        for glyph, name, status, best, second, p_native in zip(
            glyphs,
            self._glyph_ids(),
            self._status.tolist(),
            decisions.best.tolist(),
            decisions.second.tolist(),
            decisions.p_native.round(7).tolist(),
            strict=True,
        ):
            if status == ACCEPTED:
                outcome = {
                    "id": name,
                    "status": "accepted",
                    "label": classes[best],
                    "p_native": p_native,
                    "model": model_id,
                }
            elif status == INVALID:
                cause = glyph["error"]
                outcome = {"id": name, "status": "invalid", "error": cause, "model": model_id}
            else:
                outcome = {
                    "id": name,
                    "status": "rejected",
                    "reason": _REASONS[status],
                    "label": None,
                    "candidates": [classes[index] for index in (best, second) if index >= 0],
                    "p_native": p_native,
                    "model": model_id,
                }
            if "meta" in glyph:
                outcome["meta"] = glyph["meta"]
            outcomes.append(outcome)
        return outcomes

    def _glyph_ids(self) -> list[Any]:
        ids = self._decoded.column("id")
        if None not in ids:
            return ids
        for index, (page, rows) in self._decoded.pages.items():
            page_id = self._id_of(page, index)
            ids[rows] = [
                f"{page_id}/g{place}" if name is None else name
                for place, name in enumerate(ids[rows])
            ]
        named = zip(ids, self._decoded.message_of, strict=True)
        return [self._batch.origin(index) if name is None else name for name, index in named]

    def _id_of(self, page: Parsed, index: int) -> Any:
        return self._batch.origin(index) if page.get("id") is None else page["id"]

    def _dead_letter(self, index: int, causes: list[str]) -> Message:
        original = self._batch.values[index]
        if original is not None and not isinstance(original, bytes | bytearray):
            original = encode(original, fallback=str)
        more = len(causes) - _ERRORS_PER_PAGE
        return {
            "id": self.outcomes[index]["id"],
            "status": "invalid",
            "error": "; ".join(causes[:_ERRORS_PER_PAGE] + [f"and {more} more"] * (more > 0)),
            "model": self._model.id,
            "origin": self._batch.origin(index),
            "original_base64": None
            if original is None
            else base64.b64encode(original[: limits.MESSAGE_BYTES]).decode(),
        }


def _present(record: Parsed, *names: str) -> Message:
    return {name: record[name] for name in names if record.get(name) is not None}


def _factorised(values: Any) -> tuple[tuple[str, ...], NDArray[np.int32]]:
    """The distinct values as text, and each value's index among them; -1 for None."""
    texts: dict[str, int] = {}
    codes = {
        value: NO_SOURCE if value is None else texts.setdefault(label_text(value), len(texts))
        for value in dict.fromkeys(values)
    }
    if len(codes) == 1:
        return tuple(texts), np.full(len(values), codes[values[0]], np.int32)
    return tuple(texts), np.fromiter(map(codes.__getitem__, values), np.int32, len(values))


def _times(values: Any) -> NDArray[np.int64]:
    if values.count(None) == len(values):
        return np.full(len(values), NO_TIME)
    try:
        times = np.array(values, dtype=np.float64)  # None becomes NaN
    except OverflowError:
        times = np.array([t and max(-_LARGEST_TIME, min(t, _LARGEST_TIME)) for t in values], float)
    clipped = times.clip(-_LARGEST_TIME, _LARGEST_TIME)
    return np.where(np.isnan(clipped), NO_TIME, clipped).astype(np.int64)
