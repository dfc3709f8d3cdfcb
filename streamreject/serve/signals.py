"""Stopping on request, and by a deadline."""

import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)
STOP_DEADLINE_SECONDS = 25  # inside the 30 that Kubernetes allows by default


@contextmanager
def stop_on_signal() -> Iterator[threading.Event]:
    """An event that SIGTERM and Ctrl-C set. If the block then outlasts the deadline, exit."""
    stop = threading.Event()
    deadline = threading.Timer(STOP_DEADLINE_SECONDS, _give_up)
    deadline.daemon = True

    def request_stop(*_: object) -> None:
        if not stop.is_set():
            stop.set()
            deadline.start()

    numbers = (signal.SIGTERM, signal.SIGINT)
    if threading.current_thread() is not threading.main_thread():
        numbers = ()  # type: ignore[assignment]
    previous = {number: signal.signal(number, request_stop) for number in numbers}
    try:
        yield stop
    finally:
        deadline.cancel()
        for number, handler in previous.items():
            signal.signal(number, handler)


def _give_up() -> None:
    log.error("could not finish the batch within %d s of the signal", STOP_DEADLINE_SECONDS)
    os._exit(1)
