"""No command destroys what it cannot replace."""

import json
import subprocess
import sys

from streamreject.tables import read_table

WINDOW = {"type": "window", "count": 1, "accepted": 1, "foreign": 0, "ambiguous": 0, "invalid": 0}


def test_collect_keeps_a_table_that_it_cannot_read(cli, model_path, tmp_path):
    rejected, table = tmp_path / "rejected.jsonl", tmp_path / "labelled.csv"
    cli("run", model_path, "-", "--rejected", rejected, input=json.dumps([99] * 64))
    labelled = "a,b,label\n1,2,x\n3,4,é\n".encode("cp1252")
    table.write_bytes(labelled)
    assert cli("collect", rejected, "-o", table).exit_code == 1
    assert table.read_bytes() == labelled


def test_report_spares_a_redirected_input(tmp_path):
    metrics = tmp_path / "metrics.jsonl"
    metrics.write_text(json.dumps(WINDOW))
    with metrics.open() as stdin:
        command = [sys.executable, "-m", "streamreject", "report", "-", "-o", metrics]
        assert subprocess.run(command, stdin=stdin, capture_output=True).returncode == 1
    assert json.loads(metrics.read_text()) == WINDOW


def test_a_dash_is_no_file_name(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("report", "-", "-o", "-", input=json.dumps(WINDOW)).exit_code == 1
    assert not (tmp_path / "-").exists()


def test_a_row_with_a_status_of_its_own_keeps_its_label(tmp_path):
    (tmp_path / "t.jsonl").write_text('{"features": [1, 2], "label": "a", "status": "verified"}\n')
    assert read_table(tmp_path / "t.jsonl").labels.tolist() == ["a"]
