"""Who carries out a trial, and who judges it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from eval_regression.errors import InputError
from eval_regression.grading.grade import needs_judge
from eval_regression.grading.judge import Judge
from eval_regression.grading.judges import CommandJudge, ModelJudge, PlayedPerson, SubagentJudge
from eval_regression.runners.base import Runner
from eval_regression.runners.claude.cli import DEFAULT_JUDGE_MODEL
from eval_regression.runners.claude.sandbox import missing_tools, require_sandbox
from eval_regression.runners.command import UserCommand
from eval_regression.runners.kinds import AGENTS, CLAUDE, COMMAND, RUNNERS, SUBAGENTS, Site
from eval_regression.runners.others.runner import shortcomings
from eval_regression.runners.subagent import SubagentRunner
from eval_regression.selection.setup import Setup
from eval_regression.suite.model import Case, Depth
from eval_regression.versions.git import Repository


def tools_warning(setup: Setup) -> str:
    """What the person should know first about the agent's rights; usually nothing."""
    options = setup.choices.runner
    if options.runner in AGENTS:
        return " ".join(shortcomings(AGENTS[options.runner](), setup.new, setup.runnable, options))
    if options.command or options.runner not in (None, CLAUDE):
        return "The sandbox does not confine this runner's agent, only headless Claude Code." if options.sandbox else ""
    tasks = (case.depth is Depth.FULL and not case.tests_triggering for case in setup.runnable)
    return missing_tools(setup.new, options) if setup.choices.draft or any(tasks) else ""


def answer_keys(setup: Setup) -> tuple[Path, ...]:
    """Every place that holds the evals or another version. A worktree keeps its history in another folder."""
    with Repository(Path(setup.top), plain=Path(setup.top)) as repository:
        history = Path(setup.top, repository.git("rev-parse", "--git-common-dir").strip())
    checkout = history.parent if history.name == ".git" else history
    evals = [Path(setup.choices.evals).resolve()] if setup.choices.evals else []
    return (Path(setup.top), checkout, Path(setup.workspace), *evals)


class ChosenCrew:
    """One row of `RUNNERS`, and the judge that goes with it. Each is built when it is first needed."""

    def __init__(self, name: str, site: Site, in_dollars: bool = False) -> None:
        self.name = name
        self._in_dollars = in_dollars
        self._kind = RUNNERS[name]
        self._site = site
        self._built: Callable[[Callable[[Site], Runner]], Runner] = cache(lambda build: build(site))
        self._headless_judge = cache(lambda: headless_judge(site))

    def check(self, cases: Sequence[Case]) -> None:
        """Fail before anything is written or paid for if an agent is needed and cannot work."""
        if agent := self._site.agent:
            agent.check(self._site.options)
            if self._in_dollars and (problem := agent.budget_problem(self._site.options.model)):
                raise InputError(problem)
        judged = not self._site.options.judge_command and any(map(needs_judge, cases))
        if judged or self._kind.needs_login:
            self._site.require_judge()
        commands = any(case.check_commands for case in cases)
        if self._site.options.sandbox and (self._kind.needs_login or commands):
            require_sandbox(self._site.cli)

    def runner(self, case: Case, trial: str = "") -> Runner:
        build = (case.folder and self._kind.for_case_folders) or self._kind.build
        if self._kind.in_session:
            return build(replace(self._site, jobs=self._site.jobs / f"run-{trial}"))
        return self._built(build)

    def judge(self, trial: str = "") -> Judge:
        if self._kind.in_session and not self._site.options.judge_command:
            return SubagentJudge(self._site.jobs / f"grade-{trial}", self._site.options.judge_model)
        return self._headless_judge()

    def for_target(self, setup: Setup) -> "ChosenCrew":
        """The config file may switch the sandbox on for one target alone."""
        return self if setup.choices.runner == self._site.options else make_crew(setup, self.name, self._site.jobs)

    def judge_name(self, cases: Sequence[Case]) -> str | None:
        """For the trend, where scores from two judges do not compare. None if no case needs one."""
        if any(map(needs_judge, cases)):
            return self.judge().name
        judged_in_folders = any(each.kind in ("llm", "baseline") for case in cases for each in case.assertions)
        return (self._site.options.judge_model or DEFAULT_JUDGE_MODEL) if judged_in_folders else None


def headless_judge(site: Site) -> Judge:
    if site.options.judge_command:
        return CommandJudge(UserCommand(site.options.judge_command, site.project), site.options.timeout)
    return ModelJudge(site)


def make_crew(setup: Setup, runner: str | None = None, jobs: Path | None = None) -> ChosenCrew:
    """Without a `runner`, the one that the user chose. --command takes the place of the default."""
    options = setup.choices.runner
    name = runner or options.runner or CLAUDE
    if name == COMMAND and not options.command:
        raise InputError("--runner command needs a program to run; add --command")
    if name in AGENTS and options.command:
        raise InputError(f"--runner {name} and --command each name the agent; drop one")
    hidden = answer_keys(setup) if options.sandbox or name in AGENTS else ()
    site = Site(options, Path(setup.top), jobs or Path(setup.workspace), hidden, PlayedPerson)
    in_dollars = setup.choices.budget.max_cost_usd is not None
    return ChosenCrew(COMMAND if options.command and name == CLAUDE else name, site, in_dollars)


def choose_in_session(setup: Setup) -> tuple[str, str]:
    """The runner to use inside Claude Code, and a note if it is only a fallback."""
    options, project, cases = setup.choices.runner, Path(setup.top), setup.runnable
    subagent, hindrance = SubagentRunner(project, options.model), _hindrance_to_subagents(setup)
    if options.runner == SUBAGENTS and hindrance:
        raise InputError(f"{hindrance}, or drop --runner subagents")
    if options.runner == SUBAGENTS:
        return SUBAGENTS, ""
    try:
        make_crew(setup).check(cases)
    except InputError as error:
        if options.runner or options.command or options.sandbox or hindrance or all(map(subagent.obstacle, cases)):
            raise
        return SUBAGENTS, f"Subagents stood in for headless runs, because {error}."
    return options.runner or CLAUDE, ""


def _hindrance_to_subagents(setup: Setup) -> str | None:
    options = setup.choices.runner
    if setup.target.form:
        return (
            f"subagents cannot load a {setup.target.form} as Claude Code does; use `eval-regression run` in a terminal"
        )
    for model in (options.model, setup.old.model, None if options.judge_command else options.judge_model):
        if model and not model.isalpha():
            return f"the Agent tool takes an alias such as sonnet, not {model}; give one"
    if not setup.workspace.endswith("-workspace") and ".eval-workspace" not in Path(setup.workspace).parts:
        return f"subagents may not write in {setup.workspace}; give --workspace a name that ends in -workspace"
    return None
