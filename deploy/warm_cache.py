"""Fill Numba's cache while the image is built, so that a worker starts without compiling."""

import tempfile
from pathlib import Path

from sklearn.datasets import make_blobs

import streamreject

X, y = make_blobs(n_samples=400, n_features=8, centers=4, random_state=0)
models = [
    streamreject.train(X, y),
    streamreject.train(X, y, "local"),
    streamreject.train(X, y, "local", base="forest"),
]
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "model.srm")
    for model in models:
        # Numba compiles for each layout of array, so score as a worker does: from the file.
        model.save(path)
        for rows in (X, X[:1]):  # a lone row has a scorer of its own
            list(streamreject.process(streamreject.load(path), rows.tolist()))
