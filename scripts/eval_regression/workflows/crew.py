"""Who carries out a trial, and who judges it."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from eval_regression.engine.trials import Crew
from eval_regression.errors import InputError
from eval_regression.grading.claude_judge import ClaudeJudge
from eval_regression.grading.command_judge import CommandJudge
from eval_regression.grading.grade import needs_judge
from eval_regression.grading.judge import Judge
from eval_regression.grading.subagent_judge import SubagentJudge
from eval_regression.runners.base import Runner, RunnerOptions
from eval_regression.runners.claude import ClaudeRunner
from eval_regression.runners.claude_cli import ClaudeCli
from eval_regression.runners.command import CommandRunner, UserCommand
from eval_regression.runners.plugin_eval.runner import PluginEvalRunner
from eval_regression.runners.subagent import SubagentRunner
from eval_regression.selection.setup import Setup
from eval_regression.suite.model import Case, Depth

SUBAGENTS = "subagents"


class HeadlessCrew:
    """Programs that we start ourselves."""

    def __init__(self, options: RunnerOptions, project: Path) -> None:
        self.name = "command" if options.command else "claude"
        self._options = options
        self._project = project

    def check(self, cases: Sequence[Case]) -> None:
        """Fail before anything is written or paid for if `claude` is needed and cannot work."""
        judged = not self._options.judge_command and any(map(needs_judge, cases))
        if judged or not self._options.command:
            self._cli.require_login()

    def runner(self, case: Case, trial: str = "") -> Runner:
        if self._options.command:
            return self._command_runner
        return self._plugin_eval if case.folder else self._claude

    def judge(self, trial: str = "") -> Judge:
        return self._judge

    @cached_property
    def _cli(self) -> ClaudeCli:
        return ClaudeCli(self._options.claude)

    @cached_property
    def _claude(self) -> Runner:
        return ClaudeRunner(self._cli, self._options)

    @cached_property
    def _plugin_eval(self) -> Runner:
        return PluginEvalRunner(self._cli, self._options)

    @cached_property
    def _command_runner(self) -> Runner:
        return CommandRunner(UserCommand(self._options.command or "", self._project), self._options)

    @cached_property
    def _judge(self) -> Judge:
        if self._options.judge_command:
            return CommandJudge(UserCommand(self._options.judge_command, self._project))
        return ClaudeJudge(self._cli, self._options.judge_model)


class SubagentCrew:
    """Subagents of the Claude Code session that runs our skill."""

    name = SUBAGENTS

    def __init__(self, options: RunnerOptions, project: Path, jobs: Path) -> None:
        self._options = options
        self._headless = HeadlessCrew(options, project)
        self._jobs = jobs

    def runner(self, case: Case, trial: str = "") -> Runner:
        return SubagentRunner(self._jobs / f"run-{trial}", self._options.model)

    def judge(self, trial: str = "") -> Judge:
        if self._options.judge_command:
            return self._headless.judge()
        return SubagentJudge(self._jobs / f"grade-{trial}", self._options.judge_model)


def choose_in_session(setup: Setup) -> tuple[str, str]:
    """The runner to use inside Claude Code, and a note if it is only a fallback."""
    options, project, cases = setup.choices.runner, Path(setup.top), setup.runnable
    subagent, hindrance = SubagentRunner(project, options.model), _hindrance_to_subagents(setup)
    if options.runner == SUBAGENTS and hindrance:
        raise InputError(f"{hindrance}, or drop --runner subagents")
    decisions = all(case.depth is Depth.DECIDE and not subagent.obstacle(case) for case in cases)
    if options.runner == SUBAGENTS or (decisions and not (options.runner or options.command or hindrance)):
        return SUBAGENTS, ""
    try:
        HeadlessCrew(options, project).check(cases)
    except InputError as error:
        if options.runner or options.command or hindrance or all(map(subagent.obstacle, cases)):
            raise
        return SUBAGENTS, f"Subagents stood in for headless runs, because {error}."
    return "claude", ""


def make_crew(setup: Setup, runner: str, jobs: Path) -> Crew:
    options, project = setup.choices.runner, Path(setup.top)
    return SubagentCrew(options, project, jobs) if runner == SUBAGENTS else HeadlessCrew(options, project)


def _hindrance_to_subagents(setup: Setup) -> str | None:
    options = setup.choices.runner
    for model in (options.model, setup.old.model, None if options.judge_command else options.judge_model):
        if model and not model.isalpha():
            return f"the Agent tool takes an alias such as sonnet, not {model}; give one"
    if not setup.workspace.endswith("-workspace") and ".eval-workspace" not in Path(setup.workspace).parts:
        return f"subagents may not write in {setup.workspace}; give --workspace a name that ends in -workspace"
    return None
