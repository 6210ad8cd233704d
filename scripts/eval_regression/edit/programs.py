"""The programs that a version's settings start: its hooks, and its MCP and language servers."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from eval_regression.codec import digest
from eval_regression.collecting import closure
from eval_regression.edit import references
from eval_regression.edit.changes import as_tree
from eval_regression.edit.reach import named_by
from eval_regression.edit.references import Source
from eval_regression.files import objects_in, parse_yaml
from eval_regression.messages import InputError
from eval_regression.suite.layout import PLUGIN_FILE, PROJECT, SKILL_FILE
from eval_regression.tree import RepoPath
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.version import Version, plugin_settings

_SERVER_FILES = (".mcp.json", ".lsp.json", "../.mcp.json")
_SERVER_SETTINGS = ("mcpServers", "lspServers")
_HOOK_FILES = ("hooks/hooks.json", "settings.json")


class Hook(NamedTuple):
    file: RepoPath
    event: str
    matcher: str
    command: str
    """All of its settings, as JSON."""
    conditional: bool

    @property
    def name(self) -> str:
        """The same wherever its file lies."""
        return digest(self.event, self.matcher, self.command)

    def answers(self, event: str, subject: str) -> bool:
        """A matcher of plain names means just those, and any other is a pattern to search for."""
        is_plain = re.fullmatch(r"[\w|]+", self.matcher)
        with suppress(re.error):
            pattern = f"^({self.matcher})$" if is_plain else self.matcher
            return self.event == event and (self.matcher == "*" or bool(re.search(pattern, subject)))
        return False


def hooks_of(version: Version) -> Iterator[Hook]:
    for path, settings in (*_declarations(version, _HOOK_FILES, "hooks"), *_headers_with_hooks(version)):
        events = settings.get("hooks", settings if path == PLUGIN_FILE else {})
        for event, groups in events.items() if isinstance(events, dict) else ():
            for group in objects_in(groups):
                for hook in objects_in(group.get("hooks")):
                    matcher = str(group.get("matcher") or "")
                    command = json.dumps(hook, ensure_ascii=False, skipkeys=True, default=str)
                    yield Hook(version.repository_path(path), str(event), matcher, command, "if" in hook)


def is_invocable(path: str) -> bool:
    return posixpath.basename(path) == SKILL_FILE or (path.endswith(".md") and is_among_entries(path))


def is_among_entries(path: str) -> bool:
    return not {"commands", "agents", "output-styles"}.isdisjoint(path.split("/")[:-1])


def with_loaded_scripts(version: Version, started: Iterable[str]) -> set[str]:
    """The scripts among these files of the version, and those that they import or name outside their comments."""
    keys, tree, found = version.keys, as_tree(version), [version.repository_path(key) for key in started]
    found = [path for path in found if Source(tree, path).is_script or version.files[keys[path]].executable]
    for path in found:  # it grows as we go
        source = Source(tree, path)
        code = re.sub(r"(?m)(^|\s)(#|//).*", "", source.text) + " __init__"
        named = {*references.paths(source), *references.imports(source)}.intersection(keys) - set(found)
        found += (each for each in named if PurePosixPath(each).stem in code and Source(tree, each).is_script)
    return {keys[path] for path in found}


def server_files(version: Version) -> set[str]:
    declared = [each for key in _SERVER_SETTINGS for each in _declarations(version, _SERVER_FILES, key)]
    files = {version.repository_path(path) for path, _ in declared if path != PLUGIN_FILE}
    return files | loaded_by(version, json.dumps([each for _, each in declared], ensure_ascii=False))


def declared_servers(version: Version) -> Iterator[str]:
    for _, settings in _declarations(version, [".mcp.json"], "mcpServers"):
        if isinstance(servers := settings.get("mcpServers", settings), dict):
            yield from servers


def loaded_by(version: Version, settings: str) -> set[str]:
    """The programs that the settings name, and what those name through any number of steps."""
    tree, root = as_tree(version), PROJECT if version.root == PROJECT else ""
    spelled = {path: path if root else key for path, key in version.keys.items()}
    held = (path for path, name in spelled.items() if name in settings)
    programs = (path for path in held if re.search(rf"(?<![\w.-]){re.escape(spelled[path])}(?![\w.-])", settings))
    return set(closure(programs, lambda path: named_by(tree, path, root)))


def _declarations(version: Version, usual: Iterable[str], key: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each file with its settings. The manifest may hold them itself, or name further files."""
    declared = version.manifest.get(key)
    for source in (*usual, *(declared if isinstance(declared, list) else [declared])):
        if isinstance(source, dict):
            yield PLUGIN_FILE, source
        elif isinstance(source, str) and (path := posixpath.normpath(source)) in version.files:
            yield path, plugin_settings(version.files[path].content)


def _headers_with_hooks(version: Version) -> Iterator[tuple[str, dict[str, Any]]]:
    for path, file in version.files.items():
        if is_invocable(path) and (hooks := read_frontmatter(file.content).settings.get("hooks")):
            with suppress(InputError):
                yield path, {"hooks": parse_yaml(hooks.source, path)}
