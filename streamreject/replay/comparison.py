"""What changed between two plays of a recording, or between one and a file of outcomes."""

import threading
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import zip_longest

from pydantic_core import from_json

from streamreject.atomic import PathLike, replacing
from streamreject.errors import StreamRejectError, shown
from streamreject.serve.pipeline import Event
from streamreject.stream.files import open_lines, read_lines
from streamreject.stream.result import encode

# Only decisions are compared. A p-value or a model's id changes with every retraining.
_PINNED = {
    "record": ("id", "status", "label", "reason"),
    "window": ("type", "start", "end", "count", "accepted", "foreign", "ambiguous", "invalid"),
    "alert": ("type", "kind", "state", "source", "position"),
}
_SHOWN = 10
_ABSENT = "absent"

Subject = tuple[str, str]
"""Whether it is a record, a window or an alert, and which one."""


@dataclass
class Difference:
    """False if nothing changed. As text, a short account of what did."""

    records: int = 0
    changed: Counter[str] = field(default_factory=Counter)
    """How many records, windows and alerts differ."""
    moves: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The records that changed, by their decision before and now."""
    examples: dict[str, list[str]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.changed)

    def __str__(self) -> str:
        if not self:
            return f"no difference in {self.records:,} records"
        lines = [
            f"{self.changed['record']:,} of {self.records:,} records changed (expected -> now)"
        ]
        moves = self.moves.most_common(_SHOWN)
        lines += [f"  {n:>7,}  {before} -> {now}" for (before, now), n in moves]
        if rest := self.moves.total() - sum(n for _, n in moves):
            lines.append(f"  {rest:>7,}  in other ways")
        for what in _PINNED:
            if examples := self.examples.get(what):
                lines.append(f"{what}s that differ, {len(examples)} of {self.changed[what]:,}:")
                lines += examples
        return "\n".join(lines)

    def add(self, subject: Subject, before: str, now: str) -> None:
        what, name = subject
        self.records += what == "record"
        if before != now:
            self.changed[what] += 1
            if what == "record":
                self.moves[before, now] += 1
            if self.changed[what] <= _SHOWN:
                self.examples.setdefault(what, []).append(f"  {name}: {before} -> {now}")


def compare(expected: Iterable[Event], actual: Iterable[Event]) -> Difference:
    """Records are matched by id, in any order. Windows and alerts count if `expected` has any."""
    difference, monitored = Difference(), False
    unmatched: tuple[dict[Subject, deque[str]], ...] = {}, {}
    for pair in zip_longest(_decisions(expected), _decisions(actual)):
        for side, entry in enumerate(pair):
            if entry is None:
                continue
            subject, decision = entry
            monitored = monitored or (side == 0 and subject[0] != "record")
            if waiting := unmatched[1 - side].get(subject):
                other = waiting.popleft()
                difference.add(subject, *((other, decision) if side else (decision, other)))
                if not waiting:
                    del unmatched[1 - side][subject]
            else:
                unmatched[side].setdefault(subject, deque()).append(decision)
    for side, leftovers in enumerate(unmatched):
        for subject, decisions in leftovers.items():
            for decision in decisions if monitored or subject[0] == "record" else ():
                difference.add(subject, *((_ABSENT, decision) if side else (decision, _ABSENT)))
    return difference


def read_expected(path: PathLike) -> Iterator[Event]:
    """A file of outcomes, as `run` writes them, which may also hold windows and alerts."""
    with open_lines(str(path)) as stream:
        for batch in read_lines(stream, threading.Event()):
            for number, line in zip(batch.offsets, batch.values, strict=True):
                try:
                    message = from_json(line)
                    list(_decisions([message]))
                except (ValueError, LookupError, TypeError, AttributeError):
                    raise StreamRejectError(
                        f"{path}: line {number} is not an outcome, a window or an alert"
                    ) from None
                yield message


def write_expected(path: PathLike, messages: Iterable[Event]) -> None:
    """Write just what is compared, so that the file changes only when a decision does."""
    events = []
    with replacing(path) as file:
        for message in messages:
            what = message.get("type", "record")
            for part in message.get("glyphs", [message]):
                pinned = {name: part[name] for name in _PINNED[what] if part.get(name) is not None}
                if what == "record":
                    file.write(encode(pinned) + b"\n")
                else:
                    events.append(encode(pinned) + b"\n")
        file.writelines(events)  # last, since where they fall among outcomes depends on batches


def _decisions(messages: Iterable[Event]) -> Iterator[tuple[Subject, str]]:
    for message in messages:
        what = message.get("type", "record")
        if what == "window":
            counts = ", ".join(f"{message[name]} {name}" for name in _PINNED[what][4:])
            yield (what, f"{message.get('start')} to {message.get('end')}"), counts
        elif what == "alert":
            source = f" of {shown(message['source'])}" if message.get("source") else ""
            yield (
                (what, f"{message['kind']}{source} {message['state']}"),
                f"at {message['position']}",
            )
        else:
            for glyph in message.get("glyphs", [message]):
                decision = glyph["status"]
                if decision == "accepted":
                    decision += f" as {shown(glyph['label'])}"
                elif decision == "rejected":
                    decision += f" as {glyph['reason']}"
                yield ("record", shown(glyph["id"])), decision
