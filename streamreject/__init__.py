"""Label or reject OCR glyphs in a stream, with a model trained on clean glyphs only."""

from typing import TYPE_CHECKING

from streamreject.errors import StreamRejectError
from streamreject.lazy import exports

if TYPE_CHECKING:
    from streamreject.engine.model import Decisions, Model, load
    from streamreject.learn.training import train
    from streamreject.monitor.settings import MonitorSettings
    from streamreject.stream.iterators import Outcome, process

__all__ = [
    "Decisions",
    "Model",
    "MonitorSettings",
    "Outcome",
    "StreamRejectError",
    "load",
    "process",
    "train",
]

# Imported on first use, so that `--help` and pytest start without any numeric library.
_HOMES = {
    "Decisions": "engine.model",
    "Model": "engine.model",
    "MonitorSettings": "monitor.settings",
    "Outcome": "stream.iterators",
    "load": "engine.model",
    "process": "stream.iterators",
    "train": "learn.training",
}

if not TYPE_CHECKING:
    __getattr__ = exports(__name__, _HOMES)
