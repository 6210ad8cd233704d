"""What a job's trials may and may not do, worked out before any of them is paid for."""

from pathlib import Path

from eval_regression.runners.kinds import CLAUDE
from eval_regression.runners.needs import missing_tools
from eval_regression.selection.setup import Setup
from eval_regression.suite.model import Depth
from eval_regression.versions.git import Repository


def tools_warning(setup: Setup) -> str:
    """What the person should know first about the agent's rights; usually nothing."""
    options = setup.choices.runner
    if options.command or options.runner not in (None, CLAUDE):
        return "The sandbox does not confine this runner's agent, only headless Claude Code." if options.sandbox else ""
    carried_out = setup.choices.draft or any(
        case.depth is Depth.FULL and not case.tests_triggering for case in setup.runnable
    )
    return missing_tools(setup.new, options) if carried_out else ""


def answer_keys(setup: Setup) -> tuple[Path, ...]:
    """Every place that holds the evals or another version. A worktree keeps its history in another folder."""
    with Repository(Path(setup.top), plain=Path(setup.top)) as repository:
        history = Path(setup.top, repository.git("rev-parse", "--git-common-dir").strip())
    checkout = history.parent if history.name == ".git" else history
    evals = [Path(setup.choices.evals).resolve()] if setup.choices.evals else []
    return (Path(setup.top), checkout, Path(setup.workspace), *evals)
