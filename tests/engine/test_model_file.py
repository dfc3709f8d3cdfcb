"""Saving and loading, and what a damaged file gets."""

import hashlib
import json
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

import streamreject
from streamreject import StreamRejectError, limits

HEADER = struct.Struct("<19sIQ32s")
STORED = Path(__file__).parent / "version1"
QUICK = settings(derandomize=True, deadline=None, max_examples=150, database=None)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "model.srm"


@pytest.fixture(scope="module")
def small_files(digits, tmp_path_factory):
    """The bytes of a small model of each compiled kind."""
    path = tmp_path_factory.mktemp("small") / "model.srm"
    X, y = digits.X_train[digits.y_train < 4][:200], digits.y_train[digits.y_train < 4][:200]
    files = []
    for options in ({}, {"architecture": "local"}, {"architecture": "embedded", "base": "forest"}):
        streamreject.train(X, y, **options).save(path)
        files.append(path.read_bytes())
    return files


def resealed(data, change):
    """The file with its contents changed and its hash made to match again."""
    arrays = {k: v.copy() for k, v in safetensors.numpy.load(data[HEADER.size :]).items()}
    manifest = json.loads(arrays.pop("manifest").tobytes())
    change(manifest, arrays)
    arrays["manifest"] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
    payload = safetensors.numpy.save(arrays)
    return HEADER.pack(data[:19], 1, len(payload), hashlib.sha256(payload).digest()) + payload


def test_models_of_version_1_still_decide_as_they_did():
    expected = json.loads((STORED / "expected.json").read_text())
    for name, labels in expected["labels"].items():
        decisions = streamreject.load(STORED / f"{name}.srm").decide(expected["rows"])
        assert "".join(label or "-" for label in decisions.labels) == labels, name


def test_a_loaded_model_is_the_saved_one(model, model_path, digits, tmp_path):
    loaded = streamreject.load(model_path)
    assert (loaded.id, loaded.classes, loaded.info) == (model.id, model.classes, model.info)
    assert (loaded.decide(digits.X_test).p_native == model.decide(digits.X_test).p_native).all()
    loaded.save(tmp_path / "again.srm")
    assert (tmp_path / "again.srm").read_bytes() == model_path.read_bytes()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "truncated"),
        (lambda data: data[:30], "truncated"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data + b"\n", "altered"),
        (lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "altered"),
        (lambda data: data[:19] + b"\x02" + data[20:], "newer format version 2"),
        (lambda data: b"label,x0\n7,1\n", "not a streamreject model"),
        (lambda data: resealed(data, lambda m, _: m.update(kind="novel")), "unknown kind 'novel'"),
        (lambda data: resealed(data, lambda m, _: m["fields"]["classes"].pop()), "not a usable"),
    ],
)
def test_a_damaged_file_gets_a_clear_error(model_path, scratch, damage, cause):
    scratch.write_bytes(damage(model_path.read_bytes()))
    with pytest.raises(StreamRejectError, match=cause):
        streamreject.load(scratch)


def test_an_oversize_file_is_refused_unread(model_path, tmp_path):
    with (tmp_path / "huge.srm").open("wb") as file:
        file.write(model_path.read_bytes())
        file.truncate(limits.MODEL_FILE_BYTES + 1)
    with pytest.raises(StreamRejectError, match="over the model file limit"):
        streamreject.load(tmp_path / "huge.srm")


@QUICK
@given(st.integers(0, 200) | st.integers(min_value=0), st.binary(min_size=1, max_size=9))
def test_any_changed_bytes_are_noticed(small_files, scratch, position, noise):
    data = small_files[0]
    position %= len(data)
    changed = data[:position] + noise + data[position + len(noise) :]
    if changed != data:
        scratch.write_bytes(changed)
        with pytest.raises(StreamRejectError):
            streamreject.load(scratch)


@settings(QUICK, max_examples=400)
@given(st.data())
def test_any_changed_array_is_refused_or_safe_to_run(small_files, scratch, digits, data):
    def change(manifest, arrays):
        name = data.draw(st.sampled_from(sorted(arrays)))
        array = arrays[name]
        how = data.draw(st.sampled_from(["value", "shorter", "empty", "flat", "deeper", "float"]))
        if how == "value" and array.size:
            value = np.array(data.draw(st.sampled_from([-2, -1, 0, 1, 77, 2**31 - 1])))
            array.flat[data.draw(st.integers(0, array.size - 1))] = value.astype(array.dtype)
        else:
            forms = {"shorter": array[:-1], "empty": array[:0], "flat": array.ravel()}
            forms |= {"deeper": array[None], "float": array.astype(float), "value": array}
            arrays[name] = np.ascontiguousarray(forms[how])

    scratch.write_bytes(resealed(data.draw(st.sampled_from(small_files)), change))
    try:
        model = streamreject.load(scratch)
    except StreamRejectError as error:
        assert "not a usable model" in str(error)
    else:
        assert set(model.decide(digits.X_test[:40]).nearest) <= set(model.classes)


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (np.zeros((2, 63)), "expected 64 values, got 63"),
        (np.zeros((2, 8, 8)), "got shape"),
        ([["a"] * 64], "expected rows of numbers"),
        ([[0] * 64, [0] * 63 + [np.nan]], "'x63' is nan in row 1"),
    ],
)
def test_decide_names_what_is_wrong_with_its_input(model, X, cause):
    with pytest.raises(StreamRejectError, match=cause):
        model.decide(X)


def test_a_model_that_has_decided_pickles_without_compiled_code(model, digits):
    label = model.decide(digits.X_test[:1]).labels
    data = pickle.dumps(model)
    assert b"numba" not in data
    assert pickle.loads(data).decide(digits.X_test[:1]).labels == label
