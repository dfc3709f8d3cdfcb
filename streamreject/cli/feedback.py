"""Progress and warnings on standard error, for the commands that train or measure."""

import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)

_LOG_EVERY = 0.1


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each Python warning once, as one line without its source."""
    seen: set[str] = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if (line := " ".join(str(message).split())) not in seen:
            seen.add(line)
            log.warning("%s", line)

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """A progress callback: a bar on a terminal, and a line now and then in a log."""
    if not sys.stderr.isatty():
        yield _logged_progress()
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:-1], TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda stage, done: bar.update(task, description=stage, completed=done)


def _logged_progress() -> Callable[[str, float], None]:
    next_line = 0.0

    def report(stage: str, done: float) -> None:
        nonlocal next_line
        if done >= next_line:
            next_line = min(done + _LOG_EVERY, 1) if done < 1 else float("inf")
            log.info("%3.0f%% %s", 100 * done, stage)

    return report
