"""Windows and alerts, as a fold over tallies."""

from typing import TYPE_CHECKING

__all__ = ["Monitor"]

if TYPE_CHECKING:
    from streamreject.monitor.fold import Monitor
else:

    def __getattr__(name):
        # On first use, so that settings and schemas can be imported without NumPy.
        if name != "Monitor":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from streamreject.monitor.fold import Monitor

        return Monitor
