"""Claude Code as the agent, headless and isolated."""

from pathlib import Path

from eval_regression.runners.base import DEFAULT_TIMEOUT, Fault, RunnerOptions
from eval_regression.runners.claude_cli import DEFAULT_MODEL, ClaudeCli
from eval_regression.runners.faults import ending_of
from eval_regression.runners.folder import STOP_AT_THE_DECISION, skill_to_use, trial_folders, with_files
from eval_regression.runners.loading import Loader, plugin_arguments, prompt_for, why_unused
from eval_regression.runners.permissions import permission_arguments, permission_settings
from eval_regression.suite.model import Case, Depth
from eval_regression.trial import Ending, Trial
from eval_regression.versions.version import Version

_MAX_TURNS = 100


class ClaudeRunner:
    def __init__(self, cli: ClaudeCli, options: RunnerOptions) -> None:
        self._cli = cli
        self._options = options
        self._loader = Loader(cli)

    def obstacle(self, case: Case) -> str | None:
        return None

    def identity(self, version: Version, case: Case) -> tuple[str, ...]:
        return ("claude", self._cli.version, self._model(version), *sorted(self._options.allow_tools))

    def run(self, version: Version, case: Case, budget_usd: float | None) -> Trial:
        skill = skill_to_use(version, case)
        prompt = prompt_for(version, self._loader.load(version), skill, case)
        timeout = self._options.timeout or DEFAULT_TIMEOUT
        with trial_folders(version, case) as (work, staged):
            arguments = self._arguments(version, case, staged)
            settings = permission_settings(self._options)
            stream, finished = self._cli.prompt(prompt, arguments, work, timeout, staged, settings)
            transcript = with_files(stream.transcript(), work, case)
        ending, problem = ending_of(stream, finished, timeout)
        usage = stream.usage(finished.seconds)
        if ending is Ending.FINISHED and (reason := why_unused(stream, prompt, skill is not None)):
            raise Fault(f"the skill did not load: {reason}", usage)
        return Trial(ending, transcript, usage, stream.model, problem, stream.denied())

    def _arguments(self, version: Version, case: Case, staged: Path) -> list[str]:
        return [
            *plugin_arguments(version, staged),
            *permission_arguments(self._options, staged),
            *("--model", self._model(version), "--max-turns", str(_MAX_TURNS), "--replay-user-messages"),
            *(["--append-system-prompt", brief] if (brief := _brief(case)) else []),
        ]

    def _model(self, version: Version) -> str:
        return self._cli.resolve_model(version.model or self._options.model or DEFAULT_MODEL)


def _brief(case: Case) -> str:
    inputs = ", ".join(fixture.path for fixture in case.fixtures[:50])
    parts = [f"The user's input files are in the working directory: {inputs}"] if inputs else []
    if case.depth is Depth.DECIDE and not case.tests_triggering:
        parts.append(STOP_AT_THE_DECISION)
    return "\n\n".join(parts)
