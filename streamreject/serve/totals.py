"""What a whole run made of its records."""

import numpy as np

from streamreject.engine.calibration import INVALID
from streamreject.errors import StreamRejectError
from streamreject.stream.result import Result


class Totals:
    def __init__(self) -> None:
        self._counts = np.zeros(INVALID + 1, dtype=np.int64)
        self._first_error: str | None = None

    def add(self, result: Result) -> None:
        self._counts += np.bincount(result.tally.status, minlength=len(self._counts))
        self._first_error = self._first_error or result.first_error

    def refuse_all_invalid(self) -> None:
        if 0 < (count := self._counts.sum()) == self._counts[INVALID]:
            raise StreamRejectError(f"all {count:,} records were invalid; {self._first_error}")

    def __str__(self) -> str:
        form = "{} records: {} accepted, {} foreign, {} ambiguous, {} invalid"
        return form.format(self._counts.sum(), *self._counts)
