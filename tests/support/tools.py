"""What a test does when a program that it needs is not installed."""

import os

import pytest


def unavailable(advice: str) -> None:
    """Skip and say what to install; in CI, where everything should be there, fail."""
    if os.environ.get("CI") == "true":
        pytest.fail(advice, pytrace=False)
    pytest.skip(advice, allow_module_level=True)
