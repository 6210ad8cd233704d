"""Getting Claude Code to load a version and to use its skill. It can fail at either and still report success."""

import re
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from eval_regression.edit.breaks import INLINE_COMMAND, QUOTING_REMEDY
from eval_regression.edit.findings import Break
from eval_regression.edit.programs import hooks_of, is_invocable
from eval_regression.files import decoded
from eval_regression.messages import one_line
from eval_regression.runners.base import DoesNotLoad, Fault, RunnerOptions
from eval_regression.runners.claude.cli import ClaudeCli, Extras
from eval_regression.runners.claude.stream import SHELL_REFUSED, Stream
from eval_regression.runners.permissions import enabled, grantable
from eval_regression.suite.checks import as_listed
from eval_regression.suite.layout import AGENT
from eval_regression.suite.model import Case
from eval_regression.trial import Usage, how_to_allow
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.project import MEMORY_FILES
from eval_regression.versions.version import Version

_TRUE = ("true", "yes", "on", "1")  # Claude Code reads any other value of a switch as false
_COMMAND_FAILED = re.compile(r'Shell command (permission check )?failed for pattern "(.*?`)": (.*)', re.DOTALL)
_NO_SUCH_MODEL = re.compile(r"issue with the selected model \(([^\[)]+)")
_STOPPED_BY_A_HOOK = re.compile(r"operation (blocked|stopped) by hook", re.IGNORECASE)
AT_A_PROMPT = ("UserPromptSubmit", "UserPromptExpansion")


class Plugin(NamedTuple):
    name: str = ""
    commands: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()


def load_plugin(cli: ClaudeCli, version: Version) -> Plugin:
    """A broken plugin does not fail a run, so look before paying for one."""
    if version.checkout or not version.files:
        return Plugin()
    with tempfile.TemporaryDirectory() as folder:
        init = cli.probe(plugin_arguments(version, enabled(version).stage(Path(folder))))
    names = [plugin["name"] for plugin in init["plugins"] if plugin.get("source", "").endswith("@inline")]
    errors = [error["message"] for error in init.get("plugin_errors", [])]
    if errors or not names:
        reason = one_line(errors[0], 300) if errors else "Claude Code found no plugin"
        raise DoesNotLoad(f"{version.root or '.'} does not load ({reason}); see `claude plugin validate`")
    return Plugin(names[0], tuple(init["slash_commands"]), tuple(init.get("agents", ())))


def plugin_arguments(version: Version, staged: Path) -> list[str]:
    return ["--plugin-dir", str(staged / version.folder_to_load)] if version.files and not version.checkout else []


def agent_arguments(version: Version, plugin: Plugin) -> list[str]:
    name = version.entry_name(AGENT)
    if name is None:
        return []
    # A plugin's agent in a subfolder has that folder in its name.
    listed = (each for each in plugin.agents if each.startswith(f"{plugin.name}:") and each.endswith(f":{name}"))
    return [f"--agent={next(listed, name)}"]


def project_settings(copy: Path) -> Extras:
    """What makes Claude Code load the copy's configuration, and none from the folders above it."""
    names = (*MEMORY_FILES, "CLAUDE.local.md", ".claude/**")
    above = [(folder / name).as_posix() for folder in copy.parents for name in names]
    return Extras({"claudeMdExcludes": above}, sources="project")


def prompt_for(version: Version, plugin: Plugin, skill: str | None, case: Case) -> str:
    prompt, typed = case.prompt, case.slash_command
    if typed and f"{plugin.name}:{typed}" in plugin.commands and ":" in typed:
        return prompt.replace(typed, f"{plugin.name}:{typed}", 1)
    if typed and (command := _command(version, plugin, typed.rpartition(":")[2])):
        return prompt.replace(typed, command, 1)
    if skill is None:
        return prompt
    name = version.skill_name(skill)
    if (read_frontmatter(version.skill_text(skill) or b"").value("user-invocable") or "true").lower() not in _TRUE:
        command = f"{plugin.name}:{_spelling(version, name)}"
        return f"First call the Skill tool for {command}, then follow that skill for this request:\n\n{prompt}"
    if command := _command(version, plugin, name) or _command(version, plugin, skill.rpartition("/")[2]):
        return f"/{command} {prompt}"
    reason = f"Claude Code has no /{plugin.name}:{name}; check the frontmatter of its SKILL.md"
    raise Fault(f"the skill did not load: {reason}")


def _command(version: Version, plugin: Plugin, name: str) -> str | None:
    listed = f"{plugin.name}:{as_listed(name)}" in plugin.commands
    return f"{plugin.name}:{_spelling(version, name)}" if listed else None


def _spelling(version: Version, name: str) -> str:
    """发布 and 部署 are both listed as `--`, which could run either. Only the name as written tells them apart."""
    alike = {each for folder in version.skills if as_listed(each := version.skill_name(folder)) == as_listed(name)}
    return name if alike - {name} else as_listed(name)


def why_unused(stream: Stream, prompt: str, told_to_use: bool, options: RunnerOptions) -> str | None:
    """Each of these ends with exit 0 and a result that says `success`."""
    answer = one_line(stream.result.get("result", ""), 160)
    if not stream.reached_model:
        problem = f"no request was made ({answer})"
        if SHELL_REFUSED in answer and grantable(("Bash",), options):
            return f"{problem}; if it runs a shell command, {how_to_allow(['Bash'])}"
        return f"{problem}; correct that command" if "Shell command" in answer else problem
    if prompt.startswith("/"):
        loaded = "<command-name>" in stream.user_text or "Base directory for this skill" in stream.user_text
    else:
        loaded = any(call.name == "Skill" and not call.failed for call in stream.calls())
    refused_first = stream.refused and not prompt.startswith("/")
    missed = told_to_use and not loaded and not refused_first
    return "the agent answered without it; check its frontmatter" if missed else None


class Damaged(Fault):
    def __init__(self, broken: Break, stream: Stream, usage: Usage) -> None:
        super().__init__(f"{broken.file}:{broken.line}: {broken.problem}", usage)
        self.stream = stream


def damage(version: Version, stream: Stream, *, certain: bool = False) -> Break | None:
    """With `certain`, only what fails in any folder. The user's own login, flags and fixtures are never damage."""
    breaks = chain(_dropped_agent(version, stream), _unknown_model(version, stream))
    return next(chain(breaks, _failed_command(version, stream, certain), _blocking_hook(version, stream)), None)


def _dropped_agent(version: Version, stream: Stream) -> Iterator[Break]:
    name = version.entry_name(AGENT)
    if name and stream.init and not any(name in (each, each.rpartition(":")[2]) for each in stream.init["agents"]):
        problem = "Claude Code dropped this agent, and would answer as itself; check its frontmatter"
        yield Break(version.repository_path(version.target), 1, problem)


def _unknown_model(version: Version, stream: Stream) -> Iterator[Break]:
    failed = (call.result for call in stream.calls() if call.failed and call.name in ("Agent", "Skill"))
    for name in _NO_SUCH_MODEL.findall("\n".join([stream.error, *failed])):
        for path, content in _loadable(version):
            if (model := read_frontmatter(content).settings.get("model")) and model.value.partition("[")[0] == name:
                yield Break(path, model.line, f"the API has no model {name} for you; correct it")


def _failed_command(version: Version, stream: Stream, certain: bool) -> Iterator[Break]:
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


def _blocking_hook(version: Version, stream: Stream) -> Iterator[Break]:
    answer = stream.result.get("result", "")
    if stream.reached_model or not _STOPPED_BY_A_HOOK.search(answer):
        return
    for hook in (each for each in hooks_of(version) if each.event in AT_A_PROMPT):
        text = decoded(version.in_the_repository[hook.file].content)
        said = one_line(answer.partition("Original prompt:")[0], 200)
        problem = f"a hook keeps the prompt from the model ({said}); have it exit 0 for prompts that may pass"
        yield Break(hook.file, text.count("\n", 0, text.find(hook.event)) + 1, problem)


def _loadable(version: Version) -> list[tuple[str, bytes]]:
    keys = sorted(filter(is_invocable, version.files), key=lambda key: not key.startswith(version.target))
    return [(version.repository_path(key), version.files[key].content) for key in keys]
