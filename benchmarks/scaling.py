"""Does anything grow faster than its job? Times and peak memory on synthetic inputs.

python benchmarks/scaling.py shapes|commands|longest
python benchmarks/scaling.py training DATA
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
from sklearn.datasets import make_blobs
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import streamreject
from streamreject.tables import Table, write_table

PROGRAM = [sys.executable, "-m", "streamreject"]
# A child's peak memory starts at its parent's, so a small process in between does the measuring.
MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=-3); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def blobs(rows, features, classes):
    X, y = make_blobs(rows, features, centers=classes, cluster_std=features**0.5, random_state=1)
    return X.round(3), y


def seconds(call, repeats=1):
    def once():
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def command(*arguments):
    """Seconds and peak megabytes of one command."""
    call = [sys.executable, "-c", MEASURE, *PROGRAM, *map(str, arguments)]
    start = time.perf_counter()
    ended = subprocess.run(call, capture_output=True, text=True)
    if ended.returncode:
        raise SystemExit(ended.stderr)
    return f"{time.perf_counter() - start:.1f} s, {int(ended.stdout) // 1024} MB"


def table(*header):
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    return lambda *cells: print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def shape_cells(features, classes, architecture):
    X, y = blobs(8000, features, classes)
    start = time.perf_counter()
    model = streamreject.train(X[:3000], y[:3000], architecture)
    yield f"{time.perf_counter() - start:.1f}"
    X = X[3000:]
    messages = [json.dumps({"features": row}) for row in X.tolist()]
    for call, count in [
        (lambda: [model.decide(row) for row in X[:200]], 200),
        (lambda: model.decide(X), len(X)),
        (lambda: list(streamreject.process(model, iter(messages[:200]))), 200),
        (lambda: list(streamreject.process(model, messages, on_metrics=id)), len(X)),
    ]:
        yield f"{seconds(call, 3) / count * 1e6:.1f}"


def shapes():
    calls = ("`decide`, one", "`decide`", "`process`, iterator", "`process`, list")
    row = table("architecture", "features", "classes", "`train`, s", *calls)
    for features, classes in [(16, 2), (16, 100), (128, 10), (784, 10), (784, 100)]:
        row("`auto`", features, classes, *shape_cells(features, classes, "auto"))
    for features, classes in [(16, 3), (16, 100), (784, 10)]:
        row("`local`", features, classes, *shape_cells(features, classes, "local"))


def write_inputs(rows):
    X, y = blobs(rows + 2000, 32, 10)
    streamreject.train(X[:2000], y[:2000]).save("m.srm")
    X, y = X[2000:], y[2000:].astype(str).astype(object)
    write_table(Path("natives.csv"), Table(X, labels=y))
    X[::5] *= 3
    with open("records.jsonl", "w") as file:
        file.writelines(json.dumps({"features": x.tolist()}) + "\n" for x in X)
    images = np.random.default_rng(0).integers(256, size=(rows, 20, 20), dtype=np.uint8)
    np.savez("images.npz", images=images)


def commands():
    sizes = (100, 30_000, 300_000)
    calls = [
        "run m.srm records.jsonl -o out.jsonl --rejected rejected.jsonl --metrics metrics.jsonl",
        "record records.jsonl -o stream.rec",
        "replay stream.rec --model m.srm --against out.jsonl",
        "collect rejected.jsonl -o collected.csv",
        "report metrics.jsonl -o report.html",
        "train natives.csv -o new.srm",
        "calibrate m.srm natives.csv -o new.srm",
        "evaluate m.srm natives.csv --report report.html",
        "inspect new.srm",
        "features images.npz -o features.parquet",
    ]
    cells = {call: [] for call in calls}
    for size in sizes:
        write_inputs(size)
        for call in calls:
            cells[call].append(command(*call.split()))
    row = table("command", *(f"{size:,} records" for size in sizes))
    for call in calls:
        row(f"`{call.split()[0]}`", *cells[call])


def longest():
    X, y = blobs(12_000, 16, 2)
    model = streamreject.train(X[:2000], y[:2000])
    model.save("m.srm")
    lines = "".join(json.dumps({"features": x}) + "\n" for x in X[2000:].tolist())
    row = table("records of 16 features", "`decide`", "`run`")
    for copies in (0, 10, 1000):
        rows = np.tile(X[2000:].astype(np.float32), (copies, 1)) if copies else X[2000]
        with open("records.jsonl", "w") as file:
            file.writelines([lines] * copies or lines.splitlines()[:1])
        ran = command("run", "m.srm", "records.jsonl", "--metrics", os.devnull)
        decided = seconds(lambda rows=rows: model.decide(rows), 1 if copies else 9)
        row(f"{copies * 10_000 or 1:,}", f"{decided:.3g} s", ran)


def cross_validate_local_svm(X, y):
    for fold in range(5):
        held = np.arange(len(X)) % 5 == fold
        for target in (y, *(y == label for label in np.unique(y))):
            SVC(C=10).fit(X[~held], target[~held]).predict(X[held])


def training(data):
    def natives(name):
        arrays = np.load(Path(data) / f"{name}.npz")
        return arrays["X"], arrays["y"]

    row = table("training", "in process", "whole command", "`decide`, µs")
    test, _ = natives("test")
    streamreject.train(*natives("test"))  # compiles
    peer = seconds(lambda: cross_validate_local_svm(*natives("train")))
    row(
        "scikit-learn, 5-fold cross-validation of the local SVM, 7,000 rows",
        f"{peer:.1f} s",
        "",
        "",
    )
    for name in ("train", "train_large"):
        X, y = natives(name)
        trained = seconds(lambda X=X, y=y: streamreject.train(X, y))
        whole = command("train", Path(data) / f"{name}.npz", "-o", "m.srm")
        model = streamreject.load("m.srm")
        decided = seconds(lambda model=model: model.decide(test), 9) / len(test) * 1e6
        row(f"`auto`, {len(X):,} rows", f"{trained:.1f} s", whole, f"{decided:.1f}")


if __name__ == "__main__":
    part, *folders = sys.argv[1:]
    vectors = [Path(folder, "vectors").resolve() for folder in folders]
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), threadpool_limits(1):
        {"shapes": shapes, "commands": commands, "longest": longest, "training": training}[part](
            *vectors
        )
