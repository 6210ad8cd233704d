"""Claude Code as the agent, headless and isolated."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from eval_regression.runners.base import FatalFault, Fault, RunnerOptions
from eval_regression.runners.claude_cli import DEFAULT_MODEL, ClaudeCli, Extras
from eval_regression.runners.faults import ending_of
from eval_regression.runners.folder import STOP_AT_THE_DECISION, skill_to_use, trial_folders, with_files
from eval_regression.runners.loading import Loader, plugin_arguments, prompt_for, why_unused
from eval_regression.runners.permissions import grantable, permission_arguments, permission_settings
from eval_regression.runners.sandbox import REMEDY, sandboxed, start_failure
from eval_regression.runners.staging import enabled, unforked, without_own_grants
from eval_regression.runners.timeouts import Timeouts
from eval_regression.runners.triggers import deciding_skill, stopping_hook
from eval_regression.suite.checks import as_listed
from eval_regression.suite.model import Case, Depth
from eval_regression.trial import Ending, Trial
from eval_regression.versions.version import Version

_MAX_TURNS = 100


class ClaudeRunner:
    def __init__(self, cli: ClaudeCli, options: RunnerOptions, hidden: Sequence[Path] = ()) -> None:
        """In the sandbox, Bash cannot read the `hidden` paths."""
        self._cli = cli
        self._options = options
        self._hidden = hidden
        self._loader = Loader(cli)
        self._timeouts = Timeouts(options.timeout)

    def obstacle(self, case: Case) -> str | None:
        return None

    def identity(self, version: Version, case: Case) -> tuple[str, ...]:
        sandbox = ["sandbox"] if self._options.sandbox else []
        return ("claude", self._cli.version, self._model(version), *sorted(self._options.allow_tools), *sandbox)

    def recall(self, version: Version, case: Case, trial: Trial) -> bool:
        self._timeouts.learn(version, case, trial)
        cut_short = trial.stopped_at not in ("", deciding_skill(case)) or self._timeouts.was_too_short(trial)
        return not cut_short and not (trial.grantable is None and self._rights_differ(version, trial))

    def run(self, version: Version, case: Case, budget_usd: float | None) -> Trial:
        skill, stop_at, timeout = skill_to_use(version, case), deciding_skill(case), self._timeouts.of(case)
        prompt = prompt_for(version, self._loader.load(version), skill, case)
        loaded = without_own_grants(enabled(unforked(version) if stop_at else version))
        with (
            trial_folders(loaded, case) as (work, staged),
            sandboxed(work.parent, self._hidden) if self._options.sandbox else nullcontext(Extras()) as confinement,
        ):
            extras = confinement | Extras(permission_settings(self._options)) | _stopping(stop_at)
            arguments = self._arguments(version, case, staged)
            stream, finished = self._cli.prompt(prompt, arguments, work, timeout, staged, extras)
            transcript = with_files(stream.transcript(), work, case)
        ending, problem = ending_of(stream, finished, timeout)
        usage, denied = stream.usage(finished.seconds), stream.denied()
        if self._options.sandbox and (failure := start_failure(stream)):
            raise FatalFault(f"the sandbox did not start ({failure}); {REMEDY}", usage)
        if ending is Ending.FINISHED and (reason := why_unused(stream, prompt, skill is not None)):
            raise Fault(f"the skill did not load: {reason}", usage)
        trial = Trial(
            ending,
            transcript,
            usage,
            stream.model,
            problem,
            denied,
            grantable=grantable(denied, self._options),
            stopped_at=stop_at if stream.result.get("terminal_reason") == "hook_stopped" else "",
        )
        self._timeouts.learn(version, case, trial)
        return trial

    def _rights_differ(self, version: Version, trial: Trial) -> bool:
        """The first release denied even `ls`, and let a skill widen a rule such as `Bash(git *)`."""
        if "Bash" in self._options.allow_tools:
            return False
        widened = any("(" in rule for rule in self._options.allow_tools) and without_own_grants(version) != version
        return widened or "Bash" in trial.denied

    def _arguments(self, version: Version, case: Case, staged: Path) -> list[str]:
        return [
            *plugin_arguments(version, staged),
            *permission_arguments(self._options, version.readable(staged)),
            *("--model", self._model(version), "--max-turns", str(_MAX_TURNS), "--replay-user-messages"),
            *(["--append-system-prompt", brief] if (brief := _brief(case)) else []),
        ]

    def _model(self, version: Version) -> str:
        return self._cli.resolve_model(version.model or self._options.model or DEFAULT_MODEL)


def _stopping(skill: str) -> Extras:
    name = skill.rpartition(":")[2]
    return Extras(stopping_hook({name, as_listed(name)})) if skill else Extras()


def _brief(case: Case) -> str:
    inputs = ", ".join(fixture.path for fixture in case.fixtures[:50])
    parts = [f"The user's input files are in the working directory: {inputs}"] if inputs else []
    if case.depth is Depth.DECIDE and not case.tests_triggering:
        parts.append(STOP_AT_THE_DECISION)
    return "\n\n".join(parts)
