import numpy as np
import pytest


@pytest.fixture(scope="session")
def rows(digits):
    """Natives, foreign patterns, and blends of two digits that lie near the decision borders."""
    blends = (digits.X_test + np.roll(digits.X_test, 1, axis=0)) / 2
    return np.concatenate([digits.X_test, digits.foreign, blends])
