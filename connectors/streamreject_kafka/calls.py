"""Calls with a time limit, since both clients can wait for ever on a dead broker."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from queue import SimpleQueue
from typing import Any, TypeVar, cast

from streamreject_kafka.client import failure

T = TypeVar("T")


class Call:
    def __init__(self, seconds: float, servers: str, work: Callable[[], object]) -> None:
        self._seconds, self._servers, self._work = seconds, servers, work
        self._deadline = time.monotonic() + seconds
        self._outcome: Future[Any] = Future()

    def run(self) -> None:
        try:
            self._outcome.set_result(self._work())
        except BaseException as error:
            self._outcome.set_exception(error)

    def result(self) -> Any:
        try:
            return self._outcome.result(max(0, self._deadline - time.monotonic()))
        except TimeoutError:
            raise failure(self._servers, f"no answer within {self._seconds:.0f} s") from None


class Caller:
    """A thread that makes calls in turn. Unlike an executor's, a stuck one lets the process end."""

    def __init__(self, servers: str) -> None:
        self._servers = servers
        self._calls: SimpleQueue[Call | None] = SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    def start(self, seconds: float, work: Callable[[], object]) -> Call:
        call = Call(seconds, self._servers, work)
        self._calls.put(call)
        return call

    def close(self) -> None:
        self._calls.put(None)

    def _serve(self) -> None:
        while call := self._calls.get():
            call.run()
            del call  # or its batch would stay in memory until the next one


def within(seconds: float, servers: str, work: Callable[[], T]) -> T:
    """Give up on a call that takes too long."""
    with closing(Caller(servers)) as caller:
        return cast("T", caller.start(seconds, work).result())
