"""What a job runs on, and choosing the crew for that."""

from dataclasses import dataclass
from pathlib import Path

from eval_regression.engine.spending import Budget
from eval_regression.engine.trials import Crew
from eval_regression.errors import InputError
from eval_regression.grading.judges import PlayedPerson
from eval_regression.runners.claude.sandbox import missing_tools
from eval_regression.runners.kinds import AGENTS, CLAUDE, COMMAND, SUBAGENTS, Site
from eval_regression.runners.others.runner import shortcomings
from eval_regression.runners.subagent import SubagentRunner
from eval_regression.selection.setup import Setup
from eval_regression.suite.model import Case, Depth
from eval_regression.versions.git import Repository


@dataclass(frozen=True)
class Scope:
    """The targets of a job, which share its workspace and its budget. One command line gave the flags of all."""

    setups: tuple[Setup, ...]
    workspace: Path
    budget: Budget

    @staticmethod
    def of(setup: Setup) -> "Scope":
        return Scope((setup,), Path(setup.workspace), setup.choices.budget)

    @property
    def cases(self) -> list[Case]:
        return [case for setup in self.setups for case in setup.runnable]


def tools_warning(setup: Setup) -> str:
    """What the person should know first about the agent's rights; usually nothing."""
    options = setup.choices.runner
    if options.runner in AGENTS:
        return " ".join(shortcomings(AGENTS[options.runner](), setup.new, setup.runnable, options))
    if options.command or options.runner not in (None, CLAUDE):
        return "The sandbox does not confine this runner's agent, only headless Claude Code." if options.sandbox else ""
    tasks = (case.depth is Depth.FULL and not case.tests_triggering for case in setup.runnable)
    return missing_tools(setup.new, options) if setup.choices.draft or any(tasks) else ""


def _answer_keys(setup: Setup, workspace: Path) -> tuple[Path, ...]:
    """Every place that holds the evals or another version. A worktree keeps its history in another folder."""
    with Repository(Path(setup.top), plain=Path(setup.top)) as repository:
        history = Path(setup.top, repository.git("rev-parse", "--git-common-dir").strip())
    checkout = history.parent if history.name == ".git" else history
    evals = [Path(setup.choices.evals).resolve()] if setup.choices.evals else []
    return (Path(setup.top), checkout, workspace, *evals)


def make_crew(scope: Scope, runner: str | None = None, jobs: Path | None = None) -> Crew:
    """Without a `runner`, the one that the user chose. --command takes the place of the default."""
    setup, options = scope.setups[0], scope.setups[0].choices.runner
    name = runner or options.runner or CLAUDE
    if name == COMMAND and not options.command:
        raise InputError("--runner command needs a program to run; add --command")
    if name in AGENTS and options.command:
        raise InputError(f"--runner {name} and --command each name the agent; drop one")
    hidden = _answer_keys(setup, scope.workspace) if options.sandbox or name in AGENTS else ()
    site = Site(options, Path(setup.top), jobs or scope.workspace, hidden, PlayedPerson)
    return Crew(COMMAND if options.command and name == CLAUDE else name, site, scope.budget.max_cost_usd is not None)


def choose_in_session(scope: Scope) -> tuple[str, str]:
    """The runner to use inside Claude Code, and a note if it is only a fallback."""
    options, cases = scope.setups[0].choices.runner, scope.cases
    hindrance = next(filter(None, map(_hindrance_to_subagents, scope.setups)), None)
    if options.runner == SUBAGENTS and hindrance:
        raise InputError(f"{hindrance}, or drop --runner subagents")
    if options.runner == SUBAGENTS:
        return SUBAGENTS, ""
    try:
        make_crew(scope).check(cases)
    except InputError as error:
        needs_headless = options.runner or options.command or any(each.choices.runner.sandbox for each in scope.setups)
        if needs_headless or hindrance or all(map(SubagentRunner(scope.workspace, options.model).obstacle, cases)):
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
