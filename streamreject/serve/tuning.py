"""Process-wide settings that suit a worker, which makes and drops large batches for ever."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # more than a batch holds, so most are never walked
_LARGEST_REUSED_BYTES = 31 << 20


@contextmanager
def tuned_memory() -> Iterator[None]:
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
