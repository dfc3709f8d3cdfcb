"""A recording held against a second model, or against the outcomes that it gave before."""

from collections.abc import Iterator, Mapping, Sequence

from streamreject.atomic import PathLike, kind_of
from streamreject.engine.model import Model, load
from streamreject.monitor.settings import MonitorSettings
from streamreject.replay.comparison import read_expected
from streamreject.replay.playback import batches, play
from streamreject.serve.pipeline import Event
from streamreject.stream.operator import Operator


def expected_from(
    against: Model | PathLike,
    recording: PathLike,
    fields: Mapping[str, str] | None,
    monitor: MonitorSettings,
    trusted: Sequence[str] = (),
) -> Iterator[Event]:
    """What a model makes of the recording, or what a file says that it should."""
    if not isinstance(against, Model):
        if kind_of(against) is None:
            return read_expected(against)
        against = load(against, trusted=trusted)
    return play(batches(recording), Operator(against, fields), monitor)
