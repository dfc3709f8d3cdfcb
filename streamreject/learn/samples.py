"""Rows to measure a model on, from a table or from glyph images."""

import logging
import zipfile
from pathlib import Path

import numpy as np

from streamreject.engine.model import Model
from streamreject.errors import StreamRejectError
from streamreject.glyphs.distortions import cross_out, rotate
from streamreject.glyphs.extraction import N_FEATURES, extract_features
from streamreject.glyphs.files import read_images
from streamreject.glyphs.grey import Ink
from streamreject.tables import Table, read_table

log = logging.getLogger(__name__)


def holds_images(path: Path) -> bool:
    if path.suffix.lower() == ".npz" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return "images.npy" in archive.namelist() and "X.npy" not in archive.namelist()
    return path.is_dir()


def read_sample(path: Path, model: Model, label: str = "label", ink: Ink = "auto") -> Table:
    if not holds_images(path):
        return read_table(path, label=label, feature_names=model.feature_names)
    if len(model.feature_names) != N_FEATURES:
        raise StreamRejectError(
            f"{path} holds images, which give {N_FEATURES} features, and the model takes "
            f"{len(model.feature_names)}: it was not trained on the output of `features`"
        )
    glyphs = read_images(path)
    if glyphs.strays:
        count, first = len(glyphs.strays), glyphs.strays[0]
        log.warning("%s: skipped %d hidden or other files, such as %r", path, count, first)
    X = extract_features(glyphs.images, ink).astype(np.float64)
    return Table(X, labels=np.array(glyphs.labels, object))


def distortions(path: Path, ink: Ink = "auto") -> dict[str, Table]:
    """The paper's semi-synthetic foreign sets, made from a user's own native images."""
    images = read_images(path).images
    return {
        name: Table(extract_features(distort(images, ink=ink), "light").astype(np.float64))
        for name, distort in (("crossed out", cross_out), ("turned", rotate))
    }
