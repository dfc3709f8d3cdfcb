import json

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import streamreject
from streamreject import StreamRejectError
from streamreject.learn.ambiguity import (
    ChowRejector,
    KernelPairRejector,
    ParzenRejector,
    TwoThresholdRejector,
)
from streamreject.learn.training import make_estimator

RULES = [ChowRejector, TwoThresholdRejector, ParzenRejector, KernelPairRejector]
each_rule = pytest.mark.parametrize("rule", RULES)
LINE = np.c_[np.linspace(-2, 2, 401), np.zeros(401)]


def gaussians(n_rows, seed):
    """Unit normals at -1 and 1, so that the log odds of class 1 are 2x."""
    random = np.random.default_rng(seed)
    y = np.arange(n_rows) % 2
    return random.normal(size=(n_rows, 2)) * (1, 0.3) + np.outer(2 * y - 1, (1, 0)), y


def reject_band(estimator):
    rejected = LINE[estimator.decide(LINE).ambiguous, 0]
    return rejected.min(), rejected.max()


@each_rule
def test_costs_give_the_bayes_reject_band(rule):
    X, y = gaussians(1000, 0)
    edge = np.log(0.85 / 0.15) / 2
    assert reject_band(rule(reject_cost=0.15).fit(X, y)) == pytest.approx((-edge, edge), abs=0.25)
    # Where missing class 1 costs four times as much, class 0 must be surer; class 1 need not.
    lopsided = rule(reject_cost=0.3, error_costs=[1, 4]).fit(X, y)
    edges = (-np.log(3.7 / 0.3) / 2, np.log(0.7 / 0.3) / 2)
    assert reject_band(lopsided) == pytest.approx(edges, abs=0.3)


@each_rule
def test_an_error_limit_is_met_on_average_with_near_the_least_rejection(rule):
    X_test, y_test = gaussians(5000, 99)
    rates = []
    for seed in range(5):
        decisions = rule(error_limit=0.05).fit(*gaussians(400, seed)).decide(X_test)
        assert not decisions.foreign.any()
        wrong = decisions.accepted & (decisions.best != y_test)
        rates.append((wrong.mean(), decisions.ambiguous.mean()))
    error, rejected = np.mean(rates, axis=0)
    assert 0.025 < error < 0.06  # the search stops on the safe side of the limit
    edge = norm.isf(error) - 1
    assert rejected < norm.cdf(edge - 1) - norm.cdf(-edge - 1) + 0.08


@each_rule
@pytest.mark.parametrize("aim", [{"reject_cost": 5.0}, {"error_limit": 0.4}])
def test_next_to_nothing_is_rejected_when_that_gains_nothing(rule, aim):
    decisions = rule(**aim).fit(*gaussians(600, 0)).decide(gaussians(2000, 1)[0])
    assert decisions.ambiguous.mean() < 0.06


def test_two_thresholds_are_equation_5():
    X, y = gaussians(300, 0)
    model = TwoThresholdRejector(C=2.0, gamma=0.5, error_costs=[1, 3]).fit(X, y).model_
    scaled = model.scaling.apply(X)
    output = SVC(C=2.0, gamma=0.5).fit(scaled, y == 0).decision_function(scaled)
    upper, lower = model.judge.thresholds * (1, -1)
    assert upper > lower
    expected = np.where(output > upper, "0", np.where(output < lower, "1", None))
    assert model.decide(X).labels.tolist() == expected.tolist()


@pytest.mark.parametrize("rule", [ParzenRejector, KernelPairRejector])
def test_parzen_machines_are_equations_11_and_15(rule):
    X, y = gaussians(300, 0)
    model = rule().fit(X, y).model_
    points = gaussians(1000, 1)[0]
    judge, centres, scaled = model.judge, model.scaling.apply(X), model.scaling.apply(points)

    def machine(width, rho, bias):
        kernel = rbf_kernel(scaled, centres, judge.windows.gammas[width])
        return rho * kernel[:, y == 0].mean(1) - (1 - rho) * kernel[:, y == 1].mean(1) + bias

    f1 = machine(judge.widths[0], judge.rho[0], judge.bias[0])
    f2 = machine(judge.widths[1], 1 - judge.rho[1], -judge.bias[1])
    expected = np.where((f1 >= 0) & (f2 >= 0), "0", np.where((f1 < 0) & (f2 < 0), "1", None))
    assert model.decide(points).labels.tolist() == expected.tolist()
    if rule is ParzenRejector:
        assert (judge.widths[0], judge.rho[0]) == pytest.approx((judge.widths[1], 1 - judge.rho[1]))


@each_rule
def test_many_classes_reject_only_where_two_overlap(rule):
    centres = [(0, 0), (1.5, 0), (20, 0), (0, 20), (20, 20)]
    X, y = make_blobs([150, 150, 150, 150, 12], centers=centres, random_state=0)
    decisions = rule().fit(X, y).decide([(0.75, 0), (-1.2, 0), *centres[2:]])
    assert decisions.labels.tolist() == [None, "0", "2", "3", "4"]
    assert {decisions.best[0], decisions.second[0]} == {0, 1}


@each_rule
def test_a_saved_rule_decides_alike_in_any_batch(rule, digits, tmp_path):
    estimator = rule(error_limit=0.005).fit(digits.X_train[:400], digits.y_train[:400])
    estimator.save(tmp_path / "rule.srm")
    model = streamreject.load(tmp_path / "rule.srm")
    X = np.vstack([digits.X_test[:100], digits.foreign[:50], 1e6 * digits.X_test[:3]])
    whole = estimator.decide(X)
    assert whole.ambiguous.any()
    for row, status, best in zip(X, whole.status, whole.best, strict=True):
        alone = model.decide(row)
        assert (alone.status[0], alone.best[0]) == (status, best)
    again = rule(error_limit=0.005).fit(digits.X_train[:400], digits.y_train[:400])
    assert again.model_.id == model.id


@each_rule
def test_a_wrong_claim_is_ambiguous_and_never_relabelled(rule):
    decisions = rule().fit(*gaussians(400, 0)).decide([(2, 0), (2, 0)], predicted=["1", "0"])
    assert decisions.labels.tolist() == ["1", None]
    assert decisions.ambiguous[1]


@each_rule
def test_the_promises_of_every_architecture_hold(rule):
    X, y = gaussians(5000, 1)
    decisions = (
        rule(native_loss=0.05, max_error=0.1, holdout=0.7).fit(*gaussians(2000, 0)).decide(X)
    )
    assert decisions.foreign.mean() == pytest.approx(0.05, abs=0.025)
    assert decisions.accepted.mean() > 0.3
    assert (decisions.best != y)[decisions.accepted].mean() < 0.1


@pytest.mark.parametrize(
    ("architecture", "rule"),
    [("auto", "chow"), ("auto", "kernel-pair"), ("centroid", "two-thresholds")],
)
def test_a_rule_behind_a_rejector_gives_both_reasons(architecture, rule, cli, tmp_path):
    make_estimator(architecture, ambiguity=rule).fit(*gaussians(400, 0)).save(tmp_path / "m.srm")
    records = "".join(f'{{"features": {row}}}\n' for row in ([1.6, 0], [0, 0], [1, 30]))
    lines = cli("run", tmp_path / "m.srm", "-", input=records).stdout.splitlines()
    outcomes = [(outcome["label"], outcome.get("reason")) for outcome in map(json.loads, lines)]
    assert outcomes == [("1", None), (None, "ambiguous"), (None, "foreign")]


@each_rule
def test_degenerate_data_trains(rule):
    X, y = gaussians(40, 0)
    with_singleton = rule(error_limit=0.1).fit(np.vstack([X, [9, 9]]), [*y, 2])
    assert with_singleton.decide(X).accepted.any()
    repeated = rule().fit(np.repeat(X, 3, axis=0), np.repeat(y, 3))
    assert len(repeated.decide(X)) == 40


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"error_limit": 5}, "share above 0 and below 1"),
        ({"error_limit": 0.1, "reject_cost": 0.1}, "not both"),
        ({"reject_cost": -1}, "positive number"),
        ({"error_costs": [1]}, "each of 2 classes"),
        ({"error_costs": [1, np.nan]}, "positive number"),
        ({"gamma": "scale"}, "gamma must be"),
    ],
)
def test_bad_parameters_are_named(parameters, cause):
    with pytest.raises(StreamRejectError, match=cause):
        TwoThresholdRejector(**parameters).fit(*gaussians(40, 0))


def test_an_error_limit_holds_with_few_rows_in_each_of_many_classes():
    X, y = make_blobs(4500, 8, centers=25, cluster_std=3.5, random_state=0)
    decisions = KernelPairRejector(error_limit=0.01).fit(X[:500], y[:500]).decide(X[500:])
    assert (decisions.accepted & (decisions.best != y[500:])).mean() < 0.02
    assert decisions.accepted.mean() > 0.2
