"""Feature lists are read in bulk, which must change nothing that a message means."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamreject import process

NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**70), 2**70)


@pytest.fixture(scope="module")
def lists(digits):
    """Three glyphs as JSON lists, each of another class."""
    return [json.dumps(digits.X_test[digits.y_test == label][0].tolist()) for label in (0, 4, 7)]


def outcomes_one_by_one(model, messages, **options):
    """A bytearray is never read in bulk."""
    return list(process(model, [bytearray(text.encode()) for text in messages], **options))


@pytest.mark.parametrize(
    "odd",
    [
        '{"features": A, "meta": {"features": B}}',
        '{"meta": {"features": B}, "features": A}',
        '{"meta": {"features": B}, "feat\\u0075res": A}',
        '{"meta": {"features": B}, "features": [0]}',
        '{"meta": {"features": B}}',
        '{"features": A, "features": B}',
        '{"features": A, "x\\"features": B}',
        '{"features": A, "meta": "\\"features\\": B"}',
        '{"features" : A}',
        '{"features": [A]}',
        '{"features": A, B}',
        '{"features": A, "ts": "never"}',
        '{"features": A}\0{"features": B}',
        '{"features": A',
        '{"features": [1, 2',
        '{"features": [true REST}',
        '{"features": [null REST}',
        '{"features": ["1" REST}',
        '{"features": [{} REST}',
        '{"features": [NaN REST}',
        '{"features": [1e999 REST}',
        '{"features": [01 REST}',
        '{"features": [1, 2 REST}',
        '{"features": {"x0": 1}, "meta": A}',
        '{"features": null, "glyphs": [{"features": A}]}',
        '{"features": A, "glyphs": [{"features": B}]}',
        '{"glyphs": [{"features": A}, B, {"features": B}]}',
        '{"glyphs": [{"features": A}, {"features": [1]}, {"features": B}], "ts": 5}',
        '{"glyphs": [{"features": A, "meta": {"features": B}}, A]}',
        "A",
        "",
    ],
)
def test_an_odd_message_means_the_same_among_plain_ones(model, lists, odd):
    odd = odd.replace("A", lists[0]).replace("B", lists[1]).replace("REST", ", 0" * 63 + "]")
    plain = f'{{"features": {lists[2]}}}'
    for messages in ([odd], [plain, odd, plain], [plain] * 400 + [odd]):
        expected = outcomes_one_by_one(model, messages)
        assert list(process(model, messages)) == expected
        assert list(process(model, [text.encode() for text in messages])) == expected


@pytest.mark.parametrize("meta", ["glyph", "glyph.vector"])
def test_meta_that_holds_the_features_comes_back_whole(model, lists, meta):
    fields = {"features": "glyph.vector", "meta": meta}
    messages = [f'{{"glyph": {{"vector": {text}}}}}' for text in lists]
    outcomes = list(process(model, messages, fields=fields))
    assert outcomes == outcomes_one_by_one(model, messages, fields=fields)
    assert lists[0] in json.dumps(outcomes[0].meta)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(NUMBERS, min_size=63, max_size=63), st.sampled_from(["%r", "%.30e", "%.3f"]))
def test_numbers_are_read_exactly(cli, model_path, tmp_path_factory, numbers, spelling):
    texts = ["1e9", *(spelling % number for number in numbers)]  # the first makes it foreign
    rejected = tmp_path_factory.mktemp("numbers") / "rejected.jsonl"
    cli("run", model_path, "-", "--rejected", rejected, input=f'{{"features":[{",".join(texts)}]}}')
    features = json.loads(rejected.read_text())["features"]
    assert features == list(map(float, texts))
