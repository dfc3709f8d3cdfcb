"""How much faster is `decide` than the same models in scikit-learn and ONNX Runtime?

python benchmarks/scoring.py DATA [--only svm forest] [--cache FOLDER]
"""

import argparse
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from peers import Onnx, Peer, Sklearn, fit
from threadpoolctl import threadpool_limits

import streamreject
from streamreject.learn.training import make_estimator

FOREIGN = ("crossed", "rotated", "latin", "kannada")
PARTS = ("svm", "svm24", "forest", "single", "auto")
BATCH = 2000
SINGLE_CALLS = 500
Clock = Callable[[], float]


class Row(NamedTuple):
    path: str
    peer: str
    ours: float
    """Microseconds a record."""
    theirs: float
    target: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def vectors(data: Path, name: str, features: int = 64) -> np.ndarray:
    return np.load(data / "vectors" / f"{name}.npz")["X"][:, :features].astype(np.float64)


def mixed_batch(data: Path, features: int = 64) -> np.ndarray:
    """Test digits with 10% foreign patterns among them."""
    foreign = [vectors(data, name, features)[: BATCH // 40] for name in FOREIGN]
    natives = vectors(data, "test", features)[: BATCH - sum(map(len, foreign))]
    return np.random.default_rng(0).permutation(np.concatenate([natives, *foreign]))


def trained(data: Path, architecture: str, base: str, features: int, cache: Path | None = None):
    """Our model, and the same one as an ONNX Runtime peer and as a scikit-learn peer."""
    name = f"{architecture}-{base}-{features}"
    path = cache and cache / f"{name}.pickle"
    if path and path.exists():
        return pickle.loads(path.read_bytes())
    print(f"training {name}", file=sys.stderr)
    X, y = vectors(data, "train", features), np.load(data / "vectors/train.npz")["y"]
    model, members = fit(make_estimator(architecture, base=base, trees=500), X, y)
    sides = model.replace(), Peer(model, members, Onnx), Peer(model, members, Sklearn)
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(sides))
    return sides


def require_same_decisions(model, peer: Peer, X: np.ndarray) -> None:
    ours, (labels, accepted) = model.decide(X), peer.decide(X)
    if different := int(((ours.nearest != labels) | (ours.accepted != accepted)).sum()):
        raise SystemExit(f"{peer.name} decides {different} of {len(X)} rows differently")


def race(sides: list[Callable], batches: list[np.ndarray], runs: int, clock: Clock) -> list[float]:
    """Each side's median microseconds a record, over alternating runs after a warm-up."""
    seconds = np.empty((runs + 1, len(sides)))
    with threadpool_limits(1):
        for run, side in np.ndindex(seconds.shape):
            start = clock()
            for batch in batches:
                sides[side](batch)
            seconds[run, side] = clock() - start
    return list(np.median(seconds[1:], axis=0) / sum(map(len, batches)) * 1e6)


def rows(
    data: Path,
    only: tuple[str, ...] = PARTS,
    cache: Path | None = None,
    runs: int = 7,
    clock: Clock = time.perf_counter,
) -> Iterator[Row]:
    """The `decide` rows of the speed table. Training the forests takes about ten minutes."""

    def against_faster_peer(architecture: str, base: str, features: int, target: float) -> Row:
        model, *peers = trained(data, architecture, base, features, cache)
        X = mixed_batch(data, features)
        for peer in peers:
            require_same_decisions(model, peer, X)
        ours, *theirs = race([side.decide for side in (model, *peers)], [X], runs, clock)
        size = f"{features} features" if base == "svm" else "500 trees"
        path = f"`decide`, {architecture} {'SVM' if base == 'svm' else base}, {size}"
        return Row(path, peers[np.argmin(theirs)].name, ours, min(theirs), target)

    for part, base, features, target in [
        ("svm", "svm", 64, 8),
        ("svm24", "svm", 24, 5),
        ("forest", "forest", 64, 5),
    ]:
        for architecture in ("local", "global", "embedded") if part in only else ():
            yield against_faster_peer(architecture, base, features, target)

    if not {"single", "auto"} & set(only):
        return
    local, onnx, _ = trained(data, "local", "svm", 64, cache)
    X = mixed_batch(data)
    require_same_decisions(local, onnx, X)
    if "single" in only:
        singles = np.split(X[:SINGLE_CALLS], SINGLE_CALLS)
        times = race([local.decide, onnx.decide], singles, runs, clock)
        yield Row("`decide`, local SVM, one record per call", onnx.name, *times, 5)
    if "auto" in only:
        auto = streamreject.train(vectors(data, "train"), np.load(data / "vectors/train.npz")["y"])
        times = race([auto.decide, onnx.decide], [X], runs, clock)
        yield Row("`decide`, `auto`", f"the local SVM in {onnx.name}", *times, 5)


def product_rates(
    data: Path, cache: Path | None = None, runs: int = 7, clock: Clock = time.perf_counter
) -> tuple[float, float]:
    """GFLOP/s of the local SVM's `decide`, and of a large float32 matrix product, on one thread.

    Only the product of the rows with the support vectors counts as the scorer's work.
    """
    model, X = trained(data, "local", "svm", 64, cache)[0], mixed_batch(data)
    other = np.random.default_rng(0).random((2000, 2000), np.float32)
    multiply = partial(np.dot, other, other, out=np.empty_like(other))
    ours, best = race([model.decide, lambda _: multiply()], [X], runs, clock)
    scorer_flops = 2 * model.judge.base.kernel.centres.size
    return scorer_flops / ours / 1e3, 2 * len(other) ** 3 / len(X) / best / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds vectors/")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--cache", type=Path, help="a folder of your own to keep the models in")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--cpu-time", action="store_true", help="steadier on a busy machine")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    options = (arguments.cache, arguments.runs, clock)

    print("| path | peer | ours, µs | peer, µs | ratio | target |\n|---|---|---|---|---|---|")
    for row in rows(arguments.data, tuple(arguments.only), *options):
        figures = f"{row.ours:.1f} | {row.theirs:.1f} | {row.ratio:.1f}× | {row.target}×"
        print(f"| {row.path} | {row.peer} | {figures} |", flush=True)
    ours, best = product_rates(arguments.data, *options)
    print(f"\nThe SVM scorer does {ours:.0f} GFLOP/s: {ours / best:.0%} of a product's {best:.0f}.")


if __name__ == "__main__":
    main()
