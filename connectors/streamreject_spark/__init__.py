"""Apply a model to a Spark DataFrame, batch or streaming.

Every input row gives one output row. Delivery is that of the Spark sink that you choose.
"""

from streamreject_spark.frames import apply_model, tallies

__all__ = ["apply_model", "tallies"]
