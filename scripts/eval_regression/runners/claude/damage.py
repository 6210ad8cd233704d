"""The line of a version that kept a session of Claude Code from doing its work."""

import re
from collections.abc import Iterator

from eval_regression.edit.breaks import INLINE_COMMAND, QUOTING_REMEDY, Break
from eval_regression.edit.programs import hooks_of, is_invocable
from eval_regression.files import decoded
from eval_regression.runners.base import Fault
from eval_regression.runners.claude.stream import Stream
from eval_regression.runners.folder import entry_name
from eval_regression.suite.layout import AGENT
from eval_regression.text import one_line
from eval_regression.trial import Usage
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.version import Version

_COMMAND_FAILED = re.compile(r'Shell command (permission check )?failed for pattern "(.*?`)": (.*)', re.DOTALL)
_NO_SUCH_MODEL = re.compile(r"issue with the selected model \(([^\[)]+)")
_STOPPED_BY_A_HOOK = re.compile(r"operation (blocked|stopped) by hook", re.IGNORECASE)
AT_A_PROMPT = ("UserPromptSubmit", "UserPromptExpansion")


class Damaged(Fault):
    def __init__(self, broken: Break, stream: Stream, usage: Usage) -> None:
        super().__init__(f"{broken.file}:{broken.line}: {broken.problem}", usage)
        self.stream = stream


def damage(version: Version, stream: Stream, *, certain: bool = False) -> Break | None:
    """With `certain`, only what fails in any folder. The user's own login, flags and fixtures are never damage."""
    found = (
        *_agent(version, stream),
        *_model(version, stream),
        *_command(version, stream, certain),
        *_hook(version, stream),
    )
    return next(iter(found), None)


def _agent(version: Version, stream: Stream) -> Iterator[Break]:
    name = entry_name(version, AGENT)
    if name and stream.init and not any(name in (each, each.rpartition(":")[2]) for each in stream.init["agents"]):
        problem = "Claude Code dropped this agent, and would answer as itself; check its frontmatter"
        yield Break(version.repository_path(version.target), 1, problem)


def _model(version: Version, stream: Stream) -> Iterator[Break]:
    errors = [
        stream.error,
        *(call.result for call in stream.calls() if call.failed and call.name in ("Agent", "Skill")),
    ]
    for name in _NO_SUCH_MODEL.findall("\n".join(errors)):
        for path, content in _loadable(version):
            if (model := read_frontmatter(content).settings.get("model")) and model.value.partition("[")[0] == name:
                yield Break(path, model.line, f"the API has no model {name} for you; correct it")


def _command(version: Version, stream: Stream, certain: bool) -> Iterator[Break]:
    failure = None if stream.reached_model else _COMMAND_FAILED.search(stream.result.get("result", ""))
    if failure is None or (certain and not failure[1]):
        return
    filled_in = re.compile(r"\$\{[^}]*\}|\$\w+")
    for path, content in _loadable(version):
        text = decoded(content)
        for found in INLINE_COMMAND.finditer(text):
            if not re.fullmatch(".*".join(map(re.escape, filled_in.split(found[0]))), failure[2], re.DOTALL):
                continue
            line, command = text.count("\n", 0, found.start()) + 1, one_line(found[0], 60)
            if not failure[1]:
                reason = one_line(failure[3].removeprefix("[stderr]"), 160)
                yield Break(path, line, f"this does not load, because {command} fails ({reason}); correct it")
            elif not _is_granted(content, found[1] or found[2] or ""):
                remedy = f"to run it, add it to allowed-tools; {QUOTING_REMEDY}"
                yield Break(path, line, f"this does not load, because Claude Code may not run {command}; {remedy}")


def _is_granted(content: bytes, command: str) -> bool:
    """Whether the file may allow the command itself. Trials do not honour that, which is not its fault."""
    rules = re.findall(r"\bBash(?:\(([^\s:*)]*))?", read_frontmatter(content).value("allowed-tools"))
    return any(rule in command for rule in rules)


def _hook(version: Version, stream: Stream) -> Iterator[Break]:
    answer = stream.result.get("result", "")
    if stream.reached_model or not _STOPPED_BY_A_HOOK.search(answer):
        return
    keys = {version.repository_path(key): key for key in version.files}
    for hook in (each for each in hooks_of(version) if each.event in AT_A_PROMPT):
        text = decoded(version.files[keys[hook.file]].content)
        said = one_line(answer.partition("Original prompt:")[0], 200)
        problem = f"a hook keeps the prompt from the model ({said}); have it exit 0 for prompts that may pass"
        yield Break(hook.file, text.count("\n", 0, text.find(hook.event)) + 1, problem)


def _loadable(version: Version) -> list[tuple[str, bytes]]:
    """The target's own come first."""
    keys = sorted(filter(is_invocable, version.files), key=lambda key: not key.startswith(version.target))
    return [(version.repository_path(key), version.files[key].content) for key in keys if key.endswith(".md")]
