"""Several workers on one machine, as members of one consumer group."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from multiprocessing.connection import wait

from streamreject.errors import StreamRejectError, explain
from streamreject.serve import logs
from streamreject.serve.loop import serve
from streamreject.serve.settings import RunSettings
from streamreject.serve.signals import stop_on_signal

log = logging.getLogger(__name__)


def serve_all(settings: RunSettings) -> None:
    """Run the workers until all end. If one fails, the rest finish their batch and stop."""
    if settings.workers == 1:
        serve(settings)
        return
    context = multiprocessing.get_context("spawn")  # Kafka clients do not survive a fork
    workers = [
        context.Process(target=_work, args=(_settings_of(settings, index),))
        for index in range(settings.workers)
    ]
    with stop_on_signal() as stop:
        for worker in workers:
            worker.start()
        while not stop.is_set() and not any(worker.exitcode for worker in workers):
            running = [worker.sentinel for worker in workers if worker.is_alive()]
            if not running:
                break
            wait(running, timeout=0.2)
        failed = [worker for worker in workers if worker.exitcode]
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.join()
    # A worker that was still starting up dies of our own signal, with nothing in hand.
    failed += [worker for worker in workers if worker.exitcode not in (0, -signal.SIGTERM)]
    if failed:
        raise StreamRejectError(f"worker {failed[0].pid} ended with status {failed[0].exitcode}")


def _settings_of(settings: RunSettings, index: int) -> RunSettings:
    host, colon, port = (settings.http or "").rpartition(":")
    if not port.isdecimal() or int(port) == 0:
        return settings
    return settings.model_copy(update={"http": f"{host}{colon}{int(port) + index}"})


def _work(settings: RunSettings) -> None:
    logs.configure(settings.log_format)
    threading.Thread(target=_follow_parent, daemon=True).start()
    try:
        serve(settings)
    except Exception as error:
        log.error("%s", explain(error) or error, exc_info=explain(error) is None)
        sys.exit(1)


def _follow_parent() -> None:
    """Stop when the supervisor is killed, so that no orphan keeps its partitions."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
