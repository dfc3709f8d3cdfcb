"""Which columns of a table are features, and which say something about the row."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from streamreject.engine.features import (
    default_names,
    describe_missing,
    is_unnamed,
    refuse_surplus,
)
from streamreject.errors import StreamRejectError
from streamreject.tables.table import Request

log = logging.getLogger(__name__)

_RECORD_FIELDS = ("id", "source", "ts", "meta", "truth", "predicted", "collected")
NEVER_FEATURES = {*_RECORD_FIELDS, "label", "writer", "document"}
# What `collect` and `run` write beside the features. Elsewhere these may be features' names.
_OUTCOME_FIELDS = {"cluster", "similar", "nearest", "reason", "p_native", "origin", "model"}
# Row numbers and keys as pandas, R, Spark and databases name them.
_INDEX = re.compile(
    r"(?i:|index|idx|level_\d+|unnamed: \d+(\.\d+)?|__index_level_\d+__|\.\.\.\d+"
    r"|row[ ._]?(names?|id)|.*[ ._-]id)|.*[a-z]I[Dd]"
)


@dataclass(frozen=True)
class Layout:
    """The positions of the features, in the order wanted, and of the other fields by role."""

    features: list[int]
    feature_names: list[str] | None
    fields: dict[str, int]


def fold(name: str) -> str:
    return name.strip().casefold()


def find_fields(names: Sequence[str], request: Request) -> dict[str, int]:
    """Find the label, the group and the record fields, whatever their case and padding."""
    roles = {role: role for role in _RECORD_FIELDS} | {"label": request.label}
    find = _finder(names)
    roles["group"] = request.group or ("document" if find("writer") is None else "writer")
    fields = {role: at for role, name in roles.items() if (at := find(name)) is not None}
    if request.label == "label" and "truth" in fields:
        fields.setdefault("label", fields["truth"])
    return fields


def plan_columns(
    names: Sequence[str], request: Request, holds_words: Callable[[int], bool]
) -> Layout:
    """Sort a header into features and fields. `holds_words` says if a column is plainly text."""
    names = [name.strip() for name in names]
    fields = find_fields(names, request)
    reserved = NEVER_FEATURES | (_OUTCOME_FIELDS if "collected" in fields else set())
    wanted = set(request.feature_names or ())
    fields = {role: at for role, at in fields.items() if names[at] not in wanted}
    features = []
    for at, name in enumerate(names):
        if name in wanted:
            features.append(at)
        elif at in fields.values() or fold(name) in reserved or _INDEX.fullmatch(name):
            continue
        elif not holds_words(at):
            features.append(at)
        elif not wanted:
            log.warning("column %r holds text, so it is not used as a feature", name)
    if not features:
        raise StreamRejectError("there is no column of numbers to use as a feature")
    found = [names[at] for at in features]
    order = match_features(found, len(found), request.feature_names or found)
    return Layout([features[at] for at in order], [found[at] for at in order], fields)


def match_features(
    names: Sequence[str] | None, count: int, wanted: Sequence[str] | None
) -> list[int]:
    """Where each wanted feature is among `count` columns: by name, if both sides have names."""
    if wanted is None:
        return list(range(count))
    if names is not None:
        find = _finder(names)
        places = [find(name) for name in wanted]
        missing = [name for name, at in zip(wanted, places, strict=True) if at is None]
        if not missing:
            refuse_surplus(wanted, lambda name: find(name) is not None)
            return [at for at in places if at is not None]
        unrelated = len(missing) == len(wanted)
        from_one = tuple(map(fold, names)) == default_names(len(wanted) + 1)[1:]
        if not is_unnamed(wanted) or not (unrelated or from_one):
            raise StreamRejectError(f"features: {describe_missing(missing)}")
    if count != len(wanted):
        raise StreamRejectError(f"expected {len(wanted)} features, found {count}")
    return list(range(count))


def _finder(names: Sequence[str]) -> Callable[[str], int | None]:
    """Look a name up as it is written, then in any case. Two matches are an error."""
    exact = {name: at for at, name in enumerate(names)}
    loose = {fold(name): at for at, name in enumerate(names)}
    exact_counts, loose_counts = Counter(names), Counter(map(fold, names))

    def find(name: str) -> int | None:
        if (exact_counts[name] or loose_counts[fold(name)]) > 1:
            raise StreamRejectError(f"more than one column is named {name!r}")
        return exact.get(name, loose.get(fold(name)))

    return find
