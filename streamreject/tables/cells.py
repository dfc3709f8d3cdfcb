"""Text cells: labels stay exactly what they are, also on a trip through a spreadsheet."""

import re

from streamreject.engine.features import is_blank, label_text

_WHOLE_WITH_POINT = re.compile(r"(0|-?[1-9][0-9]*)\.0")
_PLAIN_INTEGER = re.compile(r"0|[1-9][0-9]{0,10}")
_CHANGED_BY_SPREADSHEETS = re.compile(
    r"""
      [=+\-@＝＋－＠\s] | .*\s$                                 # formulas, padding
    | [(.,$€£\s]*\d                                           # 007, 1e3, 1/2, 5%
    | (jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d
    | (true|false)$
    """,
    re.IGNORECASE | re.VERBOSE,
)


def _needs_guard(text: str) -> bool:
    # Apostrophes already in front are looked past, so that guarding can always be undone.
    bare = text.lstrip("'")
    return bool(_CHANGED_BY_SPREADSHEETS.match(bare)) and not _PLAIN_INTEGER.fullmatch(bare)


def to_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run or reformat."""
    text = text.replace("\r", "\\r").replace("\n", "\\n").replace("\0", "\\0")
    return f"'{text}" if _needs_guard(text) else text


def from_cell(cell: str) -> str | None:
    """Undo `to_cell`. A blank cell is None."""
    if cell.startswith("'") and _needs_guard(cell):
        return cell[1:]
    text = cell.strip()
    # pandas writes 7 as 7.0 once a column has a blank in it.
    return text[:-2] if _WHOLE_WITH_POINT.fullmatch(text) else text or None


def as_text(value: object) -> str | None:
    """The text of a label or an id that a typed format may have stored as a number."""
    return None if is_blank(value) else label_text(value) or None
