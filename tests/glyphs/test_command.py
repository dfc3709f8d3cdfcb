import json
import os

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from streamreject.glyphs import extract_features, read_images
from streamreject.tables import read_table


@pytest.fixture
def folder(tmp_path, draw):
    for name, character in [("07/a.png", "7"), ("07/deep/b.TIF", "7"), ("é/c.bmp", "e")]:
        path = tmp_path / "images" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(255 - draw(character)).save(path)
    return tmp_path / "images"


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "npz"])
def test_a_folder_becomes_any_table(cli, folder, tmp_path, draw, suffix):
    output = tmp_path / f"out.{suffix}"
    assert cli("features", folder, "-o", output).exit_code == 0
    table = read_table([output])
    assert table.ids.tolist() == ["07/a.png", "07/deep/b.TIF", "é/c.bmp"]
    assert table.labels.tolist() == ["07", "07", "é"]
    assert np.allclose(table.X, extract_features(map(draw, "77e")), atol=1e-3)


def test_images_to_outcomes(cli, folder, tmp_path):
    digits = load_digits()
    archive, table, model = tmp_path / "d.npz", tmp_path / "d.csv", tmp_path / "d.srm"
    np.savez(archive, images=digits.images[:600], labels=digits.target[:600])
    assert cli("features", archive, "-o", table).exit_code == 0
    assert cli("train", table, "-o", model).exit_code == 0

    def outcomes(source, *options):
        assert cli("features", source, "-o", tmp_path / "r.jsonl", *options).exit_code == 0
        lines = cli("run", model, tmp_path / "r.jsonl").stdout.splitlines()
        return [json.loads(line) for line in lines]

    Image.new("L", (20, 20), 255).save(folder / "blank.png")
    by_id = {outcome["id"]: outcome for outcome in outcomes(folder)}
    assert by_id["blank.png"]["reason"] == "foreign"
    assert by_id["07/a.png"]["meta"] == {"image": str(folder / "07/a.png")}
    for options, low, high in [
        ((), 0.9, 1),
        (("--distort", "cross-out"), 0, 0.3),
        (("--distort", "rotate"), 0, 0.3),
    ]:
        accepted = [outcome["status"] == "accepted" for outcome in outcomes(archive, *options)]
        assert low <= np.mean(accepted) <= high


def test_distorted_rows_have_no_labels(cli, folder, tmp_path):
    cli("features", folder, "-o", tmp_path / "out.csv", "--distort", "rotate")
    assert read_table([tmp_path / "out.csv"]).labels is None


def test_strays_and_blanks_are_named(cli, folder, tmp_path):
    (folder / "notes.txt").write_text("x")
    (folder / "07" / "._a.png").write_text("x")
    (folder / "07" / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe.png")
    Image.new("L", (9, 9)).save(folder / "empty.png")
    result = cli("features", folder, "-o", tmp_path / "out.csv")
    for name in ("notes.txt", "07/._a.png", "07/loop", "pipe.png", "empty.png"):
        assert name in result.stderr
    assert read_table([tmp_path / "out.csv"]).labels.tolist() == ["07", "07", None, "é"]


def test_a_blank_keeps_its_label_only_in_a_class_of_blanks(cli, folder, tmp_path):
    (folder / "space").mkdir()
    for name in ("07/z.png", "space/a.png"):
        Image.new("L", (9, 9)).save(folder / name)
    cli("features", folder, "-o", tmp_path / "out.csv")
    assert read_table([tmp_path / "out.csv"]).labels.tolist() == ["07", "07", None, "space", "é"]


def truncated(path):
    path.write_bytes((path.parent / "a.png").read_bytes()[:-200])


def two_pages(path):
    pages = [Image.new("L", (9, 9), tone) for tone in (0, 9)]
    pages[0].save(path, save_all=True, append_images=pages[1:])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (truncated, "truncated"),
        (two_pages, "several pages"),
        (lambda path: path.write_text("hello"), "not an image"),
        (lambda path: path.symlink_to("gone"), "No such file"),
        (lambda path: Image.new("1", (6000, 6000)).save(path), "the limit is"),
    ],
)
def test_an_unreadable_image_stops_the_run_unless_skipped(cli, folder, tmp_path, spoil, cause):
    spoil(folder / "07" / "bad.png")
    output = tmp_path / "out.jsonl"
    result = cli("features", folder, "-o", output)
    assert (result.exit_code, output.exists()) == (1, False)
    assert "07/bad.png" in result.stderr
    assert cause in result.stderr

    assert "07/bad.png" in cli("features", folder, "-o", output, "--skip-unreadable").stderr
    records = [json.loads(line) for line in output.read_text().splitlines()]
    assert len(records) == 3
    assert all(record["meta"]["image"].endswith(record["id"]) for record in records)


def test_a_photo_is_turned_the_right_way_up(tmp_path, draw):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(draw("F"))).save(tmp_path / "f.png", exif=exif)
    assert np.array_equal(*read_images(tmp_path / "f.png").images, draw("F"))


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"X": np.ones((2, 4))}, "no array named 'images'"),
        ({"images": np.ones((2, 4))}, "expected count by height by width"),
        ({"images": np.ones((2, 4, 4)), "labels": [1]}, "for 2 images"),
        ({"images": np.array([{}, {}])}, "cannot read"),
    ],
)
def test_a_bad_archive_is_explained(cli, tmp_path, arrays, cause):
    np.savez(tmp_path / "in.npz", **arrays)
    result = cli("features", tmp_path / "in.npz", "-o", tmp_path / "out.csv")
    assert result.exit_code == 1
    assert cause in result.stderr


def test_the_input_is_never_overwritten(cli, tmp_path):
    np.savez(tmp_path / "in.npz", images=np.ones((2, 4, 4)))
    result = cli("features", tmp_path / "in.npz", "-o", tmp_path / "in.npz")
    assert "would overwrite" in result.stderr
    assert "images" in np.load(tmp_path / "in.npz")
