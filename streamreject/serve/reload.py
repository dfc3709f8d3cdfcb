"""Picking up a new model file without a restart."""

import logging
import os
import threading
from collections.abc import Callable

from streamreject.engine.model import load
from streamreject.errors import StreamRejectError, explain
from streamreject.serve.settings import RunSettings
from streamreject.stream.batch import Batch
from streamreject.stream.operator import Operator

log = logging.getLogger(__name__)
_POLL_SECONDS = 1.0


class ModelWatcher:
    """`operator` always holds a model that loaded, validated and scored.

    Loading happens on a thread of its own, so the stream does not wait for it.
    """

    def __init__(self, settings: RunSettings, on_failure: Callable[[], None]) -> None:
        self._settings = settings
        self._on_failure = on_failure
        self._closed = threading.Event()
        self._seen = self._signature()
        self.operator = self._load()
        threading.Thread(target=self._watch, name="model-watcher", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _signature(self) -> tuple[int, ...] | None:
        try:
            status = os.stat(self._settings.model)
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _load(self) -> Operator:
        model = load(self._settings.model, trusted=self._settings.trusted)
        operator = Operator(model, self._settings.fields)
        for size in (1, 2):  # compiles the scorers of a lone row and of a batch
            operator(Batch([model.scaling.centre] * size, range(size)))
        return operator

    def _watch(self) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            if (signature := self._signature()) != self._seen:
                self._seen = signature
                self._reload()

    def _reload(self) -> None:
        serving = self.operator.model
        try:
            operator = self._load()
            if operator.model.feature_names != serving.feature_names:
                raise StreamRejectError(f"{self._settings.model} has other features")
        except Exception as error:  # whatever is wrong with the new file, the old model is sound
            log.error("model %s keeps serving: %s", serving.id, explain(error) or error)
            self._on_failure()
            return
        if operator.model.id != serving.id:
            self.operator = operator
            log.info("model %s replaces %s", operator.model.id, serving.id)
