"""The table of runners. A new one is a class with the methods of `Runner`, and a line here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from eval_regression.messages import InputError
from eval_regression.runners.base import Runner, RunnerOptions
from eval_regression.runners.claude.cli import ClaudeCli
from eval_regression.runners.claude.runner import ClaudeRunner
from eval_regression.runners.command import CommandRunner
from eval_regression.runners.headless import Person
from eval_regression.runners.others.agent import Agent
from eval_regression.runners.others.codex import Codex
from eval_regression.runners.others.gemini import Gemini
from eval_regression.runners.others.opencode import OpenCode
from eval_regression.runners.others.runner import AgentRunner
from eval_regression.runners.plugin_eval.runner import PluginEvalRunner
from eval_regression.runners.subagent import SubagentRunner

CLAUDE, COMMAND, SUBAGENTS = "claude", "command", "subagents"
AGENTS: dict[str, Callable[[], Agent]] = {each.name: each for each in (Codex, Gemini, OpenCode)}


@dataclass(frozen=True)
class Site:
    options: RunnerOptions
    project: Path
    jobs: Path
    """Where a runner inside a session leaves the files of its one trial."""
    hidden: tuple[Path, ...] = ()
    """The places that hold the evals or another version, which the sandbox hides."""
    make_person: Callable[["Site"], Person] = lambda _: Person()

    @property
    def setting(self) -> tuple[RunnerOptions, tuple[Path, ...], Person]:
        return self.options, self.hidden, self.make_person(self)

    @cached_property
    def cli(self) -> ClaudeCli:
        return ClaudeCli(self.options.claude)

    @cached_property
    def agent(self) -> Agent | None:
        """The one that the user chose in the place of Claude Code."""
        return AGENTS[self.options.runner]() if self.options.runner in AGENTS else None

    @cached_property
    def judging_agent(self) -> Agent | None:
        """Where Claude Code is missing or not logged in, that agent is also the judge and the drafter."""
        if self.agent and not self.options.claude:
            try:
                self.cli.require_login()
            except InputError:
                return self.agent
        return None

    def require_judge(self) -> None:
        if not self.judging_agent:
            self.cli.require_login()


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
        lambda site: ClaudeRunner(site.cli, *site.setting),
        for_case_folders=lambda site: PluginEvalRunner(site.cli, site.options),
        needs_login=True,
        reports_cost=True,
    ),
    # Where one of these agents reports no cost, it refuses a budget in dollars.
    **dict.fromkeys(AGENTS, RunnerKind(lambda site: AgentRunner(site.agent, *site.setting), reports_cost=True)),
    COMMAND: RunnerKind(lambda site: CommandRunner(site.project, *site.setting)),
    SUBAGENTS: RunnerKind(lambda site: SubagentRunner(site.jobs, site.options.model), in_session=True),
}
