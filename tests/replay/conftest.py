import json

import numpy as np
import pytest

import streamreject


@pytest.fixture(scope="session")
def lines(digits):
    """Natives, a spell of foreign patterns, a page and a broken line."""
    rng = np.random.default_rng(0)
    X = np.r_[rng.choice(digits.X_test, 700), rng.choice(digits.foreign, 800)]
    records = [
        {"features": x, "ts": 1_798_761_600_000 + 100 * i, "source": f"scanner-{i % 2}"}
        for i, x in enumerate(X.tolist())
    ]
    page = {"id": "p1", "glyphs": digits.X_test[:3].tolist()}
    return [json.dumps(message).encode() for message in [*records, page]] + [b"\xff{broken"]


@pytest.fixture(scope="session")
def recording(cli, lines, tmp_path_factory):
    path = tmp_path_factory.mktemp("replay") / "day.rec"
    assert cli("record", "-", "-o", path, input=b"\n".join(lines)).exit_code == 0
    return path


@pytest.fixture(scope="session")
def model_without_sevens(digits, tmp_path_factory):
    path = tmp_path_factory.mktemp("replay") / "no-sevens.srm"
    kept = digits.y_train != 7
    streamreject.train(digits.X_train[kept], digits.y_train[kept]).save(path)
    return path
