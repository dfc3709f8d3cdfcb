"""Label or reject OCR glyphs in a stream, with a model trained on clean glyphs only."""

import importlib
from typing import TYPE_CHECKING

from streamreject.errors import StreamRejectError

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

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
