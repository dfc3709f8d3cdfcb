"""The operator: a pure function from a batch of messages to their outcomes."""

from collections.abc import Mapping

from streamreject.engine.model import Model
from streamreject.stream.batch import Batch
from streamreject.stream.decoder import Decoder
from streamreject.stream.result import Result


class Operator:
    """Holds no state: a message's outcome depends on that message and the model alone.

    `fields` maps our field names to the user's, with dots for nesting.
    """

    def __init__(self, model: Model, fields: Mapping[str, str] | None = None) -> None:
        self.model = model
        self._decoder = Decoder(model.feature_names, fields or {})

    def __call__(self, batch: Batch) -> Result:
        decoded = self._decoder.decode(batch.values)
        predicted = decoded.column("predicted")
        claims = predicted if predicted.count(None) < len(predicted) else None
        return Result(self.model, batch, decoded, self.model.decide(decoded.X, claims))
