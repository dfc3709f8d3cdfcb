"""Tables 1 and 2 of Homenda et al., and their trend over the number of clusters.

python benchmarks/homenda.py DATA [--features 24] [--trees 100]

Every model uses the paper's own rule, with no calibration. Figures are percentages, and the
paper's are in brackets.
"""

import argparse
import sys
from functools import cache
from pathlib import Path

import numpy as np

from streamreject.learn.measures import count_outcomes, quality_measures
from streamreject.learn.training import make_estimator

FOREIGN = ("crossed", "rotated", "latin", "kannada")
FOREST_CLUSTERS = (3, 6, 10, 15, 20)  # a forest for every k would take most of the run

# Fine accuracy, strict accuracy and accuracy on the training set, then on the test set.
TABLE_1 = {
    ("global", "forest"): (100, 100, 100, 97.7, 88.3, 90.3),
    ("global", "svm"): (99.8, 99.5, 99.7, 97.8, 94.6, 96.7),
    ("local", "forest"): (100, 100, 100, 97.9, 88.2, 90.1),
    ("local", "svm"): (99.8, 99.5, 99.7, 98.1, 94.5, 96.3),
    ("embedded", "forest"): (100, 100, 100, 98.2, 87.8, 89.4),
    ("embedded", "svm"): (99.8, 99.1, 99.3, 98.4, 93.5, 95.0),
}
# Without rejection the three are one figure: on the training set, then on the test set.
TABLE_1_UNREJECTED = {
    ("local", "forest"): (100, 95.2),
    ("local", "svm"): (99.7, 96.5),
    ("embedded", "forest"): (100, 88.2),
    ("embedded", "svm"): (99.2, 94.0),
}
# The paper gives no nu. Its one-class SVMs lose half of the natives, as 0.5 does.
TABLE_2_MODELS = {
    "local SVM": ("local", {"tune": True}),
    "one one-class SVM": ("one-class", {"one_per_class": False, "nu": 0.5}),
    "ten one-class SVMs": ("one-class", {"nu": 0.5}),
    "one centroid": ("centroid", {"one_per_class": False}),
    "ten centroids": ("centroid", {}),
}
TABLE_2 = {
    ("native_sensitivity", None): (98.7, 46.2, 52.7, 100, 99.8),
    ("foreign_sensitivity", "crossed"): (77.4, 100, 99.5, 2.6, 10.0),
    ("foreign_sensitivity", "rotated"): (68.3, 99.1, 98.1, 0.5, 8.5),
    ("foreign_sensitivity", "latin"): (77.4, 100, 99.9, 24.3, 59.6),
    ("foreign_sensitivity", "kannada"): (71.9, 100, 98.6, 0.8, 9.8),
    ("native_precision", "crossed"): (71.5, 100, 99.1, 50.7, 52.6),
    ("native_precision", "rotated"): (54.6, 98.1, 96.5, 50.1, 52.2),
    ("native_precision", "latin"): (81.4, 100, 99.7, 56.9, 71.2),
    ("native_precision", "kannada"): (77.8, 100, 97.4, 50.2, 52.5),
    ("foreign_precision", "crossed"): (97.3, 65.0, 67.8, 98.5, 97.9),
    ("foreign_precision", "rotated"): (96.3, 64.8, 67.5, 91.9, 97.6),
    ("foreign_precision", "latin"): (98.3, 65.0, 67.8, 99.8, 99.7),
    ("foreign_precision", "kannada"): (98.2, 65.0, 67.6, 95.1, 97.9),
    ("accuracy", "crossed"): (84.7, 73.1, 76.1, 51.3, 54.9),
    ("accuracy", "rotated"): (76.3, 72.7, 75.4, 50.2, 54.2),
    ("accuracy", "latin"): (88.0, 73.1, 76.3, 62.1, 79.7),
    ("accuracy", "kannada"): (85.4, 73.1, 75.6, 50.4, 54.8),
    ("strict_accuracy", "crossed"): (84.3, None, 71.9, None, 9.5),
    ("strict_accuracy", "rotated"): (75.9, None, 71.2, None, 8.8),
    ("strict_accuracy", "latin"): (87.7, None, 72.1, None, 34.4),
    ("strict_accuracy", "kannada"): (84.9, None, 71.4, None, 9.5),
    ("fine_accuracy", None): (99.2, None, 84.0, None, 9.1),
}


class Study:
    def __init__(self, data: Path, features: int, trees: int) -> None:
        files = {n: np.load(data / "vectors" / f"{n}.npz") for n in ("train", "test", *FOREIGN)}
        self.X = {name: file["X"][:, :features] for name, file in files.items()}
        self.y = {name: np.full(len(self.X[name]), -1) for name in FOREIGN}
        self.y |= {name: files[name]["y"].astype(int) for name in ("train", "test")}
        self.trees = trees
        self.fit = cache(self._fit)

    def _fit(self, architecture: str, base: str, **parameters):
        print("fitting", architecture, base, parameters, file=sys.stderr)
        folds = 5 if parameters.get("tune") else 2  # the paper's rule sets no threshold by them
        rejector = make_estimator(
            architecture, base=base, trees=self.trees, native_loss=None, folds=folds, **parameters
        )
        return rejector.fit(self.X["train"], self.y["train"])

    def tuned(self, architecture: str, base: str):
        return self.fit(architecture, base, **({"tune": True} if base == "svm" else {}))

    def measures(self, rejector, *sets: str) -> dict:
        X, y = (np.concatenate([column[name] for name in sets]) for column in (self.X, self.y))
        return quality_measures(*count_outcomes(y, rejector.predict(X)), balance=True)


def cell(ours: float | None, papers: float | None = None) -> str:
    return ("-" if ours is None else f"{100 * ours:.1f}") + (f" ({papers})" if papers else "")


def print_table(title: str, header: list[str], lines: list[list[str]]) -> None:
    print(f"## {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    print(*(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)


def table_1(study: Study) -> None:
    names = ("fine_accuracy", "strict_accuracy", "accuracy")
    lines = []
    for (architecture, base), papers in TABLE_1.items():
        rejector = study.tuned(architecture, base)
        ours = [study.measures(rejector, part)[n] for part in ("train", "test") for n in names]
        leak = np.mean([rejector.decide(study.X[name]).accepted.mean() for name in FOREIGN])
        lines.append([architecture, base, *map(cell, ours, papers), cell(leak)])
    for (architecture, base), papers in TABLE_1_UNREJECTED.items():
        rejector, cells = study.tuned(architecture, base), []
        for part, figure in zip(("train", "test"), papers, strict=True):
            right = np.mean(rejector.decide(study.X[part]).best == study.y[part])
            cells += [cell(right, figure)] * 2 + ["-"]
        classifier = "tree" if architecture == "embedded" else "ten-class"
        lines.append([f"{classifier}, no rejection", base, *cells, "-"])
    columns = [f"{part}: {n.split('_')[0]}" for part in ("train", "test") for n in names]
    print_table("Table 1", ["architecture", "base", *columns, "mean leak"], lines)
    print("Class tree:", study.tuned("embedded", "svm").tree_, end="\n\n")


def table_2(study: Study) -> None:
    results = []
    for architecture, parameters in TABLE_2_MODELS.values():
        rejector = study.fit(architecture, "svm", **parameters)
        results.append({n: study.measures(rejector, "train", "test", n) for n in FOREIGN})
    lines = []
    for (measure, foreign), papers in TABLE_2.items():
        ours = [result[foreign or FOREIGN[0]][measure] for result in results]
        lines.append([measure.replace("_", " "), foreign or "", *map(cell, ours, papers)])
    print_table("Table 2", ["measure", "foreign set", *TABLE_2_MODELS], lines)


def cluster_trend(study: Study) -> None:
    def figures(base: str, k: int) -> list[str]:
        if base == "forest" and k not in FOREST_CLUSTERS:
            return [""] * 3
        tuned = study.tuned("local", base).tuned_params_
        rejector = study.fit("clusters", base, clusters=k, **tuned)
        test, latin, kannada = (
            rejector.decide(study.X[name]).accepted.mean() for name in ("test", "latin", "kannada")
        )
        return [cell(test), cell(1 - latin), cell(1 - kannada)]

    names = ("natives kept", "latin rejected", "kannada rejected")
    lines = [[str(k), *figures("svm", k), *figures("forest", k)] for k in range(3, 21)]
    print_table("Clusters", ["k", *(f"{b}: {n}" for b in ("svm", "forest") for n in names)], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds vectors/")
    parser.add_argument("--features", type=int, default=24, help="keep the leading columns")
    parser.add_argument("--trees", type=int, default=100, help="the paper has about 500")
    arguments = parser.parse_args()
    study = Study(arguments.data, arguments.features, arguments.trees)
    table_1(study)
    table_2(study)
    cluster_trend(study)


if __name__ == "__main__":
    main()
