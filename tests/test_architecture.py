"""Imports run one way."""

import ast
import re
from functools import cache
from graphlib import TopologicalSorter

from tests.support.sandbox import PROJECT

PACKAGE = PROJECT / "scripts/eval_regression"
LAYERS = [
    *("suite", "versions", "edit", "verdict", "runners", "grading", "corpus", "results", "workspace", "importers"),
    *("trend", "reports", "engine", "selection", "workflows", "example", "cli"),
]
"""Each may import those before it, and the modules at the top of the package."""


@cache
def imports():
    """{module: the modules of ours that it imports}, without the package's name."""
    modules = {".".join(path.relative_to(PACKAGE).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    graph = {}
    for module, path in modules.items():
        statements = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.ImportFrom)]
        names = {
            name for node in statements for each in node.names for name in (node.module, f"{node.module}.{each.name}")
        }
        graph[module] = {name.removeprefix("eval_regression.") for name in names if "eval_regression." in name} & set(
            modules
        )
    return graph


def test_no_layer_imports_a_later_one():
    def rank(module):
        package, dot, _ = module.partition(".")
        return LAYERS.index(package) if dot and package != "schemas" else -1

    assert [(module, used) for module, uses in imports().items() for used in uses if rank(used) > rank(module)] == []


def test_a_search_only_computes():
    graph = imports()
    reached = {module for module in graph if module.endswith(".search")}
    assert reached
    while further := {used for module in reached for used in graph[module]} - reached:
        reached |= further
    sources = "".join((PACKAGE / f"{module.replace('.', '/')}.py").read_text() for module in reached)
    assert not re.findall(r"(?m)^ *(?:import|from) (?:os|pathlib|subprocess|shutil|time|random)\b|\bopen\(", sources)


def test_no_modules_import_each_other_in_a_circle():
    graph = imports()

    assert set(TopologicalSorter(graph).static_order()) == set(graph)
