"""The `broker` fixture: one real Kafka broker for the whole test run."""

import pytest

from tests.support.broker import Broker
from tests.support.maven import missing_tools
from tests.support.tools import unavailable


@pytest.fixture(scope="session")
def java():
    if advice := missing_tools():
        unavailable(advice)


@pytest.fixture(scope="session")
def broker(java):
    with Broker(secure=True) as running:
        yield running
