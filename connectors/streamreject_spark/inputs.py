"""On the driver: which columns of a DataFrame make up its messages."""

from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from streamreject.engine.features import describe_missing, refuse_surplus
from streamreject.engine.model import Model
from streamreject.errors import StreamRejectError

_OPTIONAL_FIELDS = ("id", "source", "ts", "truth", "predicted")
_KAFKA_COLUMNS = {"topic", "partition", "offset"}
_TEXT = (T.BinaryType, T.StringType)

_Types = Mapping[str, T.DataType]


def message_column(model: Model, frame: DataFrame, fields: Mapping[str, str]) -> Column:
    """A struct of a record's fields, or of a JSON message's `value`; with its Kafka origin."""
    types = {field.name: field.dataType for field in frame.schema}
    features = fields.get("features", "features")
    missing = [name for name in model.feature_names if name not in types]
    if features in types and not isinstance(types[features], _TEXT):
        parts = _record(_vector(features, types[features]), types, fields)
    elif not missing:
        refuse_surplus(model.feature_names, lambda name: name in types)
        numbers = (_column(name).try_cast("double") for name in model.feature_names)
        parts = _record(F.array(*numbers), types, fields)
    elif isinstance(types.get("value"), _TEXT):
        parts = {"value": F.col("value").cast("binary")}
    else:
        raise StreamRejectError(
            f"the DataFrame needs an array column {features!r}, JSON messages in 'value', or a "
            f"column for each of the model's features ({describe_missing(missing)})"
        )
    if types.keys() >= _KAFKA_COLUMNS:
        parts["place"] = F.concat_ws(":", "topic", "partition")
        parts["offset"] = F.col("offset").cast("long")
        if isinstance(types.get("timestamp"), T.TimestampType):
            parts["timestamp"] = F.unix_millis("timestamp")
    return F.struct(*(part.alias(name) for name, part in parts.items()))


def _record(features: Column, types: _Types, fields: Mapping[str, str]) -> dict[str, Column]:
    for field, name in fields.items():
        if field not in ("features", *_OPTIONAL_FIELDS):
            raise StreamRejectError(f"cannot take {field!r} from a column: use JSON messages")
        if name not in types:
            raise StreamRejectError(f"{field}: the DataFrame has no column {name!r}")
    names = {field: fields.get(field, field) for field in _OPTIONAL_FIELDS}
    return {"features": features} | {
        field: _scalar(name, types[name]) for field, name in names.items() if name in types
    }


def _vector(name: str, kind: T.DataType) -> Column:
    if not isinstance(kind, T.ArrayType) or not isinstance(kind.elementType, T.NumericType):
        raise StreamRejectError(
            f"features: the column {name!r} is {kind.simpleString()}, not an array of numbers "
            "(pyspark.ml.functions.vector_to_array converts an MLlib vector)"
        )
    return _column(name).cast("array<double>")


def _scalar(name: str, kind: T.DataType) -> Column:
    """The column as JSON would carry it: a number or text."""
    if isinstance(kind, T.TimestampType):
        return F.unix_millis(_column(name))
    if isinstance(kind, T.IntegralType | T.FloatType | T.DoubleType):
        return _column(name)
    return _column(name).cast("string")


def _column(name: str) -> Column:
    """The column of exactly this name, even if it holds a dot or a backtick."""
    return F.col("`" + name.replace("`", "``") + "`")
