"""The table of runners. A new one is a class with the methods of `Runner`, and a line here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from eval_regression.runners.base import Runner, RunnerOptions
from eval_regression.runners.claude.cli import ClaudeCli
from eval_regression.runners.claude.runner import ClaudeRunner
from eval_regression.runners.claude.sandbox import case_shell
from eval_regression.runners.command import CommandRunner, UserCommand
from eval_regression.runners.plugin_eval.runner import PluginEvalRunner
from eval_regression.runners.subagent import SubagentRunner
from eval_regression.runners.turns import Nobody, Person

CLAUDE, COMMAND, SUBAGENTS = "claude", "command", "subagents"


@dataclass(frozen=True)
class Site:
    """What a runner is built from."""

    options: RunnerOptions
    project: Path
    """The repository."""
    jobs: Path
    """Where a runner inside a session leaves the files of its one trial."""
    hidden: tuple[Path, ...] = ()
    """The places that hold the evals or another version, which the sandbox hides."""
    make_person: Callable[["Site"], Person] = lambda _: Nobody()

    @cached_property
    def cli(self) -> ClaudeCli:
        return ClaudeCli(self.options.claude)


def _command_runner(site: Site) -> Runner:
    command = UserCommand(site.options.command or "", site.project)
    shell = case_shell(site.options, lambda: site.cli, site.hidden)
    return CommandRunner(command, site.options, shell, site.make_person(site))


@dataclass(frozen=True)
class RunnerKind:
    build: Callable[[Site], Runner]
    for_case_folders: Callable[[Site], Runner] | None = None
    """Takes the place of `build` for those cases."""
    needs_login: bool = False
    reports_cost: bool = False
    in_session: bool = False
    """It hands its trials to the Claude Code session that runs our skill, so it works only in steps."""


RUNNERS = {
    CLAUDE: RunnerKind(
        lambda site: ClaudeRunner(site.cli, site.options, site.hidden, site.make_person(site)),
        for_case_folders=lambda site: PluginEvalRunner(site.cli, site.options),
        needs_login=True,
        reports_cost=True,
    ),
    COMMAND: RunnerKind(_command_runner),
    SUBAGENTS: RunnerKind(lambda site: SubagentRunner(site.jobs, site.options.model), in_session=True),
}
