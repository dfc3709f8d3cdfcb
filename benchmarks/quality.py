"""How many foreign patterns `auto` accepts, beside the papers' architectures and PyOD.

python benchmarks/quality.py DATA [auto] [architectures] [peers]

DATA holds vectors/ and open_set/. Figures are percentages. In the two comparisons, every
method's threshold is set to lose the same share of the test natives.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pyod.models.gmm import GMM
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from pyod.models.lof import LOF
from pyod.models.ocsvm import OCSVM
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import streamreject
from streamreject.learn.scaling import fit_scaling

NATIVE_LOSS = 0.037  # that of the local SVM in Homenda et al., Table 1
FOREIGN = ("crossed", "rotated", "latin", "kannada")
OPEN_SETS = ("optdigits", "usps_pixels", "semeion_pixels", "kmnist_pixels")
ARCHITECTURES = {
    "auto": ("auto", {}),
    **{
        f"{name}, {base}": (name, {"base": base, "trees": 100})
        for name in ("global", "local", "embedded", "clusters")
        for base in ("svm", "forest")
    },
    "one one-class SVM": ("one-class", {"one_per_class": False}),
    "ten one-class SVMs": ("one-class", {}),
    "one centroid": ("centroid", {"one_per_class": False}),
    "ten centroids": ("centroid", {}),
}

Scorer = Callable[[np.ndarray], np.ndarray]  # higher is more foreign


class Problem(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    test: np.ndarray
    y_test: np.ndarray
    foreign: list[np.ndarray]

    def leaks(self, score: Scorer) -> list[float]:
        threshold = np.quantile(score(self.test), 1 - NATIVE_LOSS)
        return [100 * np.mean(score(rows) <= threshold) for rows in self.foreign]

    def error(self, labels: np.ndarray) -> float:
        return 100 * np.mean(labels.astype(str) != self.y_test.astype(str))

    def scaled(self) -> "Problem":
        """Peers get the features that `auto` starts from. Standardising would harm them."""
        scale = fit_scaling(self.X.astype(float)).apply
        foreign = [scale(rows) for rows in self.foreign]
        return Problem(scale(self.X), self.y, scale(self.test), self.y_test, foreign)


def read_problems(data: Path) -> dict[str, Problem]:
    train, test, *foreign = (
        np.load(data / "vectors" / f"{name}.npz") for name in ("train", "test", *FOREIGN)
    )
    sets = [file["X"] for file in foreign]
    problems = {"vectors": Problem(train["X"], train["y"], test["X"], test["y"], sets)}
    for name in OPEN_SETS:
        file = np.load(data / "open_set" / f"{name}.npz")
        parts = (file[part] for part in ("train", "y_train", "test", "y_test"))
        problems[name.removesuffix("_pixels")] = Problem(*parts, [file["foreign"]])
    return problems


def fit(problem: Problem, architecture: str, **parameters) -> streamreject.Model:
    # The test natives set the threshold, so the fewest folds will do.
    return streamreject.train(problem.X, problem.y, architecture, folds=2, **parameters)


def strangeness(model: streamreject.Model) -> Scorer:
    return lambda rows: model.decide(rows).strangeness


def pyod_settings(problem: Problem) -> Iterator[tuple[str, str, Scorer]]:
    """Each detector, fitted with each of a few settings."""
    X, y = problem.X, problem.y
    n_classes, n_features = len(np.unique(y)), X.shape[1]
    detectors = {
        "KNN": {f"k={k}": KNN(n_neighbors=k) for k in (1, 5)},
        "LOF": {f"k={k}": LOF(n_neighbors=k) for k in (5, 20)},
        "GMM": {
            f"reg_covar={reg}": GMM(n_components=n_classes, reg_covar=reg, random_state=0)
            for reg in (1e-6, 0.01, 0.1, 0.5)
        },
        "OCSVM": {f"gamma={g}/features": OCSVM(nu=0.05, gamma=g / n_features) for g in (1, 4)},
        "IForest": {
            f"max_samples={n}": IForest(n_estimators=200, max_samples=n, random_state=0)
            for n in (256, 1.0)
        },
    }
    for peer, settings in detectors.items():
        for setting, detector in settings.items():
            yield peer, setting, detector.fit(X).decision_function


def confidence_settings(problem: Problem) -> Iterator[tuple[str, str, Scorer]]:
    X, y = problem.X, problem.y
    # libsvm's pairwise probabilities leak far less than CalibratedClassifierCV's.
    svm = SVC(C=10, probability=True, random_state=0).fit(X, y)
    yield "confidence", "SVM probability", lambda rows: -svm.predict_proba(rows).max(axis=1)
    logistic = LogisticRegression(max_iter=1000).fit(X, y)
    yield "confidence", "logistic", lambda rows: -logistic.predict_proba(rows).max(axis=1)


def print_header(*titles: str) -> None:
    print(f"\n| {' | '.join(titles)} |\n|{'---|' * len(titles)}")


def print_row(*cells: str | float) -> None:
    texts = (cell if isinstance(cell, str) else f"{cell:.1f}" for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def auto(problems: dict[str, Problem]) -> None:
    """As a user gets it: the threshold comes from the training rows."""
    problem = problems["vectors"]
    print_header("seed", "natives lost", "wrong among accepted", *FOREIGN, "mean leak")
    for seed in range(3):
        model = streamreject.train(problem.X, problem.y, native_loss=NATIVE_LOSS, random_state=seed)
        natives = model.decide(problem.test)
        wrong = (natives.nearest != problem.y_test.astype(str))[natives.accepted].mean()
        leaks = [100 * model.decide(rows).accepted.mean() for rows in problem.foreign]
        print_row(
            str(seed), 100 * natives.foreign.mean(), f"{100 * wrong:.2f}", *leaks, np.mean(leaks)
        )


def architectures(problems: dict[str, Problem]) -> None:
    problem = problems["vectors"]
    print_header("architecture", "error before rejection", *FOREIGN, "mean leak")
    for title, (architecture, parameters) in ARCHITECTURES.items():
        model = fit(problem, architecture, **parameters)
        leaks = problem.leaks(strangeness(model))
        print_row(title, problem.error(model.decide(problem.test).nearest), *leaks, np.mean(leaks))


def peers(problems: dict[str, Problem]) -> None:
    ours, theirs = [], defaultdict(lambda: defaultdict(list))
    for name, problem in problems.items():
        print("measuring", name, file=sys.stderr)
        ours.append(np.mean(problem.leaks(strangeness(fit(problem, "auto")))))
        scaled = problem.scaled()
        for peer, setting, score in chain(pyod_settings(scaled), confidence_settings(scaled)):
            theirs[peer][setting].append(np.mean(scaled.leaks(score)))

    def print_peer(peer: str, setting: str, leaks: list[float]) -> None:
        print_row(peer, setting, *leaks, gmean(leaks), f"{gmean(ours) / gmean(leaks):.2f}")

    print_header("method", "setting", *problems, "geometric mean", "auto's ratio")
    print_row("auto", "", *ours, gmean(ours), "")
    for peer, settings in theirs.items():
        print_peer(peer, *min(settings.items(), key=lambda setting: gmean(setting[1])))
    print("\nWith each peer's best setting for each problem, chosen on the foreign sets:")
    print_header("method", "settings tried", *problems, "geometric mean", "auto's ratio")
    for peer, settings in theirs.items():
        print_peer(peer, str(len(settings)), np.min([*settings.values()], axis=0))


def main() -> None:
    tables = {table.__name__: table for table in (auto, architectures, peers)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds vectors/ and open_set/")
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)}; by default all")
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(tables):
        parser.error(f"no such table: {', '.join(unknown)}")
    problems = read_problems(arguments.data)
    for name in arguments.tables or tables:
        tables[name](problems)


if __name__ == "__main__":
    main()
