import numpy as np
import pytest
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

FONT = font_manager.findfont("DejaVu Sans")


def _draw(character, size=32, outline=0):
    image = Image.new("L", (2 * size, 2 * size))
    font = ImageFont.truetype(FONT, size)
    ImageDraw.Draw(image).text((size, size), character, 255, font, "mm", stroke_width=outline)
    return np.array(image)


@pytest.fixture(scope="session")
def draw():
    """Print a character in white on black, with a margin."""
    return _draw
