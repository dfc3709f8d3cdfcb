"""The features as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from streamreject.engine.features import default_names
from streamreject.engine.part import Floats32
from streamreject.errors import StreamRejectError
from streamreject.glyphs.extraction import N_FEATURES, extract_features
from streamreject.glyphs.grey import Images, Ink


class GlyphFeatures(TransformerMixin, BaseEstimator):
    """Turn glyph images of any size into the vectors of `streamreject features`. Learns nothing.

    `ink` is "dark", "light", or "auto" to find out for each image. `image_shape` is the height
    and width of images that come flattened, one a row.
    """

    def __init__(self, ink: Ink = "auto", image_shape: tuple[int, int] | None = None) -> None:
        self.ink = ink
        self.image_shape = image_shape

    def fit(self, X: Images, y: object = None) -> Self:
        return self

    def transform(self, X: Images) -> Floats32:
        if self.image_shape is not None:
            rows = np.asarray(X)
            if rows.ndim != 2 or rows.shape[1] != np.prod(self.image_shape):
                raise StreamRejectError(
                    f"an array of shape {rows.shape} is not rows of {self.image_shape} images"
                )
            X = rows.reshape(len(rows), *self.image_shape)
        elif getattr(X, "ndim", None) == 2:
            raise StreamRejectError(
                "expected a list of images: give [image] for one, or image_shape for flattened rows"
            )
        return extract_features(X, self.ink)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        return np.array(default_names(N_FEATURES), dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = self.image_shape is not None
        tags.input_tags.three_d_array = self.image_shape is None
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
