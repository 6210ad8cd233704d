"""What the agent of a trial may do, and the changes to its copy of a version that hold it to that."""

import glob
import json
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from eval_regression.edit.programs import hooks_of
from eval_regression.edit.references import SCRIPTS
from eval_regression.files import decoded
from eval_regression.runners.base import RunnerOptions
from eval_regression.suite.layout import PLUGIN_FILE, PROJECT, SKILL_FILE
from eval_regression.tree import File
from eval_regression.trial import GRANTABLE
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.version import Version, plugin_settings

_TOOLS = ("Read", "Glob", "Grep", "Skill", "Write", "Edit", "Agent", "Bash")
"""With no rule for it, Bash runs only commands that read, and only in the trial's folders."""
_WEB = ("WebFetch", "WebSearch")
_RUNS = r"(?:\b(?:python3?|node|bash|sh|ruby|perl|pwsh|deno|bun|tsx|npx|uv|[Rr]un|[Ee]xecute)\b[^\n]{0,80}?|scripts/)"
_KEEP_IT_FROM_LOADING = ("dependencies", "defaultEnabled")
_HEADER = re.compile(rb"\A(?:\xef\xbb\xbf)?\s*---.*?(?:^---|\Z)", re.DOTALL | re.MULTILINE)
"""At least all that Claude Code takes for frontmatter."""


def permission_arguments(options: RunnerOptions, staged: Path | None, harmless: Sequence[str] = ()) -> list[str]:
    """The `harmless` tools are those that we answer ourselves. Nothing is `staged` for a project's trial."""
    return [
        *(("--restricted", "--add-dir", str(staged)) if staged else ()),  # it would drop the project's configuration
        *("--permission-mode", "dontAsk"),
        *("--tools", ",".join(sorted({*_TOOLS, *_WEB, *harmless, *options.granted_tools}))),
        *("--allowedTools", "Skill", "Edit(./**)", *harmless, *options.rules),
    ]


def permission_settings(options: RunnerOptions, readable: Sequence[Path] = ()) -> dict[str, object]:
    # Some sites need no approval unless there is an `ask` rule, and nobody is there to ask. The tool is still
    # offered, so an agent that needs it leaves a denial in the trace instead of a plain failure.
    asked = [tool for tool in _WEB if tool not in options.granted_tools]
    places = [f"/{glob.escape(path.as_posix())}/**" for path in readable]
    read_only = {"allow": [f"Read({each})" for each in places], "deny": [f"Edit({each})" for each in places]}
    return {"permissions": {"ask": asked, **(read_only if places else {})}}


def is_confined(version: Version, options: RunnerOptions) -> bool:
    """Whether all that a project's trial runs is inside the sandbox, which hooks are not."""
    return options.sandbox and options.is_claude and not (options.scaffold and any(hooks_of(version)))


def grantable(denied: tuple[str, ...], options: RunnerOptions) -> tuple[str, ...]:
    """Those of the denied tools that a flag would allow. One that is wholly allowed has met a protected file."""
    return tuple(tool for tool in denied if tool in GRANTABLE and tool not in options.rules)


def need_for_commands(version: Version) -> str:
    """Why trials need Bash; empty if they do not. `allowed-tools` is no sign: many skills list it only to read."""
    if version.root == PROJECT:
        return "A project's trials need Bash to build it and run its tests"
    scripts = (path for path, file in version.files.items() if file.executable or path.endswith(SCRIPTS))
    names = "|".join(re.escape(posixpath.basename(path)) for path in scripts)
    mention = re.compile(rf"{_RUNS}(?<![\w.-])({names})(?![\w-])")
    for folder, text in version.skills.items() if names and not version.form else ():
        if version.target in ("", folder) and (found := mention.search(decoded(text))):
            return f"{version.repository_path(posixpath.join(folder, SKILL_FILE))} needs Bash to run {found[1]}"
    return ""


def enabled(version: Version) -> Version:
    """Claude Code drops a plugin that is off by default, or whose dependencies are not loaded with it."""
    return _with_manifest(version, lambda own: {key: own[key] for key in own if key not in _KEEP_IT_FROM_LOADING})


def without_own_grants(version: Version) -> Version:
    """A skill's `allowed-tools` would let it run anything, anywhere. No setting stops that and still allows `ls`."""
    return _without_key(_with_manifest(version, _without_command_grants), b"allowed-tools")


def unforked(version: Version) -> Version:
    """The Skill call of a `context: fork` skill returns only once the whole task is done and paid for."""
    return _without_key(version, b"context")


def harmless(files: Mapping[str, File], options: RunnerOptions) -> dict[str, File]:
    """A project's files, by their path in the repository, without whatever would widen a trial's rights."""
    # Most other settings can grant a right or run a program.
    applied = ("outputStyle", "language", *(["hooks"] if options.scaffold else []))
    unapplied = b"allowed-tools|permissionMode|mcpServers|memory" + (b"" if options.scaffold else b"|hooks")
    safe = dict(files)
    for path, file in files.items():
        if re.search(r"(^|/)\.claude/settings(\.local)?\.json$", path, re.IGNORECASE):
            kept = {key: value for key, value in plugin_settings(file.content).items() if key in applied}
            safe[path] = File(json.dumps(kept, indent=2).encode())
        elif re.search(r"(^|/)\.claude/.*\.md$", path, re.IGNORECASE):
            safe[path] = _renaming(file, unapplied)
    return safe


def _without_key(version: Version, key: bytes) -> Version:
    commands_anywhere = "commands" in version.manifest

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
    manifest = version.manifest
    if (changed := change(manifest)) == manifest:
        return version
    return replace(version, files={**version.files, PLUGIN_FILE: File(json.dumps(changed).encode())})
