"""A project's own configuration: which files an agent loads for it."""

import posixpath
import re

from eval_regression.suite.layout import PROJECT, is_real
from eval_regression.tree import ListedTree, Tree, per_tree
from eval_regression.versions.withheld import is_withheld

NAME = "project"
SETTINGS = f"{PROJECT}/settings.json"
MEMORY_FILES = ("CLAUDE.md", "AGENTS.md")
INSTRUCTIONS = (*MEMORY_FILES, "GEMINI.md")
"""Those of every agent. What a trial saw tells which of them its agent reads."""
_CONFIGURATION = re.compile(
    r"(.*/)?((CLAUDE|AGENTS|GEMINI)\.md|\.claude/(rules/.+\.md|settings(\.local)?\.json|output-styles/.+))"
    r"|.+/\.claude/(skills|agents|commands)/.+\.md|\.mcp\.json"
)


def is_configuration(path: str) -> bool:
    """Whether an agent loads the file by itself, whichever skill, agent or command is in use."""
    return _CONFIGURATION.fullmatch(path) is not None


@per_tree
def configuration_files(tree: Tree) -> list[str]:
    listed = tree.paths if isinstance(tree, ListedTree) else tree.walk()
    named = (path for path in listed if ".claude/" in path or path.endswith(INSTRUCTIONS))
    paths = {*named, *tree.walk(PROJECT), ".mcp.json"}
    found = (path for path in sorted(paths) if is_configuration(path) and tree.is_file(path))
    return [path for path in found if is_real(tree, posixpath.dirname(path)) and not is_withheld(tree, path)]
