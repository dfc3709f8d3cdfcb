"""Do the promises hold? Trains on random samples of a large table and measures on the rest.

python benchmarks/calibration.py DATA/vectors/train_large.npz loss
python benchmarks/calibration.py DATA/vectors/train_large.npz error --features 12
"""

import argparse
import sys
from collections.abc import Iterator

import numpy as np

import streamreject
from streamreject.learn.recalibration import calibrate
from streamreject.tables import read_table

LOSSES = (0.01, 0.03, 0.05)
ERROR_LIMITS = (0.01, 0.02, 0.03)


def splits(arguments: argparse.Namespace) -> Iterator[tuple]:
    table = read_table(arguments.table)
    X, y = table.X[:, : arguments.features], table.labels
    for seed in range(arguments.splits):
        print(f"split {seed + 1} of {arguments.splits}", end="\r", file=sys.stderr)
        order = np.random.default_rng(seed).permutation(len(X))
        train, test = order[: arguments.rows], order[arguments.rows :][: arguments.test_rows]
        yield seed, X[train], y[train], X[test], y[test]


def native_loss(architecture: str, arguments: argparse.Namespace) -> None:
    measured = []
    for seed, X, y, X_test, _ in splits(arguments):
        model = streamreject.train(
            X, y, architecture, folds=arguments.folds, holdout=arguments.holdout, random_state=seed
        )
        models = [calibrate(model, native_loss=loss) for loss in LOSSES]
        measured.append([each.decide(X_test).foreign.mean() for each in models])
    cells = [f"{losses.mean():.2%} ± {losses.std():.2%}" for losses in np.transpose(measured)]
    print("|", " | ".join([architecture, *cells]), "|", flush=True)


def max_error(architecture: str, arguments: argparse.Namespace) -> None:
    promised = {limit: [] for limit in ERROR_LIMITS}
    for seed, X, y, X_test, y_test in splits(arguments):
        holdout = arguments.holdout or 0.25
        model = streamreject.train(X, y, architecture, holdout=holdout, random_state=seed)
        for limit in ERROR_LIMITS:
            try:
                decisions = calibrate(model, max_error=limit).decide(X_test)
            except streamreject.StreamRejectError:
                continue
            error = np.mean((decisions.nearest != y_test)[decisions.accepted])
            promised[limit].append((error, decisions.ambiguous.mean()))
    for limit, results in promised.items():
        errors, ambiguous = np.reshape(results, (-1, 2)).T
        means = f"{errors.mean():.2%} | {ambiguous.mean():.1%}" if results else "- | -"
        refused, exceeded = arguments.splits - len(results), (errors > limit).sum()
        print(f"| {architecture} | {limit:.0%} | {refused} | {exceeded} | {means} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", help="labelled natives, far more than --rows")
    parser.add_argument("promise", choices=["loss", "error"])
    parser.add_argument("--architectures", nargs="+", default=["auto"])
    parser.add_argument("--splits", type=int, default=100)
    parser.add_argument("--rows", type=int, default=3000, help="to train and calibrate on")
    parser.add_argument("--test-rows", type=int, default=20_000)
    parser.add_argument("--features", type=int, help="keep only the leading columns")
    parser.add_argument("--folds", type=int, help="as for `train`")
    parser.add_argument("--holdout", type=float, help="as for `train`")
    arguments = parser.parse_args()

    if arguments.promise == "loss":
        measure, titles = native_loss, [f"asked {loss:.0%}" for loss in LOSSES]
    else:
        measure, titles = max_error, ["limit", "refused", "exceeded", "mean error", "ambiguous"]
    print("| architecture |", " | ".join(titles), "|\n|---|" + "---|" * len(titles))
    for architecture in arguments.architectures:
        measure(architecture, arguments)


if __name__ == "__main__":
    main()
