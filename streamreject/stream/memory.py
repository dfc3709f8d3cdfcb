"""Keeping Python's collector and the allocator from fighting a stream of large batches."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # more than a batch holds, so most are never walked
_LARGEST_REUSED_BYTES = 31 << 20


@contextmanager
def collector_paused() -> Iterator[None]:
    """For one batch in a caller's process, whose whole heap would be walked every few batches."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def loading() -> Iterator[None]:
    """While a process of our own loads what it will keep. Collecting would find next to nothing."""
    with collector_paused():
        yield
        gc.freeze()


@contextmanager
def tuned_memory() -> Iterator[None]:
    """For a process of our own."""
    # Once glibc has freed a block of this size, it keeps smaller ones for reuse. Until then it
    # returns each batch's buffers to the kernel, and faults them in again page by page.
    bytes(_LARGEST_REUSED_BYTES)
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.freeze()  # otherwise every full collection walks all that was imported
    try:
        yield
    finally:
        gc.unfreeze()
        gc.set_threshold(*thresholds)
