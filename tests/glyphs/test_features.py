import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from streamreject import StreamRejectError
from streamreject.glyphs import GlyphFeatures, cross_out, extract_features, rotate

CHARACTERS = "0234578AEHk"


def tight(image):
    rows, columns = np.nonzero(image > 127)
    return image[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def on_clear_ground(image, colour):
    return np.dstack([np.full((*image.shape, 3), colour, np.uint8), image])


def cut_out(image):
    alpha = np.pad(np.full(np.subtract(image.shape, 8), 255, np.uint8), 4)
    return np.dstack([np.where(alpha, 255 - image, 0).astype(np.uint8), alpha])


def shuffled_palette(image):
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    paletted = Image.fromarray(order[image])
    paletted.putpalette(np.repeat(np.argsort(order), 3).tolist())
    return paletted


def scanned(image):
    padded = np.pad(image, [(5, 60), (70, 9)])
    shading = np.linspace(-8, 8, padded.shape[1])
    return 190 - 0.4 * padded + shading + np.random.default_rng(0).normal(0, 4, padded.shape)


def dusty(image):
    padded = np.pad(image, 60)
    padded[3, 7] = padded[-9, -4] = 255
    return padded


FORMS = {
    "dark on light": lambda image: 255 - image,
    "floats": lambda image: image / 255,
    "16 bits": lambda image: Image.fromarray(65535 - image.astype(np.uint16) * 200),
    "1 bit": lambda image: Image.fromarray(image < 128),
    "blue on cream": lambda image: (250, 240, 210) - image[..., None] / 255 * (230, 200, 40),
    "one channel": lambda image: image[..., None],
    "opaque alpha": lambda image: Image.fromarray(255 - image).convert("RGBA"),
    "black on clear": lambda image: on_clear_ground(image, 0),
    "white on clear": lambda image: on_clear_ground(image, 255),
    "cut-out paper": cut_out,
    "palette": shuffled_palette,
    "CMYK": lambda image: Image.fromarray(image).convert("CMYK"),
    "scanned": scanned,
    "dusty": dusty,
    "large": lambda image: Image.fromarray(image).resize((700, 700), Image.Resampling.BICUBIC),
    "slanted": lambda image: Image.fromarray(image).transform(
        image.shape, Image.Transform.AFFINE, (1, 0.3, -10, 0, 1, 0), Image.Resampling.BICUBIC
    ),
}


def distances(some, others):
    return np.linalg.norm(some[:, None] - others, axis=2)


@pytest.mark.parametrize("form", FORMS)
def test_a_glyph_stays_far_nearer_to_itself_than_to_any_other(draw, form):
    plain = [draw(character) for character in CHARACTERS]
    apart = distances(extract_features(map(FORMS[form], plain)), extract_features(plain))
    own = np.diag(apart).copy()
    np.fill_diagonal(apart, np.inf)
    assert (own < 0.55 * apart.min(axis=1)).all()


def test_pen_width_does_not_change_the_nearest_glyph(draw):
    bold = extract_features(draw(character, 200, outline=6) for character in CHARACTERS)
    plain = extract_features(map(draw, CHARACTERS))
    assert distances(bold, plain).argmin(axis=1).tolist() == list(range(len(CHARACTERS)))


def test_a_row_depends_on_its_image_alone():
    images = load_digits().images
    images[::3] = 16 - images[::3]
    tall = np.tile(images, (2, 1, 1))  # more than one stack
    together = extract_features(tall)
    assert np.array_equal(together[len(images) :], extract_features(list(images)[::-1])[::-1])


def test_tight_crops_of_digits_are_read_in_either_tone(draw):
    plain = [draw(digit) for digit in "0123456789"]
    for crops in ([tight(image) for image in plain], [255 - tight(image) for image in plain]):
        assert np.diag(distances(extract_features(crops), extract_features(plain))).max() < 0.5


def test_stated_ink_settles_what_an_image_cannot():
    frame = np.pad(np.zeros((12, 8)), 3, constant_values=255)  # a square O, or a blot on paper
    with_margin = extract_features([np.pad(frame, 5)])
    assert np.allclose(extract_features([frame], ink="light"), with_margin, atol=0.02)
    assert np.allclose(extract_features([255 - frame], ink="dark"), with_margin, atol=0.02)
    assert not np.allclose(extract_features([frame]), with_margin, atol=0.2)


def test_blanks_give_zeros():
    noise = np.random.default_rng(0).normal(0, 5, (40, 40))
    shading = np.linspace(180, 220, 40) + np.zeros((40, 1))
    blanks = [np.zeros((9, 9)), np.full((1, 1), 7), 200 + noise, shading, np.zeros((5, 5, 4))]
    assert not extract_features(blanks).any()


def test_any_pixels_give_finite_features():
    random = np.random.default_rng(0)
    images = [
        (random.random(random.integers(1, 50, 2)) ** power - shift) * scale
        for power in (1, 10, 1000)
        for shift in (0, 0.5)
        for scale in (1e-30, 1, -1, 1e11)
        for _ in range(10)
    ]
    images += [np.eye(1, 5000, 17), np.eye(5000, 1), np.eye(300)]
    for changed in (images, cross_out(images), rotate(images)):
        features = extract_features(changed)
        assert len(features) == len(images)
        assert np.abs(features).max() < 10


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        ([np.ones((3, 3)), np.full((3, 3), np.nan)], "image 1 has a pixel that is not a number"),
        ([np.ones((3, 3, 5))], "at most 4 channels"),
        ([np.ones((0, 3))], "no pixels"),
        ([np.full((2, 2), "a")], "expected numbers"),
        ([np.broadcast_to(0, (6000, 6000))], "the limit is 25,000,000"),
        (np.ones((4, 64)), "image_shape"),
        ("folder", "a list or an array"),
    ],
)
def test_bad_images_are_named(images, cause):
    with pytest.raises(StreamRejectError, match=cause):
        GlyphFeatures().transform(images)


def test_transformer_works_in_a_search_on_flattened_rows():
    X, y = load_digits(return_X_y=True)
    pipeline = make_pipeline(clone(GlyphFeatures(image_shape=(8, 8))), SVC())
    search = GridSearchCV(pipeline, {"glyphfeatures__ink": ["auto", "dark"]}, cv=2)
    search.fit(X[:600], y[:600])
    assert search.score(X[600:], y[600:]) > 0.93
    names = search.best_estimator_[0].get_feature_names_out()
    assert len(names) == extract_features([X[:8, :8]]).shape[1]


def test_rotation_turns_both_ways(draw):
    glyph = draw("F")
    turns = extract_features([np.rot90(glyph, 1), np.rot90(glyph, -1)])
    apart = distances(extract_features(rotate([255 - glyph] * 20)), turns)
    assert apart.min(axis=1).max() < 1
    assert set(apart.argmin(axis=1)) == {0, 1}


def test_crossing_out_adds_both_diagonals_and_follows_the_seed(draw):
    bar = tight(draw("T"))
    first, again, other = (next(cross_out([bar], seed)) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    inked = tight(first) > 127
    third = len(inked) // 3
    assert inked[-third:, : inked.shape[1] // 4].any()
    assert inked[-third:, -inked.shape[1] // 4 :].any()
    assert inked.sum() > 1.8 * (bar > 127).sum()
