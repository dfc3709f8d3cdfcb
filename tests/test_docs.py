"""The manual's Python examples run, its commands and links exist, and its schemas are current."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import typer
from sklearn.datasets import load_digits

from streamreject.cli.app import app
from tests.support.schemas import FOLDER, json_schemas

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, model_path, digits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = load_digits(return_X_y=True)
    header = ",".join([*(f"x{index}" for index in range(64)), "label"])
    np.savetxt("digits.csv", np.c_[X, y], fmt="%d", delimiter=",", header=header, comments="")
    shutil.copy(model_path, "digits.srm")
    rows = np.r_[digits.X_test, digits.foreign[:100]].tolist()
    records = [{"id": f"g{index}", "features": row} for index, row in enumerate(rows)]
    Path("records.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    namespace = {"__name__": "example"}
    for example in blocks(page, "python"):
        exec(compile(example, page.name, "exec"), namespace)


@each_page
def test_commands_use_options_that_exist(page):
    commands = typer.main.get_command(app).commands
    for block in blocks(page, "sh|bash|console"):
        calls = re.findall(
            r"(?:^|[ /])streamreject ([a-z]+)([^|#\n]*)", block.replace("\\\n", " "), re.M
        )
        for name, arguments in calls:
            known = {o for p in commands[name].params for o in (*p.opts, *p.secondary_opts)}
            assert set(re.findall(r"(?<= )--?[a-z][a-z-]*", arguments)) <= known | {"--help"}


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_json_schemas_are_current():
    stored = {path.stem: json.loads(path.read_text()) for path in FOLDER.glob("*.json")}
    assert stored == json_schemas(), "run python -m tests.support.schemas"
