import json


def test_the_demo_alerts_and_leaves_files_that_run(cli, tmp_path):
    result = cli("demo", "-o", tmp_path)
    assert result.exit_code == 0
    assert "foreign_rise firing" in result.stdout
    assert "foreign_rise resolved" in result.stdout
    assert "<svg" in (tmp_path / "report.html").read_text()

    again = tmp_path / "again.jsonl"
    cli("run", tmp_path / "digits.srm", tmp_path / "records.jsonl", "--metrics", again)
    shown, rerun = (
        [
            (event["type"], event["position"])
            for event in map(json.loads, path.read_text().splitlines())
        ]
        for path in (tmp_path / "metrics.jsonl", again)
    )
    assert shown == rerun
