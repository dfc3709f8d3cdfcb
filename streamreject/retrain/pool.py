"""A uniform sample of the rejected records, in bounded memory however many there are."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from pydantic_core import to_json

from streamreject.engine.part import Floats
from streamreject.errors import StreamRejectError
from streamreject.report.messages import read_side_target
from streamreject.serve.settings import Connection
from streamreject.stream.schemas import RejectedRecord
from streamreject.tables.columns import match_features

POOL_SIZE = 10_000
_CELL_BYTES = 32_000  # a spreadsheet's cell holds no more
_RECORD = TypeAdapter(RejectedRecord)


@dataclass
class Pool:
    seen: int = 0
    feature_names: tuple[str, ...] | None = None
    vectors: list[Floats] = field(default_factory=list)
    records: list[dict[str, Any]] = field(default_factory=list)
    """Without their features."""


def sample(
    source: str, connection: Connection, wanted: Callable[[RejectedRecord], bool] | None, seed: int
) -> Pool:
    """Keep up to POOL_SIZE of the wanted records, each with the same chance."""
    pool, chance = Pool(), random.Random(seed)
    records = read_side_target(source, connection, _RECORD, "rejected", "rejected records")
    for origin, record in records:
        if wanted and not wanted(record):
            continue
        pool.seen += 1
        slot = pool.seen - 1 if pool.seen <= POOL_SIZE else chance.randrange(pool.seen)
        if slot >= POOL_SIZE:
            continue
        try:
            vector = _vector(record["features"], pool)
        except StreamRejectError as error:
            raise StreamRejectError(
                f"{source}: {origin}: {error}; if the model's features changed along the way, "
                "collect the records of one alert"
            ) from None
        fields = {key: value for key, value in record.items() if key != "features"}
        if len(to_json(fields.get("meta"))) > _CELL_BYTES:
            del fields["meta"]
        pool.vectors[slot : slot + 1] = [vector]
        pool.records[slot : slot + 1] = [fields]
    return pool


def _vector(features: list[float] | dict[str, float], pool: Pool) -> Floats:
    names = tuple(features) if isinstance(features, dict) else None
    vector = np.array(list(features.values()) if isinstance(features, dict) else features)
    if not pool.vectors:
        pool.feature_names = names
    elif names != pool.feature_names:
        vector = vector[match_features(names, len(vector), pool.feature_names)]
    if pool.vectors and len(vector) != len(pool.vectors[0]):
        raise StreamRejectError(f"expected {len(pool.vectors[0])} features, found {len(vector)}")
    if not len(vector) or not np.isfinite(vector).all():
        raise StreamRejectError("the features are not finite numbers")
    return vector
