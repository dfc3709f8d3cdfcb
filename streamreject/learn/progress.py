"""How long work tells its caller where it is."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with what is being done now, and the share of the work that is finished, 0 to 1."""


def silent(stage: str, done: float) -> None:
    """The callback for a caller who does not listen."""


def within(progress: Progress, start: float, stop: float, prefix: str = "") -> Progress:
    """A callback for a step that takes the work from `start` to `stop`."""
    return lambda stage, done: progress(prefix + stage, start + done * (stop - start))
