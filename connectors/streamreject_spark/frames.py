"""DataFrames in, DataFrames and tallies out."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import cast

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from streamreject.atomic import PathLike
from streamreject.engine.model import Model, load
from streamreject.errors import StreamRejectError
from streamreject.monitor.tally import Tally
from streamreject.stream.operator import Operator
from streamreject_spark.inputs import message_column
from streamreject_spark.scoring import score_partition

_GLYPH = (
    "id string, status string, label string, reason string, candidates array<string>, "
    "p_native double, model string, error string, meta string"
)
_OUTCOME = f"{_GLYPH}, glyphs array<struct<{_GLYPH}>>"
_SCORED = "outcome_json string, tally struct<time long, offset long, data binary>"


def apply_model(
    model: Model | PathLike, frame: DataFrame, fields: Mapping[str, str] | None = None
) -> DataFrame:
    """The frame with three more columns: `outcome_json`, `tally` and `outcome`.

    Glyphs come from an array column `features`, else from a column for each of the model's
    features, else from the JSON messages in `value`. `fields` maps a record's fields to your own
    names for them, as in `{"id": "glyph_id"}`.
    """
    model = model if isinstance(model, Model) else load(model)
    fields = dict(fields or {})
    Operator(model, fields)  # refuses a bad mapping here, not in every task
    for name in frame.columns:
        if name.lower() in ("outcome", "outcome_json", "tally"):
            raise StreamRejectError(f"the DataFrame already has a column {name!r}: rename it")
    messages = frame.select("*", message_column(model, frame, fields))
    # mapInArrow cannot pass a column whose name holds a dot, so the names are put back afterwards.
    messages = messages.toDF(*(f"c{index}" for index in range(len(messages.columns))))
    added = cast("StructType", StructType.fromDDL(_SCORED))
    schema = StructType([*messages.schema.fields[:-1], *added])
    scored = messages.mapInArrow(partial(score_partition, model, fields), schema)
    scored = scored.toDF(*frame.columns, *added.names)
    return scored.withColumn("outcome", F.from_json("outcome_json", _OUTCOME))


def tallies(scored: DataFrame) -> Iterator[Tally]:
    """The tallies of an unfiltered `apply_model` result, earliest first, for `Monitor.fold`."""
    if scored.isStreaming:
        raise StreamRejectError("tallies: call it on each micro-batch, inside foreachBatch")
    # Sorting reads its input twice, which would score every glyph twice.
    rows = scored.where(F.col("tally").isNotNull()).select("tally.*").persist()
    try:
        for row in rows.orderBy("time", "offset").toLocalIterator():
            yield Tally.from_bytes(bytes(row.data))
    finally:
        rows.unpersist()
