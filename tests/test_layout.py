"""Imports point one way, in the order that docs/architecture.md gives."""

import ast
import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def import_graph():
    files = {
        ".".join(path.relative_to(home).with_suffix("").parts).removesuffix(".__init__"): path
        for home in (ROOT, ROOT / "connectors")
        for path in home.glob("streamreject*/**/*.py")
    }
    graph = {}
    for module, path in files.items():
        graph[module] = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                graph[module].update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[module].update(name if name in files else node.module for name in inner)
        graph[module] &= files.keys()
    return graph


def test_there_is_no_import_cycle():
    graph = import_graph()
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(graph)


def test_packages_import_only_from_those_above():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    table = page.partition("## Packages")[2].partition("\n## ")[0]
    order = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (.*?) \|", table, re.M)))

    def rank(module):
        top, _, rest = module.partition(".")
        package = rest.partition(".")[0]
        is_layer = top == "streamreject" and package not in ("", "__main__")
        return order.index(package) if is_layer else len(order)

    graph = import_graph()
    assert [(a, b) for a in graph for b in graph[a] if rank(b) > rank(a)] == []
