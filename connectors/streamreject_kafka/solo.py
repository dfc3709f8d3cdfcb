"""The monitor of a worker whose output is not a topic, and so has nowhere to share tallies."""

from streamreject.monitor.tally import Tally
from streamreject.serve.local import LocalMonitor
from streamreject.stream.batch import Batch


class SoloMonitor(LocalMonitor):
    def outputs(self, tally: Tally) -> dict[str, Batch]:
        return {}

    def after_commit(self, tally: Tally) -> None:
        self.fold(tally)

    def after_turn(self, idle: bool) -> None:
        if idle:
            self.tick()

    def drain(self) -> bool:
        self.finish()
        return True

    def close(self) -> None:
        self.finish()  # nothing will carry its open windows on
