"""Error-reject curves of Bounsiar et al. on their E-shaped density.

python benchmarks/bounsiar.py -o bounsiar.png
"""

import argparse
from collections import defaultdict
from itertools import product

import numpy as np
from matplotlib.figure import Figure
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

from streamreject.engine.ambiguity import TwoThresholds
from streamreject.learn.ambiguity_machines import fit_svms, fit_windows, width_ladder
from streamreject.learn.ambiguity_search import RHOS, Search
from streamreject.learn.training import make_estimator

RULES = ("chow", "kernel-pair", "parzen", "two-thresholds")
PAPER = {"chow": 42.5, "kernel-pair": 52.5, "two-thresholds": 63.5}  # rejected at 5% error
SIZES = (50, 200)
LIMIT = 0.05
ERRORS = np.arange(1, 11) * 0.02 - 0.01
REJECT_COSTS = np.linspace(0.02, 0.5, 25)
ON_DENSITY, ON_DATA = "tuned on the true density", "tuned on the training set"


def densities(points):
    """Points by classes, up to a common factor. Each class is an E that faces the other."""
    x, y = points.T
    on_branch = np.floor(5 * y) % 2 == 0
    return np.column_stack([np.where(u < 1, 1, (2 - u) * on_branch) for u in (x, 2 - x)])


GRID = (np.array(list(product(range(100), range(50)))) + 0.5) / 50
MASS = densities(GRID) / densities(GRID).sum()


def draw_set(size, random):
    parts = []
    for label in (0, 1):
        points = random.random((10 * size, 2)) * (2, 1)
        parts.append(points[random.random(len(points)) < densities(points)[:, label]][:size])
    return np.vstack(parts), np.repeat(np.int32([0, 1]), size)


def true_rates(best, accepted):
    """The probabilities of an error and of a rejection, from the decisions on the grid."""
    return MASS[accepted, 1 - best[accepted]].sum(), MASS[~accepted].sum()


def rejects_at_errors(points):
    """Interpolate (error, reject) points as the paper does, with its trivial point (0, 1)."""
    errors, rejects = np.array(sorted([(0.0, 1.0), *points], key=lambda p: (p[0], -p[1]))).T
    return np.interp(ERRORS, errors, np.minimum.accumulate(rejects))


def swept(best, confidence):
    """The curve as one threshold on the confidence falls."""
    order = np.argsort(-confidence)
    errors = np.cumsum(MASS[order, 1 - best[order]])
    return np.interp(ERRORS, errors, 1 - np.cumsum(MASS[order].sum(axis=1)))


def curve_of(search, as_rule):
    points = []
    for cost in REJECT_COSTS:
        verdicts = as_rule(search.cheapest(cost, np.ones(2))).judge(GRID, None, False)
        points.append(true_rates(verdicts.best, verdicts.confidence > 0))
    return rejects_at_errors(points)


def tuned_on_density(X, y):
    yield "chow", swept(MASS.argmax(axis=1), MASS.max(axis=1) / MASS.sum(axis=1))

    windows = fit_windows(X, y, 2, width_ladder(X, y))
    outputs = windows.densities(GRID, exact=False)[0]
    for name, shared in (("kernel-pair", False), ("parzen", True)):
        yield name, curve_of(Search(outputs, MASS, RHOS, shared), lambda choice: choice.on(windows))

    def true_error(svms):
        best = svms.outputs(GRID, exact=False)[0].argmax(axis=1)
        return true_rates(best, np.ones(len(GRID), bool))[0]

    grid = product((0.1, 1, 10, 100), (0.3, 1, 3, 10, 30, 100))
    svms = min((fit_svms(X, y, 2, C, gamma) for C, gamma in grid), key=true_error)
    search = Search(svms.outputs(GRID, exact=False)[0][None], MASS, RHOS[:1], shared=True)
    yield (
        "two-thresholds",
        curve_of(search, lambda choice: TwoThresholds(svms=svms, thresholds=choice.thresholds)),
    )


def measure(n_sets):
    """Curves by (tuning, size, rule), and the true rates at the rules' own 5% thresholds."""
    curves, reached = defaultdict(list), defaultdict(list)
    sets = list(product(SIZES, range(n_sets)))
    for size, seed in track(sets, "training sets", console=Console(stderr=True), transient=True):
        X, y = draw_set(size, np.random.default_rng([size, seed]))
        for name, curve in tuned_on_density(X, y):
            curves[ON_DENSITY, size, name].append(curve)
        for name in RULES:
            decisions = make_estimator(name, error_limit=LIMIT).fit(X, y).decide(GRID)
            curves[ON_DATA, size, name].append(swept(decisions.best, decisions.confidence))
            reached[size, name].append(true_rates(decisions.best, decisions.accepted))
    return curves, reached


def print_tables(curves, reached):
    def cell(values):
        return f"{100 * np.mean(values):.1f} ± {100 * np.std(values):.1f}"

    at_limit = np.abs(ERRORS - LIMIT).argmin()
    print("Percent rejected at a true error of 5%\n")
    columns = list(product((ON_DENSITY, ON_DATA), SIZES))
    print("| rule | paper |", " | ".join(f"{tuning}, {size}" for tuning, size in columns), "|")
    print("|---" * (2 + len(columns)) + "|")
    for name in RULES:
        cells = [cell(np.array(curves[*column, name])[:, at_limit]) for column in columns]
        print(f"| {name} | {PAPER.get(name, '')} |", " | ".join(cells), "|")
    print("\nTrue rates in percent with error_limit=0.05, from the training set alone\n")
    print("| rule |", " | ".join(f"error, {size} | rejected, {size}" for size in SIZES), "|")
    print("|---" * (1 + 2 * len(SIZES)) + "|")
    for name in RULES:
        cells = [cell(rates) for size in SIZES for rates in np.transpose(reached[size, name])]
        print(f"| {name} |", " | ".join(cells), "|")


def draw_curves(curves, path):
    figure = Figure(figsize=(9, 7), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True, sharey=True).ravel()
    for panel, (tuning, size) in zip(panels, product((ON_DENSITY, ON_DATA), SIZES), strict=True):
        for offset, name in enumerate(RULES):
            rejects = 100 * np.array(curves[tuning, size, name])
            # Slightly apart, so that the bars do not hide each other.
            errors = 100 * ERRORS + 0.06 * offset
            panel.errorbar(errors, rejects.mean(axis=0), rejects.std(axis=0), label=name, lw=1.2)
        panel.set_title(f"{size} samples a class, {tuning}", fontsize=10)
        panel.grid(alpha=0.3)
    panels[0].legend()
    figure.supxlabel("errors, % of all patterns")
    figure.supylabel("rejected, %")
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", default="bounsiar.png", help="the figure to write")
    parser.add_argument("--sets", type=int, default=50, help="training sets of each size")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        curves, reached = measure(arguments.sets)
    print_tables(curves, reached)
    draw_curves(curves, arguments.output)


if __name__ == "__main__":
    main()
