import json
import os
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from streamreject.learn.evaluation import evaluate
from streamreject.report import evaluation_page, metrics_page
from streamreject.tables import Table
from tests.support.tools import unavailable

MARKUP = '<script>document.title="run"</script>'


class Page(HTMLParser):
    """The tags of a page, what it links to, and its text by table row."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.rows, self.words = [], [], [], []
        self._in_row = False
        self.feed(source)
        self.text = " ".join(self.words)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]
        if tag == "tr":
            self.rows.append([])
            self._in_row = True
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self._in_row &= tag != "tr"

    def handle_data(self, data):
        self.words += data.split()
        if self._in_row and self.rows[-1]:
            self.rows[-1][-1] += data.strip()


def figures(count, foreign):
    counts = {"count": count, "accepted": count - foreign, "foreign": foreign}
    return counts | {"ambiguous": 0, "invalid": 0}


def window(position, foreign=50, **fields):
    return {"type": "window", "position": position} | figures(1000, foreign) | fields


def alert(state, position, **fields):
    return {"type": "alert", "kind": "foreign_rise", "state": state, "position": position} | fields


@pytest.fixture
def events():
    sources = {MARKUP: figures(400, 140), "$a$": figures(600, 10)}
    return [
        window(1000),
        alert("firing", 1450, id="foreign-1450", onset=1200, rate_before=0.05, rate_now=0.15),
        window(2000, 150, sources=sources, classes={"<b>": 850}),
        alert("resolved", 2600, id="foreign-1450", rate_now=0.05, sources={MARKUP: 9}),
        window(3000, 40, truth={"cc": 90, "tp": 100, "fn": 0, "fp": 0, "tn": 0}),
    ]


def test_the_report_shows_totals_alerts_and_sources(cli, tmp_path, events):
    (metrics := tmp_path / "m.jsonl").write_text("\n".join(map(json.dumps, events)))
    assert cli("report", metrics, "-o", tmp_path / "r.html").exit_code == 0
    page = Page((tmp_path / "r.html").read_text("utf-8"))
    assert "Records 3,000 3 windows Accepted 92.0% 2,760 Foreign 8.0% 240" in page.text
    assert page.rows[1][:5] == ["foreign-1450", "resolved", "1,200", "1,450", "2,600"]
    assert page.rows[1][5].split() == ["5.0%", "→", "15.0%"]
    assert [row[:3] for row in page.rows[3:5]] == [[MARKUP, "400", "35.0%"], ["$a$", "600", "1.7%"]]
    assert ["fine accuracy", "90.0%"] in page.rows
    assert "svg" in page.tags
    assert "script" not in page.tags
    assert all(link.startswith("#") for link in page.links)


def test_windows_with_only_their_counts_are_enough():
    bare = {"type": "window"} | figures(10, 1)
    assert "Records 20 " in Page(metrics_page([bare, alert("firing", 15), bare])).text


def test_an_alert_whose_firing_has_aged_out_is_still_listed():
    page = Page(metrics_page([window(9000), alert("resolved", 9100, id="foreign-7", onset=5)]))
    assert page.rows[1][:5] == ["foreign-7", "resolved", "5", "–", "9,100"]


def test_sliding_windows_count_each_record_once():
    windows = [window(n, start=n - 1000, end=n, sliding=True) for n in range(1000, 5001, 250)]
    assert "Records 5,000 " in Page(metrics_page(windows)).text


def test_a_restarted_run_carries_on_along_the_axis():
    page = Page(metrics_page([window(n) for n in (1000, 2000, 3000, 1000, 2000, 3000)]))
    assert "6,000 records" in page.text


@pytest.mark.parametrize(
    ("start", "axis"), [(1798761600000, "event time (UTC)"), (2**60, "records")]
)
def test_time_windows_are_drawn_against_time_unless_it_is_absurd(start, axis):
    windows = [window(1000 * n, by="time", end=start + 60_000 * n) for n in range(1, 9)]
    assert f">{axis}</text>" in metrics_page(windows)


def test_a_very_long_run_gives_a_small_page():
    def long_run():
        for n in range(1, 20_001):
            yield window(1000 * n, 40 + n % 23, sources={f"s{n}": figures(1000, 900 * (n == 77))})
            if n % 20 == 0:
                yield alert("firing", 1000 * n, id=f"foreign-{n}")

    source = metrics_page(long_run())
    page = Page(source)
    assert len(source) < 250_000
    assert "Records 20,000,000 " in page.text
    assert "Alerts 1,000 " in page.text
    assert ["s77", "1,000", "90.0%"] in [row[:3] for row in page.rows]
    assert ["all others", "19,980,000"] in [row[:2] for row in page.rows]


@pytest.mark.parametrize("content", ["", '{"id": 1, "status": "accepted"}', "a,b\n1,2"])
def test_a_file_without_metrics_is_refused(cli, tmp_path, content):
    (tmp_path / "m.jsonl").write_text(content)
    result = cli("report", tmp_path / "m.jsonl", "-o", tmp_path / "r.html")
    assert result.exit_code == 1
    assert "holds no windows or alerts" in result.stderr
    assert not (tmp_path / "r.html").exists()


def test_the_report_never_overwrites_its_input(cli, tmp_path):
    (path := tmp_path / "m.jsonl").write_text(json.dumps(window(1000)))
    assert "would overwrite" in cli("report", path, "-o", path).stderr


@pytest.fixture
def evaluation(model, digits):
    table = Table(digits.X_test, labels=digits.y_test.astype(str).astype(object))
    return evaluate(model, table, {MARKUP: digits.foreign})


def test_the_evaluation_page_has_both_curves_and_a_reject_column(evaluation):
    page = Page(evaluation_page(evaluation))
    assert page.tags.count("svg") == 2
    assert page.rows[0][1:] == [*"0123456789", "rejected"]
    matrix = [[int(cell or 0) for cell in row[1:]] for row in page.rows[1:11]]
    assert matrix == evaluation.confusion
    assert page.rows[12][:3] == [MARKUP, "629", str(evaluation.foreign_sets[0].accepted)]
    assert "script" not in page.tags


def test_of_many_classes_the_most_confused_are_shown(evaluation):
    confusion = 9 * np.eye(100, 101, dtype=int)
    confusion[70, 90] = 5
    fields = {"classes": [f"c{n}" for n in range(100)], "confusion": confusion.tolist()}
    page = Page(evaluation_page(replace(evaluation, **fields)))
    assert page.rows[0][-4:] == ["c70", "c90", "others", "rejected"]
    assert page.rows[39][-4:] == ["9", "5", "", ""]


def test_a_browser_shows_markup_in_a_name_as_text(tmp_path, events):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        unavailable("needs Chromium on the PATH")
    (path := tmp_path / "r.html").write_text(metrics_page(events), "utf-8")
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync", "dump-dom"]
    flags += ["disable-background-networking", "disable-component-update"]
    flags += [f"user-data-dir={tmp_path / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("no-sandbox")
    command = [browser, *(f"--{flag}" for flag in flags), path.as_uri()]
    dom = subprocess.run(command, capture_output=True, timeout=120, check=True).stdout.decode()
    assert "<title>Stream report" in dom
    assert [MARKUP, "400"] in [row[:2] for row in Page(dom).rows]
