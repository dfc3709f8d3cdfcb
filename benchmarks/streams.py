"""The in-process, file and glyph rows of the speed table."""

import json
import os
import pickle
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import peer_loops
import scoring
from scoring import Row

import streamreject

ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
OURS = [sys.executable, "-m", "streamreject", "run"]
PEER_LOOPS = Path(peer_loops.__file__)
FILE_RECORDS = 500_000


class Setup:
    """Both of our models and the peer, in memory and as files, and the records to feed them."""

    def __init__(self, data: Path, folder: Path, cache: Path | None):
        self.folder = folder
        local, self.peer, _ = scoring.trained(data, "local", "svm", 64, cache)
        labels = np.load(data / "vectors/train.npz")["y"]
        auto = streamreject.train(scoring.vectors(data, "train"), labels)
        self.models = {"local SVM": local, "`auto`": auto}
        self.paths = {name: folder / f"{model.id}.srm" for name, model in self.models.items()}
        for name, model in self.models.items():
            model.save(self.paths[name])
        self.peer_path = folder / "peer.pickle"
        self.peer_path.write_bytes(pickle.dumps(self.peer))
        self._X = scoring.mixed_batch(data)
        scoring.require_same_decisions(local, self.peer, self._X)
        self._features = [json.dumps(row).encode() for row in self._X.tolist()]

    def records(self, count):
        """JSON as Python writes it, with 17 digits a feature."""
        for index, features in enumerate(islice(cycle(self._features), count)):
            yield b'{"id": "%d", "features": %s}' % (index, features)

    def pages(self, count):
        glyphs = self.records(count)
        for index in range(count // 200):
            yield b'{"id": "%d", "glyphs": [%s]}' % (index, b", ".join(islice(glyphs, 200)))

    def check(self, outcomes, count, name="local SVM"):
        """Exit unless there is one outcome a record, labelled as the model labels it."""
        glyphs = [glyph for outcome in outcomes for glyph in outcome.get("glyphs", [outcome])]
        labels = self.models[name].decide(self._X).labels
        expected = {str(index): labels[index % len(labels)] for index in range(count)}
        if len(glyphs) != count or {g["id"]: g["label"] for g in glyphs} != expected:
            raise SystemExit(f"the outcomes are not those of the {name}")

    def rows(self, path, peer, ours, theirs, target):
        for name, microseconds in zip(self.models, ours, strict=True):
            yield Row(f"{path}, {name}", peer, microseconds, theirs, target)


def process_rows(setup, runs):
    messages = list(setup.records(20_000))

    def ours(model):
        return lambda batch: list(streamreject.process(model, batch, on_metrics=[].append))

    def theirs(batch):
        starts = range(0, len(batch), peer_loops.BATCH)
        chunks = (batch[start : start + peer_loops.BATCH] for start in starts)
        return [outcome for chunk in chunks for outcome in peer_loops.outcomes(setup.peer, chunk)]

    for name, model in setup.models.items():
        setup.check(ours(model)(messages), len(messages), name)
    setup.check(theirs(messages), len(messages))
    sides = [*map(ours, setup.models.values()), theirs]
    *times, peer_time = scoring.race(sides, [messages], runs, time.perf_counter)
    yield from setup.rows("`process` on a list", "orjson and ONNX loop", times, peer_time, 5)


def file_rows(setup, runs):
    """Whole processes, start-up included."""
    source, output = setup.folder / "records.jsonl", setup.folder / "outcomes.jsonl"
    with source.open("wb") as file:
        file.writelines(record + b"\n" for record in setup.records(FILE_RECORDS))
    flags = ["-o", output, "--metrics", setup.folder / "metrics.jsonl"]
    sides = [(name, [*OURS, path, source, *flags]) for name, path in setup.paths.items()]
    sides.append(
        ("local SVM", [sys.executable, PEER_LOOPS, "file", setup.peer_path, source, output])
    )
    seconds = np.empty((runs, len(sides)))
    for run, side in np.ndindex(seconds.shape):
        name, command = sides[side]
        start = time.perf_counter()
        subprocess.run(command, check=True, env=ONE_THREAD, stderr=subprocess.DEVNULL)
        seconds[run, side] = time.perf_counter() - start
        if run == 0:
            setup.check(map(json.loads, output.read_bytes().splitlines()), FILE_RECORDS, name)
    *times, peer_time = np.median(seconds, axis=0) / FILE_RECORDS * 1e6
    yield from setup.rows("`run` on JSON Lines", "orjson and ONNX loop", times, peer_time, 5)


def feature_rows(data, runs):
    from skimage.feature import hog

    from streamreject.glyphs import extract_features

    images = np.load(data / "glyphs/test.npz")["images"]
    sides = [extract_features, lambda batch: np.array([hog(image) for image in batch])]
    times = scoring.race(sides, [images], runs, time.perf_counter)
    yield Row("`features` on 28×28 glyphs", "scikit-image's `hog`", *times, 5)
