"""Claude Code as the agent, headless and isolated."""

import re
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from eval_regression.runners.base import DEFAULT_TIMEOUT, DoesNotLoad, Fault, RunnerOptions, timeout_problem
from eval_regression.runners.claude_cli import DEFAULT_MODEL, ClaudeCli, fault_for
from eval_regression.runners.folder import STOP_AT_THE_DECISION, skill_to_use, trial_folders, with_files
from eval_regression.runners.process import Finished
from eval_regression.runners.stream import Stream
from eval_regression.suite.model import Case, Depth
from eval_regression.text import one_line
from eval_regression.trial import Ending, Trial
from eval_regression.versions.manifests import folder_to_load, skill_name, skill_setting, skill_text
from eval_regression.versions.version import Version

_MAX_TURNS = 100
_TOOLS = ("Read", "Glob", "Grep", "Skill", "Write", "Edit", "Agent")
_ONLY_ON_REQUEST = ("Bash", "WebFetch", "WebSearch")
_GAVE_UP = re.compile(r"max_turns|max_output_tokens")


@dataclass(frozen=True)
class _Plugin:
    """What Claude Code makes of a version."""

    name: str = ""
    commands: tuple[str, ...] = ()


class ClaudeRunner:
    def __init__(self, cli: ClaudeCli, options: RunnerOptions) -> None:
        self._cli = cli
        self._options = options
        self._plugins: dict[str, _Plugin] = {}
        self._probing = threading.Lock()

    def obstacle(self, case: Case) -> str | None:
        return None

    def identity(self, version: Version, case: Case) -> tuple[str, ...]:
        return ("claude", self._cli.version, self._model(version), *sorted(self._options.allow_tools))

    def run(self, version: Version, case: Case, budget_usd: float | None) -> Trial:
        plugin = self._load(version)
        skill = skill_to_use(version, case)
        prompt = _prompt(version, plugin, skill, case)
        timeout = self._options.timeout or DEFAULT_TIMEOUT
        granted = {rule.partition("(")[0] for rule in self._options.allow_tools}
        # An `ask` rule beats the skill's own `allowed-tools`, and nobody is there to ask. The tool is still
        # offered, so an agent that needs it leaves a denial in the trace instead of a plain failure.
        settings = {"permissions": {"ask": [tool for tool in _ONLY_ON_REQUEST if tool not in granted]}}
        with trial_folders(version, case) as (work, staged):
            arguments = [
                *_plugin_arguments(version, staged),
                *("--restricted", "--add-dir", str(staged), "--permission-mode", "dontAsk", "--replay-user-messages"),
                *("--tools", ",".join(sorted({*_TOOLS, *_ONLY_ON_REQUEST, *granted}))),
                *("--allowedTools", "Skill", "Edit(./**)", *self._options.allow_tools),
                *("--model", self._model(version), "--max-turns", str(_MAX_TURNS)),
                *(["--append-system-prompt", brief] if (brief := _brief(case)) else []),
            ]
            stream, finished = self._cli.prompt(prompt, arguments, work, timeout, staged, settings)
            transcript = with_files(stream.transcript(), work, case)
        ending, problem = _ending(stream, finished, timeout)
        usage = stream.usage(finished.seconds)
        if ending is Ending.FINISHED and (reason := _why_unused(stream, prompt, skill is not None)):
            raise Fault(f"the skill did not load: {reason}", usage)
        return Trial(ending, transcript, usage, stream.model, problem, stream.denied())

    def _model(self, version: Version) -> str:
        return self._cli.resolve_model(version.model or self._options.model or DEFAULT_MODEL)

    def _load(self, version: Version) -> _Plugin:
        """A broken plugin does not fail a run, so look before paying for one."""
        with self._probing:
            if version.files and version.digest not in self._plugins:
                with tempfile.TemporaryDirectory() as folder:
                    init = self._cli.probe(_plugin_arguments(version, version.stage(Path(folder))))
                names = [plugin["name"] for plugin in init["plugins"] if plugin.get("source", "").endswith("@inline")]
                errors = [error["message"] for error in init.get("plugin_errors", [])]
                if errors or not names:
                    reason = one_line(errors[0], 300) if errors else "Claude Code found no plugin"
                    raise DoesNotLoad(f"{version.root or '.'} does not load ({reason}); see `claude plugin validate`")
                self._plugins[version.digest] = _Plugin(names[0], tuple(init["slash_commands"]))
            return self._plugins.get(version.digest, _Plugin())


def _plugin_arguments(version: Version, staged: Path) -> list[str]:
    return ["--plugin-dir", str(staged / folder_to_load(version))] if version.files else []


def _prompt(version: Version, plugin: _Plugin, skill: str | None, case: Case) -> str:
    prompt, typed = case.prompt, case.slash_command
    if typed and (command := f"{plugin.name}:{typed.rpartition(':')[2]}") in plugin.commands:
        return prompt.replace(typed, command, 1)
    if skill is None:
        return prompt
    command = f"{plugin.name}:{skill_name(version, skill)}"
    if skill_setting(skill_text(version, skill) or b"", "user-invocable") == "false":
        return f"First call the Skill tool for {command}, then follow that skill for this request:\n\n{prompt}"
    for known in (command, f"{plugin.name}:{skill.rpartition('/')[2]}"):
        if known in plugin.commands:
            return f"/{known} {prompt}"
    raise Fault(f"the skill did not load: Claude Code has no /{command}; check the frontmatter of its SKILL.md")


def _brief(case: Case) -> str:
    inputs = ", ".join(fixture.path for fixture in case.fixtures[:50])
    parts = [f"The user's input files are in the working directory: {inputs}"] if inputs else []
    if case.depth is Depth.DECIDE and not case.tests_triggering:
        parts.append(STOP_AT_THE_DECISION)
    return "\n\n".join(parts)


def _ending(stream: Stream, finished: Finished, timeout: float) -> tuple[Ending, str]:
    """How the agent's work ended; raises a Fault where the version is not to blame."""
    usage = stream.usage(finished.seconds)
    if finished.timed_out and stream.retrying:
        raise fault_for(f"timed out while the API kept failing ({stream.retrying})", usage)
    if finished.timed_out:
        return Ending.TIMEOUT, timeout_problem(timeout)
    if not stream.result:
        return Ending.CRASHED, f"claude exited with {finished.code}: {one_line(finished.stderr, 300) or 'no message'}"
    if _GAVE_UP.match(stream.error):
        return Ending.CRASHED, one_line(stream.error, 300)
    if stream.error:
        raise fault_for(stream.error, usage)
    if stream.result.get("subagent_stats", {}).get("failed"):
        raise fault_for("server_error: a subagent of the trial failed", usage)
    return Ending.FINISHED, ""


def _why_unused(stream: Stream, prompt: str, told_to_use: bool) -> str | None:
    """Each of these ends with exit 0 and a result that says `success`."""
    answer = one_line(stream.result.get("result", ""), 160)
    if not stream.reached_model:
        remedy = "; if it runs a shell command, pass --allow-tools Bash" if "Shell command" in answer else ""
        return f"no request was made ({answer}){remedy}"
    if prompt.startswith("/"):
        loaded = "<command-name>" in stream.user_text or "Base directory for this skill" in stream.user_text
    else:
        loaded = any(call.name == "Skill" and not call.failed for call in stream.calls())
    return "the agent answered without it; check its frontmatter" if told_to_use and not loaded else None
