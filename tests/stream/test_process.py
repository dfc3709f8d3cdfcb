"""`process` as an iterator: lazy, ordered and lossless."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from streamreject import MonitorSettings, StreamRejectError, process


def test_outcomes_agree_with_decide_however_the_records_come(model, digits):
    X = np.r_[digits.X_test, digits.foreign][::5]
    expected = model.decide(X).labels.tolist()
    for records, size in [(X, None), (X.tolist(), 7), (iter(X), None), (iter(X), 100)]:
        outcomes = list(process(model, records, batch_size=size))
        assert [outcome.label for outcome in outcomes] == expected
        assert [outcome.id for outcome in outcomes] == list(range(1, len(X) + 1))


def test_an_iterator_is_not_read_ahead(model, digits):
    records = iter(digits.X_test)
    outcomes = process(model, records)
    next(outcomes)
    assert (next(records) == digits.X_test[1]).all()


def test_records_read_before_the_source_fails_get_their_outcomes(model, digits):
    def failing():
        yield from digits.X_test[:5]
        raise ConnectionError("gone")

    seen, events = [], []
    with pytest.raises(ConnectionError, match="gone"):
        seen.extend(process(model, failing(), batch_size=100, on_metrics=events.append))
    assert len(seen) == 5
    assert [event["count"] for event in events] == [5]


def test_an_endless_source_runs_in_constant_memory(model, digits):
    outcomes = process(model, itertools.cycle(digits.X_test), batch_size=500, on_metrics=id)

    def memory_after(count):
        for _ in itertools.islice(outcomes, count):
            pass
        return tracemalloc.get_traced_memory()[0]

    memory_after(5_000)
    tracemalloc.start()
    try:
        early, late = memory_after(2_000), memory_after(20_000)
    finally:
        tracemalloc.stop()
    assert late - early < 200_000


def test_windows_count_glyphs(model, digits):
    pages = [{"glyphs": digits.X_test[:30]}] * 5
    events = []
    list(process(model, pages, on_metrics=events.append, monitor=MonitorSettings(window="100")))
    assert [event["count"] for event in events if event["type"] == "window"] == [100, 50]


@pytest.mark.parametrize("kind", [lambda frame: frame, pa.table])
def test_data_frames_are_matched_by_name(model, digits, kind):
    frame = pd.DataFrame(digits.X_test[:50], columns=model.feature_names)
    frame["id"] = [f"g{row}" for row in range(50)]
    expected = model.decide(digits.X_test[:50]).labels.tolist()
    shuffled = kind(frame[frame.columns[::-1]])
    assert model.decide(shuffled).labels.tolist() == expected
    assert [(o.id, o.label) for o in process(model, shuffled)] == list(
        zip(frame["id"], expected, strict=True)
    )
    with pytest.raises(StreamRejectError, match="missing 'x7'"):
        process(model, kind(frame.drop(columns="x7")))


@pytest.mark.parametrize("records", ["records.jsonl", {"features": [1]}])
def test_a_path_or_a_single_record_is_refused(model, records):
    with pytest.raises(StreamRejectError, match="expected many records"):
        process(model, records)
