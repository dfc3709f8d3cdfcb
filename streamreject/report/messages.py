"""Reading back what `run` wrote to one of its side targets."""

import codecs
import logging
from collections.abc import Iterator
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from streamreject.errors import StreamRejectError, first_problem
from streamreject.serve.endpoints import read
from streamreject.serve.settings import Connection

log = logging.getLogger(__name__)

T = TypeVar("T")


def read_side_target(
    source: str, connection: Connection, schema: TypeAdapter[T], target: str, holds: str
) -> Iterator[tuple[str, T]]:
    """Yield each message after its place. A run that was killed may have left half a line."""
    good, bad, first_bad = 0, 0, ""
    for batch in read(source, connection):
        for index, value in enumerate(batch.values):
            place = f"{'' if batch.places else 'line '}{batch.origin(index)}"
            try:
                message = schema.validate_json((value or b"").removeprefix(codecs.BOM_UTF8))
            except ValidationError as error:
                bad += 1
                first_bad = first_bad or f" ({place}: {first_problem(error)[:200]})"
            else:
                good += 1
                yield place, message
    if not good:
        raise StreamRejectError(
            f"{source} holds no {holds}{first_bad}; give the --{target} target of `run`"
        )
    if bad:
        log.warning("%s: skipped %d of %d messages%s", source, bad, good + bad, first_bad)
