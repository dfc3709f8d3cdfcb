from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from typer.testing import CliRunner

import streamreject
from streamreject.cli.app import app

pytest_plugins = ["tests.support.kafka_fixtures"]


@pytest.fixture(scope="session")
def digits():
    """scikit-learn's digits, split in two, and the test half turned on its side as `foreign`."""
    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.35, stratify=y, random_state=0
    )
    foreign = np.rot90(X_test.reshape(-1, 8, 8), axes=(1, 2)).reshape(-1, 64)
    return SimpleNamespace(
        X_train=X_train, y_train=y_train, X_test=X_test, y_test=y_test, foreign=foreign
    )


@pytest.fixture(scope="session")
def model(digits):
    return streamreject.train(digits.X_train, digits.y_train, folds=5)


@pytest.fixture(scope="session")
def model_path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "digits.srm"
    model.save(path)
    return path


@pytest.fixture(scope="session")
def cli():
    """Runs the command line in process. A traceback fails the test."""

    def invoke(*args, input=None, env=None):
        arguments = [str(argument) for argument in args]
        return CliRunner().invoke(app, arguments, input=input, env=env, catch_exceptions=False)

    return invoke
