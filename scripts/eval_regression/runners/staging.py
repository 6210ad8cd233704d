"""The changes that a trial's copy of a version needs before Claude Code loads it. The user's files stay as they are."""

import json
import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from eval_regression.runners.base import RunnerOptions
from eval_regression.suite.layout import PLUGIN_FILE, SKILL_FILE
from eval_regression.tree import File
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.manifests import plugin_settings
from eval_regression.versions.version import Version

_KEEP_IT_FROM_LOADING = ("dependencies", "defaultEnabled")
_HEADER = re.compile(rb"\A(?:\xef\xbb\xbf)?\s*---.*?(?:^---|\Z)", re.DOTALL | re.MULTILINE)
"""At least all that Claude Code takes for frontmatter."""


def enabled(version: Version) -> Version:
    """Claude Code drops a plugin that is off by default, or whose dependencies are not loaded with it."""
    return _with_manifest(
        version, lambda manifest: {key: value for key, value in manifest.items() if key not in _KEEP_IT_FROM_LOADING}
    )


def without_own_grants(version: Version) -> Version:
    """A skill's `allowed-tools` would let it run anything, anywhere. No setting stops that and still allows `ls`."""
    return _without_key(_with_manifest(version, _without_command_grants), b"allowed-tools")


def unforked(version: Version) -> Version:
    """The Skill call of a `context: fork` skill returns only once the whole task is done and paid for."""
    return _without_key(version, b"context")


def applied_settings(options: RunnerOptions) -> tuple[str, ...]:
    """Those of a project's settings.json that trials get. Most of the others can grant a right or run a program."""
    return ("outputStyle", "language", *(["hooks"] if options.scaffold else []))


def unapplied_keys(options: RunnerOptions) -> tuple[str, ...]:
    """Likewise, in the frontmatter of a project's skills, agents and commands."""
    return ("allowed-tools", "permissionMode", "mcpServers", "memory", *([] if options.scaffold else ["hooks"]))


def harmless(files: Mapping[str, File], options: RunnerOptions) -> dict[str, File]:
    """A project's files, by their path in the repository, without whatever would widen a trial's rights."""
    safe = {}
    for path, file in files.items():
        if re.search(r"(^|/)\.claude/settings(\.local)?\.json$", path, re.IGNORECASE):
            settings = plugin_settings(file.content)
            kept = {key: value for key, value in settings.items() if key in applied_settings(options)}
            file = File(json.dumps(kept, indent=2).encode())
        elif re.search(r"(^|/)\.claude/.*\.md$", path, re.IGNORECASE):
            file = _renaming(file, "|".join(unapplied_keys(options)).encode())
        safe[path] = file
    return safe


def _without_key(version: Version, key: bytes) -> Version:
    manifest = version.files.get(PLUGIN_FILE)
    commands_anywhere = manifest is not None and "commands" in plugin_settings(manifest.content)

    def changed(path: str, file: File) -> File:
        is_command = path.lower().endswith(".md") and (commands_anywhere or "commands" in path.split("/"))
        return _renaming(file, key) if is_command or posixpath.basename(path).lower() == SKILL_FILE.lower() else file

    return replace(version, files={path: changed(path, file) for path, file in version.files.items()})


def _renaming(file: File, keys: bytes) -> File:
    """A key is renamed and not removed, which leaves a value of any shape in valid YAML."""
    spelled = re.compile(rb"""((?:^[ \t]*|[{,?]\s*)["']?)((?:%s)["']?\s*:)""" % keys, re.MULTILINE)

    def renamed(found: re.Match[bytes]) -> bytes:
        after = found.string[: found.end(1)] + b"x-" + found.string[found.end(1) :]
        return found[0] if _is_in_a_text(found.string, after) else found[1] + b"x-" + found[2]

    return replace(file, content=_HEADER.sub(lambda header: spelled.sub(renamed, header[0]), file.content))


def _is_in_a_text(header: bytes, changed: bytes) -> bool:
    """Whether the change falls inside a value such as "Profiles CPU, memory: heap", and so touches no key."""
    before, after = (read_frontmatter(each).settings for each in (header, changed))
    return before.keys() == after.keys() and any(each.is_scalar and each != after[key] for key, each in before.items())


def _without_command_grants(manifest: dict[str, Any]) -> dict[str, Any]:
    """A manifest may define commands in place, each with its own `allowedTools`."""
    if not isinstance(commands := manifest.get("commands"), dict):
        return manifest
    bare = {name: {**each, "allowedTools": []} if isinstance(each, dict) else each for name, each in commands.items()}
    return {**manifest, "commands": bare}


def _with_manifest(version: Version, change: Callable[[dict[str, Any]], dict[str, Any]]) -> Version:
    manifest = plugin_settings(version.files[PLUGIN_FILE].content) if PLUGIN_FILE in version.files else {}
    if (changed := change(manifest)) == manifest:
        return version
    return replace(version, files={**version.files, PLUGIN_FILE: File(json.dumps(changed).encode())})
