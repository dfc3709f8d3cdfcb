"""Glyph images to feature vectors."""

from typing import TYPE_CHECKING

from streamreject.lazy import exports

if TYPE_CHECKING:
    from streamreject.glyphs.distortions import cross_out, rotate
    from streamreject.glyphs.extraction import extract_features
    from streamreject.glyphs.files import read_images
    from streamreject.glyphs.transformer import GlyphFeatures

__all__ = ["GlyphFeatures", "cross_out", "extract_features", "read_images", "rotate"]

# Imported on first use, so that only the transformer's users wait for scikit-learn.
_HOMES = {
    "GlyphFeatures": "transformer",
    "cross_out": "distortions",
    "extract_features": "extraction",
    "read_images": "files",
    "rotate": "distortions",
}

if not TYPE_CHECKING:
    __getattr__ = exports(__name__, _HOMES)
