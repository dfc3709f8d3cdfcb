"""Every message form, sound and broken, through `process`."""

import base64
import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from streamreject import StreamRejectError, limits, process
from streamreject.stream.schemas import MESSAGE_FORMS

OUTCOME = TypeAdapter(MESSAGE_FORMS["outcome"])
ZEROS = [0] * 64


@pytest.fixture(scope="module")
def native(model, digits):
    """A glyph that the model accepts, and its label."""
    decisions = model.decide(digits.X_test)
    row = decisions.p_native.argmax()
    return digits.X_test[row].tolist(), decisions.labels[row]


def one(model, message, **options):
    (outcome,) = process(model, [message], **options)
    OUTCOME.validate_python(dict(outcome), strict=True, extra="forbid")
    return outcome


def by_name(x):
    return {f"x{index}": x[index] for index in reversed(range(64))}


def packed(x):
    return base64.b64encode(np.array(x, "<f4").tobytes()).decode()


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x,
        tuple,
        np.array,
        json.dumps,
        by_name,
        lambda x: pd.Series(by_name(x)),
        lambda x: list(np.float32(x)),
        lambda x: {"features": x},
        lambda x: {"features": np.array(x, np.uint8)},
        lambda x: {"features": by_name(x) | {"unused": 1}},
        lambda x: {"features": packed(x)},
        lambda x: json.dumps({"features": by_name(x)}).encode(),
        lambda x: json.dumps({"features": packed(x), "glyphs": None, "id": None}).encode(),
        lambda x: json.dumps({"features": x}).encode("utf-8-sig") + b"\r\n",
        lambda x: {"features": x, "ts": datetime.now(UTC), "truth": np.int64(3), "source": 4},
    ],
)
def test_every_form_of_features_gives_the_same_outcome(model, native, form):
    x, label = native
    outcome = one(model, form(x))
    assert (outcome.id, outcome.status, outcome.label) == (1, "accepted", label)
    assert outcome.model == model.id


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (b'{"features": [1, 2', "malformed JSON"),
        ({"features": [0] * 63}, "features: expected 64 values, got 63"),
        (json.dumps({"features": [0, 0, float("nan"), *[0] * 61]}), "'x2' is NaN"),
        (b'{"features": [1e999' + b",0" * 63 + b"]}", "'x0' is infinite"),
        ({"features": packed([np.nan] * 64)}, "is NaN"),
        (None, "null"),
        (b"null", "null"),
        (b" ", "empty"),
        (b'{"id": "\xff\xfe"}', "not valid UTF-8"),
        (b"7", "features: expected a list"),
        ({"id": "a"}, "features: missing"),
        ({"features": [1, "2"]}, "value 1 is not a number"),
        ({"features": [True] * 64}, "value 0 is not a number"),
        ({"features": {"x0": 1}}, "missing 'x1', 'x2'"),
        ({"features": "not base64!"}, "base64"),
        ({"features": packed([1] * 63)}, "252 bytes"),
        ({"features": ZEROS, "ts": "yesterday"}, "ts: expected epoch milliseconds or ISO 8601"),
        ({"features": ZEROS, "id": ["a"]}, "id: expected a string"),
        ({"features": ZEROS, "source": "s" * 2000}, "at most 1,024 characters"),
        ({"features": ZEROS, "glyphs": [ZEROS]}, "not both"),
        ({"glyphs": []}, "at least one glyph"),
        ({"glyphs": [[0]] * (limits.GLYPHS_PER_PAGE + 1)}, "over the limit of 20,000"),
        (b'{"meta":' + b"[" * 100_000, "nested past the limit of 200"),
        pytest.param(b" " * (limits.MESSAGE_BYTES + 1), "over the limit", id="oversize"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_message_is_invalid_and_spares_its_neighbours(model, native, message, cause):
    x, label = native
    before, bad, after = process(model, [x, message, x])
    assert bad.status == "invalid"
    assert cause in bad.error
    assert (before.label, after.label, after.id) == (label, label, 3)


def test_an_invalid_record_keeps_its_id_and_meta(model):
    outcome = one(model, b'{"id": "g1", "meta": {"page": 3}, "features": [null], "ts": []}')
    assert (outcome.id, outcome.status, outcome.meta) == ("g1", "invalid", {"page": 3})


def test_a_rejected_record_names_its_candidates(model):
    outcome = one(model, {"features": [1e300] * 64})
    assert (outcome.status, outcome.reason, outcome.label) == ("rejected", "foreign", None)
    assert len(set(outcome.candidates)) == 2
    assert outcome.p_native < 0.01


def test_a_page_is_accepted_only_if_all_its_glyphs_are(model, native):
    x, label = native
    clean = one(
        model, json.dumps({"id": "p", "glyphs": [x, {"id": "b", "features": x}, packed(x)]})
    )
    assert clean.status == "accepted"
    assert [(g.id, g.label) for g in clean.glyphs] == [
        ("p/g0", label),
        ("b", label),
        ("p/g2", label),
    ]

    glyphs = [x, None, {"features": [1]}, {"glyphs": [x]}, by_name(x), [99] * 64]
    mixed = one(model, json.dumps({"meta": 5, "glyphs": glyphs}))
    assert (mixed.id, mixed.status, mixed.meta) == (1, "rejected", 5)
    statuses = ["accepted", "invalid", "invalid", "invalid", "accepted", "rejected"]
    assert [glyph.status for glyph in mixed.glyphs] == statuses


def test_fields_can_go_by_the_users_names(model, native):
    x, label = native
    fields = {"id": "key", "features": "ocr.vector", "glyphs": "chars"}
    record = {"key": "k", "id": [], "ocr": {"vector": x}}
    for message in (record, json.dumps(record)):
        outcome = one(model, message, fields=fields)
        assert (outcome.id, outcome.label) == ("k", label)
    assert one(model, {"chars": [record, x]}, fields=fields).status == "accepted"
    assert "ocr.vector: missing" in one(model, {"features": x}, fields=fields).error
    with pytest.raises(StreamRejectError, match="cannot map the field 'vector'"):
        process(model, [], fields={"vector": "features"})


def test_a_predicted_label_is_accepted_or_rejected_but_never_changed(model, native):
    x, label = native
    other = str((int(label) + 1) % 10)
    right, wrong, unknown, absent = process(
        model, [{"features": x, "predicted": claim} for claim in (int(label), other, "O", None)]
    )
    assert (right.label, absent.label) == (label, label)
    assert (wrong.status, wrong.reason, wrong.candidates) == (
        "rejected",
        "ambiguous",
        [other, label],
    )
    assert (unknown.status, unknown.reason) == ("rejected", "foreign")


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.just(ZEROS),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(
                ["id", "features", "glyphs", "ts", "source", "truth", "predicted", "meta", "x0"]
            ),
            inner,
        )
    ),
    max_leaves=12,
)


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(st.lists(st.binary(max_size=40) | JSON_VALUES | JSON_VALUES.map(json.dumps), max_size=4))
def test_any_input_gets_exactly_one_outcome(model, messages):
    events = []
    outcomes = list(process(model, messages, on_metrics=events.append))
    assert len(outcomes) == len(messages)
    for outcome in outcomes:
        OUTCOME.validate_python(dict(outcome), strict=True)
    counted = sum(event["count"] for event in events if event["type"] == "window")
    assert counted == sum(len(outcome.glyphs or [outcome]) for outcome in outcomes)
