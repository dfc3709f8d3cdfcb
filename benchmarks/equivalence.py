"""Does the compiled local SVM decide as plain `sklearn.svm.SVC` models do, at any batch size?

python benchmarks/equivalence.py DATA
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.svm import SVC

import streamreject
from streamreject.learn.recalibration import calibrate

OFFSETS = (0, 10_000)
BATCH_SIZES = (1, 7, 5000)


def plain_decisions(X: np.ndarray, y: np.ndarray, rows: np.ndarray) -> tuple:
    """Each row's label, and the margin of that label's one-against-the-rest SVM."""

    def svc(targets: np.ndarray) -> SVC:
        return SVC(C=10, gamma=1 / X.shape[1]).fit(X, targets)

    labels, margins = svc(y).predict(rows), np.empty(len(rows))
    for label in np.unique(labels):
        margins[labels == label] = svc(y == label).decision_function(rows[labels == label])
    return labels, margins


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds vectors/")
    folder = parser.parse_args().data / "vectors"
    train = np.load(folder / "train.npz")
    everything = np.concatenate([np.load(path)["X"] for path in sorted(folder.glob("*.npz"))])

    print("| offset | threshold | batch size | rows | differences |\n|---|---|---|---|---|")
    failures = 0
    for offset in OFFSETS:
        X, rows = train["X"].astype(float) + offset, everything.astype(float) + offset
        calibrated = streamreject.train(X, train["y"], "local")
        scale = calibrated.scaling.apply
        labels, margins = plain_decisions(scale(X), train["y"], scale(rows))
        rules = {"calibrated": calibrated, "the paper's": calibrate(calibrated, native_loss=None)}
        for name, model in rules.items():
            accepted = -margins <= model.calibration.max_strangeness[0]
            for size in BATCH_SIZES:
                different = 0
                for start in range(0, len(rows), size):
                    batch = slice(start, start + size)
                    ours = model.decide(rows[batch])
                    other_label = ours.nearest.astype(int) != labels[batch]
                    different += np.sum(other_label | (ours.accepted != accepted[batch]))
                print(
                    f"| {offset:,} | {name} | {size:,} | {len(rows):,} | {different} |", flush=True
                )
                failures += different
    raise SystemExit(1 if failures else 0)


if __name__ == "__main__":
    main()
