"""Replay tests for pytest. Nothing of streamreject's is imported until such a test runs."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    from streamreject.atomic import PathLike
    from streamreject.engine.model import Model
    from streamreject.monitor.settings import MonitorSettings

REFRESH = "--streamreject-refresh"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("streamreject").addoption(
        REFRESH, action="store_true", help="rewrite the expected files of replay tests"
    )


class Replay:
    """Relative paths start from the folder of the test's own file."""

    def __init__(self, folder: Path, refresh: bool) -> None:
        self._folder = folder
        self._refresh = refresh

    def check(
        self,
        recording: PathLike,
        model: Model | PathLike,
        expected: Model | PathLike,
        *,
        fields: Mapping[str, str] | None = None,
        monitor: MonitorSettings | None = None,
    ) -> None:
        """Fail unless `model` decides and alerts as `expected`, a file of outcomes or a model."""
        __tracebackhide__ = True
        from streamreject.atomic import kind_of
        from streamreject.engine.model import Model, load
        from streamreject.monitor.settings import MonitorSettings
        from streamreject.replay.checking import expected_from
        from streamreject.replay.comparison import compare, write_expected
        from streamreject.replay.playback import batches, play
        from streamreject.stream.operator import Operator

        recording, monitor = self._folder / recording, monitor or MonitorSettings()
        model = model if isinstance(model, Model) else load(self._folder / model)
        played, advice = play(batches(recording), Operator(model, fields), monitor), ""
        if not isinstance(expected, Model):
            expected = self._folder / expected
            if kind_of(expected) is None:
                advice = f"\nrun pytest {REFRESH} to write {expected.name} from these outcomes"
                if self._refresh:
                    write_expected(expected, played)
                    return
                if not expected.exists():
                    pytest.fail(f"there is no {expected}{advice}", pytrace=False)
        if difference := compare(expected_from(expected, recording, fields, monitor), played):
            pytest.fail(f"{difference}{advice}", pytrace=False)


@pytest.fixture
def streamreject_replay(request: pytest.FixtureRequest) -> Replay:
    """`check(recording, model, expected)` replays a recording and compares what comes out."""
    return Replay(request.path.parent, request.config.getoption(REFRESH))
