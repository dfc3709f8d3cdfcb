"""The sheet of images that goes with a collected table."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

from streamreject.report.pages import render
from streamreject.tables import GARBAGE


@dataclass(frozen=True)
class Card:
    id: str
    cluster: int
    similar: int
    nearest: str | None
    png: bytes | None

    @property
    def url(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png or b"").decode()


def sheet_page(table_name: str, cards: Sequence[Card]) -> str:
    """`cards` are in the order of the table's rows."""
    # A spreadsheet numbers the header 1.
    rows = [{"number": number, "card": card} for number, card in enumerate(cards, start=2)]
    return render("sheet", table=table_name, rows=rows, garbage=GARBAGE)
