"""Sources and targets by name: a file, `-`, or a URL that a connector knows."""

import threading
from collections.abc import Iterator
from importlib.metadata import entry_points
from pathlib import Path
from typing import cast

from streamreject import tables
from streamreject.atomic import check_output, kind_of, refuse_other_kind
from streamreject.errors import StreamRejectError
from streamreject.serve.pipeline import Connector, Sink
from streamreject.serve.settings import Connection, is_url
from streamreject.stream.batch import Batch
from streamreject.stream.files import FileSink, open_lines, read_lines


def connector_for(url: str) -> Connector:
    scheme = url.partition("://")[0].lower()
    known = entry_points(group="streamreject.connectors")
    if scheme not in known.names:
        schemes = ", ".join(f"{name}://" for name in sorted(known.names))
        raise StreamRejectError(f"no connector reads {scheme}:// addresses; there is {schemes}")
    return cast(Connector, known[scheme].load())


def read(
    source: str, connection: Connection, stop: threading.Event | None = None
) -> Iterator[Batch]:
    """A source's messages from its start, with an empty batch whenever a live one idles."""
    stop = stop or threading.Event()
    if is_url(source):
        yield from connector_for(source).read(source, connection, stop)
    elif Path(source).is_dir():
        raise StreamRejectError(f"{source} is a folder; `features` makes records of its images")
    elif kind := kind_of(source):
        advice = "; `replay` reads it" if kind == "recording" else ""
        raise StreamRejectError(f"{source} is a {kind}, not messages on lines{advice}")
    else:
        with open_lines(source) as stream:
            yield from read_lines(stream, stop)


def check_target(target: str) -> None:
    """Refuse a file that cannot take messages, without emptying it."""
    if is_url(target) or target == "-":
        return
    if tables.is_table(target):
        raise StreamRejectError(f"{target}: messages are written as JSON Lines; name it .jsonl")
    if target.lower().startswith("kafka:"):
        raise StreamRejectError(f"{target}: a topic is written kafka://host:port/topic")
    if Path(target).is_file():  # it is written in place, whatever its folder allows
        refuse_other_kind(Path(target))
    else:
        check_output(Path(target), ())


def open_sink(
    target: str, connection: Connection, append: bool = False, verbatim: bool = False
) -> Sink:
    if is_url(target):
        return connector_for(target).open_sink(target, connection, verbatim)
    check_target(target)
    return FileSink(target, append)
