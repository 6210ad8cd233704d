"""The programs that a version's settings start: its hooks, and its MCP and language servers."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from eval_regression.suite.layout import PLUGIN_FILE, PROJECT
from eval_regression.versions.changes import as_tree
from eval_regression.versions.manifests import plugin_settings
from eval_regression.versions.reach import named_by
from eval_regression.versions.version import Version

SERVER_FILES = (".mcp.json", ".lsp.json", "../.mcp.json")
SERVER_SETTINGS = ("mcpServers", "lspServers")
_HOOK_FILES = ("hooks/hooks.json", "settings.json")


class Hook(NamedTuple):
    file: str
    """The one that declares it, in the repository."""
    event: str
    matcher: str
    commands: str
    """As JSON."""


def hooks_of(version: Version) -> Iterator[Hook]:
    for path, settings in _declarations(version, _HOOK_FILES, "hooks"):
        events = settings.get("hooks", settings if path == PLUGIN_FILE else {})
        for event, groups in events.items() if isinstance(events, dict) else ():
            for group in groups if isinstance(groups, list) else ():
                if isinstance(group, dict):
                    commands = json.dumps(group.get("hooks"), ensure_ascii=False)
                    yield Hook(version.repository_path(path), event, str(group.get("matcher") or ""), commands)


def hook_programs(version: Version, hooks: Iterable[Hook]) -> set[str]:
    """All that these hooks may load, by path in the repository."""
    return loaded_by(version, _named_in(version, " ".join(hook.commands for hook in hooks)))


def server_files(version: Version) -> set[str]:
    """The files that declare a server, and all that those may load."""
    declared = [each for key in SERVER_SETTINGS for each in _declarations(version, SERVER_FILES, key)]
    files = {version.repository_path(path) for path, _ in declared if path != PLUGIN_FILE}
    return files | loaded_by(
        version, _named_in(version, json.dumps([each for _, each in declared], ensure_ascii=False))
    )


def declared_servers(version: Version) -> Iterator[str]:
    """The names of a plugin's MCP servers."""
    for _, settings in _declarations(version, [".mcp.json"], "mcpServers"):
        if isinstance(servers := settings.get("mcpServers", settings), dict):
            yield from servers


def loaded_by(version: Version, programs: Iterable[str]) -> set[str]:
    """The programs, and what they name through any number of steps."""
    tree, found = as_tree(version), list(programs)
    for path in found:  # it grows as we go
        found += named_by(tree, path, PROJECT if version.root == PROJECT else "").keys() - set(found)
    return set(found)


def _declarations(version: Version, usual: Iterable[str], key: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each file with its settings. The manifest may hold them itself, or name further files."""
    declared = plugin_settings(version.files[PLUGIN_FILE].content).get(key) if PLUGIN_FILE in version.files else None
    for source in (*usual, *(declared if isinstance(declared, list) else [declared])):
        if isinstance(source, dict):
            yield PLUGIN_FILE, source
        elif isinstance(source, str) and (path := posixpath.normpath(source)) in version.files:
            yield path, plugin_settings(version.files[path].content)


def _named_in(version: Version, text: str) -> Iterator[str]:
    for path in version.files:
        spelled = version.repository_path(path) if version.root == PROJECT else path
        if spelled in text and re.search(rf"(?<![\w.-]){re.escape(spelled)}(?![\w.-])", text):
            yield version.repository_path(path)
