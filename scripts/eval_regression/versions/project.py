"""A project's own configuration: which files Claude Code loads for it, and what those bring along."""

import posixpath
import re
from collections.abc import Iterator

from eval_regression.suite.layout import PROJECT, is_real
from eval_regression.tree import ListedTree, Tree, inside, is_within, per_tree
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.references import Source, located
from eval_regression.versions.withheld import is_withheld

NAME = "project"
SETTINGS = f"{PROJECT}/settings.json"
MEMORY_FILES = ("CLAUDE.md", "AGENTS.md")
_CONFIGURATION = re.compile(
    r"(.*/)?(CLAUDE\.md|AGENTS\.md|\.claude/(rules/.+\.md|settings(\.local)?\.json|output-styles/.+))"
    r"|.+/\.claude/(skills|agents|commands)/.+\.md|\.mcp\.json"
)
_CODE = re.compile(r"^ {0,3}(`{3,}|~{3,}).*?^ {0,3}\1|`[^`\n]+`", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s#])+)")
_PROSE = (".md", ".mdx", ".markdown", ".txt", ".rst")


def is_configuration(path: str) -> bool:
    """Whether Claude Code loads the file by itself, whichever skill, agent or command is in use."""
    return _CONFIGURATION.fullmatch(path) is not None


@per_tree
def configuration_files(tree: Tree) -> list[str]:
    listed = tree.paths if isinstance(tree, ListedTree) else tree.walk()
    paths = {
        *(path for path in listed if ".claude/" in path or path.endswith(MEMORY_FILES)),
        *tree.walk(PROJECT),
        ".mcp.json",
    }
    found = (path for path in sorted(paths) if is_configuration(path) and tree.is_file(path))
    return [path for path in found if is_real(tree, posixpath.dirname(path)) and not is_withheld(tree, path)]


def imports(source: Source) -> Iterator[str]:
    """`@docs/style.md`, outside code."""
    for written in _IMPORT.findall(_CODE.sub(" ", source.text)):
        spellings = (written.replace("\\ ", " "), written.rstrip(".,;:!?)"))
        paths = (inside(posixpath.join(source.folders[0], each)) for each in spellings)
        yield from {path for path in paths if path and source.tree.is_file(path)}


def named_files(source: Source) -> Iterator[str]:
    """Further instructions, or a hook's program. The code that a text mentions is what the agent works on."""
    for mention in source.mentions if source.path.endswith((*_PROSE, SETTINGS)) else ():
        for path in located(source, mention) if "*" not in mention.removeprefix("*/") else ():
            is_instruction = path.endswith(_PROSE) or source.path == SETTINGS
            if is_within(path, PROJECT) or (is_instruction and source.tree.is_file(path)):
                yield path


def always_loaded(tree: Tree) -> list[str]:
    """The files whose text is in every conversation."""
    memory = (posixpath.join(folder, name) for folder in ("", PROJECT) for name in MEMORY_FILES)
    rules = (path for path in tree.walk(f"{PROJECT}/rules") if not read_frontmatter(tree.text(path)).value("paths"))
    found = [path for path in (*memory, *rules) if path.endswith(".md") and tree.is_file(path)]
    for path in found:  # it grows as we go
        found += sorted(set(imports(Source(tree, path))) - set(found))
    return found
