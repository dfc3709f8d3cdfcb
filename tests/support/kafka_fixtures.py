"""The `broker` fixture: one real Kafka broker for the whole test run."""

import os

import pytest

from tests.support.broker import Broker
from tests.support.maven import missing_tools


@pytest.fixture(scope="session")
def broker():
    if advice := missing_tools():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(advice)
    with Broker(secure=True) as running:
        yield running
