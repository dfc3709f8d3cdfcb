"""The native loss, on Gaussian classes whose supply is endless."""

import numpy as np
import pytest

import streamreject
from streamreject import StreamRejectError
from streamreject.learn.calibration import CalibrationWarning
from streamreject.learn.recalibration import calibrate
from streamreject.tables import GARBAGE, Table


def blobs(n, seed, spreads=(1, 1, 1), apart=8.0, shares=None, features=4):
    random = np.random.default_rng(seed)
    y = random.choice(len(spreads), n, p=shares)
    X = random.normal(size=(n, features)) * np.array(spreads)[y, None]
    X[:, 0] += apart * y
    return X, y


def train(X, y=None, **parameters):
    return streamreject.train(X, y, "centroid", folds=3, n_jobs=1, **parameters)


@pytest.mark.parametrize("holdout", [None, 0.5])
def test_mean_loss_is_within_half_a_point_of_the_request(holdout):
    asked = (0.01, 0.03, 0.05)
    losses = []
    for seed in range(40):
        model = streamreject.train(blobs(1000, seed)[0], None, "centroid", holdout=holdout)
        X_test, _ = blobs(3000, 1000 + seed)
        models = [calibrate(model, native_loss=loss) for loss in asked]
        losses.append([each.decide(X_test).foreign.mean() for each in models])
    assert np.mean(losses, axis=0) == pytest.approx(asked, abs=0.005)


def test_a_row_is_foreign_exactly_when_its_p_value_is_within_the_loss():
    decisions = train(*blobs(700, 0), native_loss=0.05).decide(blobs(3000, 1)[0])
    assert (decisions.foreign == (decisions.p_native <= 0.05)).all()


def test_per_class_spreads_the_loss_evenly():
    shape = {"spreads": (1, 1, 1), "apart": 10.0}
    (X, y), (X_test, y_test) = blobs(3000, 0, **shape), blobs(9000, 1, **shape)

    def losses(per_class):
        # One sphere for all classes leaves the middle one deep inside.
        model = train(X, y, one_per_class=False, native_loss=0.05, per_class=per_class)
        foreign = model.decide(X_test).foreign
        return [foreign[y_test == k].mean() for k in range(3)]

    assert losses(False)[1] == 0
    assert losses(True) == pytest.approx([0.05] * 3, abs=0.02)


@pytest.mark.filterwarnings("error")
def test_rare_classes_share_a_threshold():
    X, y = blobs(1500, 0, spreads=[1] * 5, shares=[0.45, 0.45, 0.08, 0.01, 0.01])
    pool = train(X, y, per_class=True).calibration.pool
    assert pool[2] == pool[3] == pool[4]
    assert len(set(pool[:3])) == 3


def test_the_loss_holds_for_unseen_writers():
    def by_writers(count, seed):
        styles, labels = blobs(count, seed, apart=4.0)
        writer = np.repeat(np.arange(count), 6)
        wobble = np.random.default_rng(seed).normal(0, 0.02, (len(writer), 4))
        return styles[writer] + wobble, labels[writer], writer

    X, y, writers = by_writers(200, 0)
    unseen = by_writers(1000, 1)[0]

    def loss(groups):
        model = streamreject.train(
            X, y, "one-class", groups=groups, sharpness=20, native_loss=0.1, folds=5, n_jobs=1
        )
        return model.decide(unseen).foreign.mean()

    assert loss(None) > 0.4
    assert loss(writers) == pytest.approx(0.1, abs=0.05)


def test_a_single_group_is_ignored_with_a_warning():
    X, y = blobs(200, 0)
    with pytest.warns(CalibrationWarning, match="one group"):
        assert train(X, y, groups=["me"] * 200).id == train(X, y).id


def test_classes_that_each_lie_in_one_group_cannot_be_calibrated():
    X, y = blobs(200, 0)
    with pytest.raises(StreamRejectError, match="from two groups"):
        train(X, y, groups=y)


def test_copies_of_a_row_do_not_tighten_the_threshold(digits):
    X, y = np.tile(digits.X_train[:400], (3, 1)), np.tile(digits.y_train[:400], 3)
    model = streamreject.train(X, y, native_loss=0.05, folds=5)
    assert len(model.calibration.reference) == 400
    assert model.decide(digits.X_test).foreign.mean() < 0.1


def test_rows_that_differ_only_in_late_digits_are_not_copies():
    X, y = blobs(200, 0)
    assert len(train(X + 1e9, y).calibration.reference) == 200


def test_too_few_rows_still_reject_and_say_how_many_would_do():
    with pytest.warns(CalibrationWarning, match="0.1% needs 999 calibration rows.* only 49"):
        model = train(*blobs(49, 0), native_loss=0.001)
    assert model.calibration.native_loss == pytest.approx(1 / 50)
    assert model.decide(np.full((1, 4), 100.0)).foreign.all()


def test_tied_scores_are_reported():
    with pytest.warns(CalibrationWarning, match="share one score"):
        model = streamreject.train(
            *blobs(300, 0, apart=2.0), "local", base="forest", trees=1, folds=2
        )
    assert model.calibration.native_loss < 0.01


def test_a_class_of_one_row_is_kept():
    X, y = blobs(200, 0)
    model = train(np.vstack([X, np.full(4, -9.0)]), [*y, 7])
    assert model.classes == ("0", "1", "2", "7")


def test_the_uncalibrated_rule_rejects_above_zero_and_reports_its_loss():
    model = streamreject.train(*blobs(900, 0), "one-class", nu=0.2, native_loss=None, folds=5)
    decisions = model.decide(blobs(3000, 1)[0])
    assert (decisions.foreign == (decisions.strangeness > 0)).all()
    assert model.calibration.native_loss == pytest.approx(decisions.foreign.mean(), abs=0.04)


def test_auto_has_no_uncalibrated_rule(model):
    with pytest.raises(StreamRejectError, match="no uncalibrated rule"):
        calibrate(model, native_loss=None)


@pytest.mark.parametrize("share", [0, 1, 3, -0.1, float("nan"), "0.03"])
@pytest.mark.parametrize("name", ["native_loss", "max_error", "holdout"])
def test_a_share_outside_zero_to_one_is_refused(name, share):
    with pytest.raises(StreamRejectError, match=name.replace("_", " ")):
        train(*blobs(50, 0), **{name: share})


def test_collected_rows_are_fitted_and_only_a_new_class_calibrates_on_them():
    X, y = blobs(300, 0)
    extra, _ = blobs(70, 1, spreads=[3])
    labels = [*map(str, y), *["0"] * 20, *["new"] * 30, *[None] * 10, *[GARBAGE] * 10]
    table = Table(
        np.vstack([X, extra]), labels=np.array(labels, object), collected=np.arange(370) >= 300
    )
    model = train(table)
    assert model.classes == ("0", "1", "2", "new")
    assert model.info["fitted_rows"] == 350
    assert np.bincount(model.calibration.evidence.truth).tolist() == [*np.bincount(y), 30]


def test_max_error_is_exceeded_in_at_most_one_split_in_twenty():
    X_test, y_test = blobs(20_000, 1000, apart=3.0)
    model = streamreject.train(*blobs(300, 1001, apart=3.0), "chow", reject_cost=1)

    def error(model):
        decisions = model.decide(X_test)
        assert decisions.accepted.mean() > 0.2
        return np.mean((decisions.best != y_test)[decisions.accepted])

    assert error(model) > 0.08
    errors = [
        error(calibrate(model, *blobs(1000, s, apart=3.0), max_error=0.06)) for s in range(60)
    ]
    assert np.mean(np.array(errors) > 0.06) <= 0.05
    assert np.mean(errors) > 0.03  # the promise is not kept by rejecting all that is hard


def test_max_error_only_adds_to_a_rules_own_rejections():
    model = streamreject.train(*blobs(300, 0, apart=3.0), "chow", reject_cost=0.1)
    X, y = blobs(1000, 1, apart=3.0)
    lax = calibrate(model, X, y, max_error=0.3)
    assert lax.decide(X).ambiguous.sum() == model.decide(X).ambiguous.sum() > 0


def test_max_error_holds_rows_out_and_rejects_nothing_where_it_is_met_anyway():
    model = train(*blobs(1000, 0, apart=15.0), max_error=0.02)
    assert model.calibration.evidence.held_out
    assert model.info["fitted_rows"] + len(model.calibration.reference) == 1000
    assert not model.decide(blobs(1000, 1)[0]).ambiguous.any()


def test_an_unsupportable_max_error_fails_before_fitting():
    stages = []
    with pytest.raises(StreamRejectError, match=r"from 200 held-out rows.* about 3,505"):
        train(*blobs(400, 0), max_error=0.001, progress=lambda *step: stages.append(step))
    assert not stages


def test_label_noise_takes_more_rows_or_cannot_be_helped():
    model = train(*blobs(300, 0))

    def noisy(n, every):
        X, y = blobs(n, 1)
        y[::every] = (y[::every] + 1) % 3
        return X, y

    with pytest.raises(StreamRejectError, match="it would take about"):
        calibrate(model, *noisy(200, 25), max_error=0.05)
    assert calibrate(model, *noisy(8000, 25), max_error=0.05).calibration.max_error == 0.05
    with pytest.raises(StreamRejectError, match="more rows would not help"):
        calibrate(model, *noisy(2000, 1), max_error=0.05)


def test_calibrate_keeps_what_is_not_given():
    model = train(*blobs(3000, 0, apart=6.0), native_loss=0.05, max_error=0.02, per_class=True)
    assert calibrate(model).id == model.id
    looser = calibrate(model, native_loss=0.02)
    assert looser.judge is model.judge
    assert looser.info["promise"] == {"native_loss": 0.02, "max_error": 0.02, "per_class": True}
    assert calibrate(looser, max_error=None).calibration.max_error is None


def test_max_error_needs_held_out_labelled_rows():
    model = train(*blobs(600, 0))
    with pytest.raises(StreamRejectError, match="needs held-out rows"):
        calibrate(model, max_error=0.05)
    with pytest.raises(StreamRejectError, match="needs labelled rows"):
        calibrate(model, blobs(600, 1)[0], max_error=0.05)


def test_calibrating_on_another_scanner_restores_the_loss():
    model = train(*blobs(600, 0))
    blurred = [blobs(2000, seed, spreads=[1.4] * 3)[0] for seed in (1, 2)]
    assert model.decide(blurred[1]).foreign.mean() > 0.15
    loss = calibrate(model, blurred[0]).decide(blurred[1]).foreign.mean()
    assert loss == pytest.approx(0.03, abs=0.012)


def test_calibrate_skips_foreign_rows_and_notices_fitted_ones():
    X, y = blobs(300, 0)
    model = train(X, y)
    with pytest.warns(CalibrationWarning, match="100% of the rows that the model was fitted on"):
        calibrate(model, X, y)
    X, y = blobs(300, 1, spreads=[1] * 4)
    with pytest.warns(CalibrationWarning, match="not among the model's classes"):
        assert len(calibrate(model, X, y).calibration.reference) == (y < 3).sum()


def engine(y, seed):
    """The labels of an OCR engine that is wrong one time in ten."""
    return np.where(np.random.default_rng(seed).random(len(y)) < 0.1, (y + 1) % 3, y)


def test_the_guard_loses_the_asked_share_of_right_labels_and_stops_wrong_ones():
    (X, y), (X_test, y_test) = blobs(2400, 0, apart=5.0), blobs(5000, 1, apart=5.0)
    model = streamreject.train(X, y, predicted=engine(y, 0), native_loss=0.05, max_error=0.02)
    predicted = engine(y_test, 1)
    decisions = model.decide(X_test, predicted)
    right = predicted == y_test
    assert (decisions.best == predicted).all()
    assert 1 - decisions.accepted[right].mean() == pytest.approx(0.05, abs=0.025)
    assert np.mean(~right[decisions.accepted]) < 0.02
    assert calibrate(model, native_loss=0.1).claimed_calibration.native_loss == 0.1


def test_a_few_predicted_labels_do_not_calibrate_a_guard():
    X, y = blobs(400, 0)
    with pytest.warns(CalibrationWarning, match="predicted right"):
        assert train(X, y, predicted=[*y[:40], *[None] * 360]).claimed_calibration is None
