"""What the agent of a trial may do."""

import glob
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from eval_regression.edit.programs import hooks_of
from eval_regression.edit.references import SCRIPTS
from eval_regression.files import decoded
from eval_regression.runners.base import RunnerOptions
from eval_regression.suite.layout import PROJECT, SKILL_FILE
from eval_regression.trial import GRANTABLE
from eval_regression.versions.manifests import skills_of
from eval_regression.versions.version import Version

_TOOLS = ("Read", "Glob", "Grep", "Skill", "Write", "Edit", "Agent", "Bash")
"""With no rule for it, Bash runs only commands that read, and only in the trial's folders."""
_WEB = ("WebFetch", "WebSearch")


def permission_arguments(options: RunnerOptions, staged: Path | None, harmless: Sequence[str] = ()) -> list[str]:
    """The `harmless` tools are those that we answer ourselves. Nothing is `staged` for a project's trial."""
    return [
        *(("--restricted", "--add-dir", str(staged)) if staged else ()),  # it would drop the project's configuration
        *("--permission-mode", "dontAsk"),
        *("--tools", ",".join(sorted({*_TOOLS, *_WEB, *harmless, *granted_tools(options)}))),
        *("--allowedTools", "Skill", "Edit(./**)", *harmless, *rules(options)),
    ]


def permission_settings(options: RunnerOptions, readable: Sequence[Path] = ()) -> dict[str, object]:
    # Some sites need no approval unless there is an `ask` rule, and nobody is there to ask. The tool is still
    # offered, so an agent that needs it leaves a denial in the trace instead of a plain failure.
    asked = [tool for tool in _WEB if tool not in granted_tools(options)]
    places = [f"/{glob.escape(path.as_posix())}/**" for path in readable]
    read_only = {"allow": [f"Read({each})" for each in places], "deny": [f"Edit({each})" for each in places]}
    return {"permissions": {"ask": asked, **(read_only if places else {})}}


def is_claude(options: RunnerOptions) -> bool:
    """Whether headless Claude Code is the agent. Its sandbox confines no other."""
    return not options.command and options.runner in (None, "claude")


def is_confined(version: Version, options: RunnerOptions) -> bool:
    """Whether all that a project's trial runs is inside the sandbox, which hooks are not."""
    return options.sandbox and is_claude(options) and not (options.scaffold and any(hooks_of(version)))


def rules(options: RunnerOptions) -> tuple[str, ...]:
    """All that the user allowed, in Claude Code's syntax."""
    return (*options.allow_tools, "Bash") if options.sandbox else options.allow_tools


def granted_tools(options: RunnerOptions) -> set[str]:
    """The tools that the user allowed, in whole or in part."""
    return {rule.partition("(")[0] for rule in rules(options)}


def grantable(denied: tuple[str, ...], options: RunnerOptions) -> tuple[str, ...]:
    """Those of the denied tools that a flag would allow. One that is wholly allowed has met a protected file."""
    return tuple(tool for tool in denied if tool in GRANTABLE and tool not in rules(options))


_RUNS = r"(?:\b(?:python3?|node|bash|sh|ruby|perl|pwsh|deno|bun|tsx|npx|uv|[Rr]un|[Ee]xecute)\b[^\n]{0,80}?|scripts/)"


def need_for_commands(version: Version) -> str:
    """Why the target's trials need to run commands; empty if they do not.

    `allowed-tools: Bash` alone is no sign, since many skills list it for commands that only read.
    """
    if version.root == PROJECT:
        return "A project's trials need Bash to build it and run its tests"
    return "" if version.form else next(_script_uses(version), "")


def _script_uses(version: Version) -> Iterator[str]:
    scripts = [
        posixpath.basename(path) for path, file in version.files.items() if file.executable or path.endswith(SCRIPTS)
    ]
    if not scripts:
        return
    mention = re.compile(rf"{_RUNS}(?<![\w.-])({'|'.join(map(re.escape, scripts))})(?![\w-])")
    for folder, text in skills_of(version).items():
        if version.target in ("", folder) and (found := mention.search(decoded(text))):
            yield f"{version.repository_path(posixpath.join(folder, SKILL_FILE))} needs Bash to run {found[1]}"
