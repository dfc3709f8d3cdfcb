import numpy as np
import pytest

import streamreject
from streamreject import StreamRejectError
from streamreject.learn.calibration import CalibrationWarning
from streamreject.learn.evaluation import evaluate
from streamreject.learn.measures import count_outcomes, error_reject_curve, leak_curve
from streamreject.tables import GARBAGE, Table


def table(X, labels):
    return Table(X, labels=np.array([None if v is None else str(v) for v in labels], object))


def test_counts_follow_the_paper():
    counts = count_outcomes([1, 1, 2, 2, 2, -1, -1, -1], [1, 2, 2, 2, -1, 1, -1, -1])
    assert counts._asdict() == {"cc": 3, "tp": 4, "fn": 1, "fp": 1, "tn": 2}


def test_the_error_reject_curve_gives_up_the_least_sure_first():
    rejected, error = error_reject_curve([4, 1, 3, 2], [False, True, True, False])
    assert rejected.tolist() == [0, 0.25, 0.5, 0.75]
    assert error == pytest.approx([1 / 2, 1 / 3, 1 / 2, 0])


def test_the_leak_falls_as_the_loss_rises():
    loss, leak = leak_curve([0.2, 0.4, 0.6, 0.8], [0.1, 0.3])
    assert loss.tolist() == [0, 0.25, 0.5, 0.75]
    assert leak.tolist() == [0.5, 0, 0, 0]


def test_the_figures_agree_with_the_decisions(model, digits):
    foreign = digits.X_test[:200, ::-1]
    result = evaluate(model, table(digits.X_test, digits.y_test), {"upside down": foreign})
    decisions, leak = model.decide(digits.X_test), model.decide(foreign).accepted.mean()
    assert result.native_loss == decisions.foreign.mean()
    assert result.mean_leak == result.foreign_sets[0].leak == leak > 0
    # However few the foreign patterns, they weigh as much as the natives.
    assert result.measures["accuracy"] == pytest.approx((decisions.accepted.mean() + 1 - leak) / 2)
    confusion = np.array(result.confusion)
    assert confusion.sum(axis=1).tolist() == np.bincount(digits.y_test).tolist()
    assert confusion[:, -1].sum() == (~decisions.accepted).sum()
    assert np.trace(confusion) == result.correct
    assert result.error_reject_curve.x[0] == pytest.approx(result.native_loss)


def test_garbage_and_other_labels_are_foreign_and_blank_ones_are_skipped(model, digits):
    labels = [*digits.y_test[:50], *[GARBAGE] * 7, *["Z"] * 5, *[None] * 3]
    result = evaluate(model, table(digits.X_test[:65], labels))
    assert (result.count, result.unlabelled) == (50, 3)
    assert {s.name: s.count for s in result.foreign_sets} == {"garbage": 7, "other labels": 5}


def test_a_table_with_predicted_labels_measures_the_guard(model, digits):
    natives = table(digits.X_test, digits.y_test)
    wrong = Table(natives.X, labels=natives.labels, predicted=(digits.y_test + 1) % 10)
    assert evaluate(model, wrong).accepted < 0.05 * evaluate(model, natives).accepted


def test_features_match_by_name(digits):
    names = tuple(f"pixel{index}" for index in range(64))
    X, labels = digits.X_test, table(digits.X_test, digits.y_test).labels
    model = streamreject.train(Table(X[:200], names, labels[:200]), None, "centroid")
    straight = evaluate(model, Table(X[200:], names, labels[200:]))
    assert evaluate(model, Table(X[200:, ::-1], names[::-1], labels[200:])) == straight


def test_the_training_rows_are_noticed(model, digits):
    with pytest.warns(CalibrationWarning, match="flatter"):
        evaluate(model, table(digits.X_train, digits.y_train))


def test_a_table_without_natives_is_refused(model, digits):
    with pytest.raises(StreamRejectError, match="no labels"):
        evaluate(model, Table(digits.X_test))
    with pytest.raises(StreamRejectError, match="one of the model's classes"):
        evaluate(model, table(digits.X_test[:2], "ab"))
