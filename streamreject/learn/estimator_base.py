"""A user's own scikit-learn classifier or pipeline as the base."""

import io
import json
import zipfile
from collections.abc import Sequence
from typing import Any

import numpy as np
import sklearn
from pydantic import ValidationError
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from streamreject.engine.estimators import Estimators
from streamreject.engine.features import label_text
from streamreject.engine.part import Ints
from streamreject.errors import StreamRejectError, first_problem


def unwrapped(estimator: Any) -> Any:
    return estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator


def is_fitted(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return hasattr(estimator, "classes_")


def seeded_clone(estimator: Any, seed: int | None) -> Any:
    """An unfitted copy, with `seed` wherever the user left a `random_state` open."""
    fresh = clone(unwrapped(estimator))
    open_seeds = [
        name
        for name, value in fresh.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return fresh.set_params(**dict.fromkeys(open_seeds, seed))


def class_order(fitted: Any, labels: Sequence[str]) -> Ints:
    """Where each class of an already fitted classifier stands among the data's."""
    known = [label_text(label) for label in fitted.classes_]
    if odd := sorted(set(known) ^ set(labels)):
        raise StreamRejectError(
            f"the fitted base and the data must have the same classes, and only one has {odd[0]!r}"
        )
    return np.array([labels.index(label) for label in known], np.int32)


def pack_estimators(
    classifier: Any, heads: Sequence[Any], order: Ints, columns: tuple[str, ...] | None
) -> Estimators:
    """The base, already rebuilt from its archive, so that what trains is sure to load."""
    import skops.io  # slow to import, and only this base needs it

    try:
        archive = _reproducible(skops.io.dumps([classifier, *heads]))
        return Estimators(
            archive=np.frombuffer(archive, np.uint8),
            sklearn_version=sklearn.__version__,
            class_order=order,
            columns=columns,
        )
    except (TypeError, ValidationError) as error:
        cause = first_problem(error) if isinstance(error, ValidationError) else error
        raise StreamRejectError(
            f"the base cannot be saved without pickle ({cause}); "
            "its classes and functions must be importable by name, so no lambdas"
        ) from error


def _reproducible(archive: bytes) -> bytes:
    """The archive without memory addresses and times, which would change the model's id."""
    ids: dict[int, int] = {}
    files: dict[str, str] = {}

    def renumbered(node: dict[str, Any]) -> dict[str, Any]:
        if "__loader__" in node and "__id__" in node:
            node["__id__"] = ids.setdefault(node["__id__"], len(ids) + 1)
        if "__loader__" in node and "file" in node:
            node["file"] = files.setdefault(node["file"], str(len(files)))
        return node

    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(packed, "w") as new:
        schema = json.loads(old.read("schema.json"), object_hook=renumbered)
        new.writestr(zipfile.ZipInfo("schema.json"), json.dumps(schema))
        for old_name, new_name in files.items():
            new.writestr(zipfile.ZipInfo(new_name), old.read(old_name))
    return packed.getvalue()
