"""`eval-regression demo`: the real pipeline on a bundled example, with a simulated agent."""

import argparse
import tempfile
from pathlib import Path

from eval_regression.cli.console import say
from eval_regression.cli.jobs import ending_on_signals
from eval_regression.errors import Exit
from eval_regression.example.repository import TARGET, agent_command, make_repository
from eval_regression.program import program
from eval_regression.runners.base import RunnerOptions
from eval_regression.selection.choices import Choices
from eval_regression.selection.setup import set_up_comparison
from eval_regression.verdict.evidence import Policy
from eval_regression.workflows.job import carry_out
from eval_regression.workflows.run.plan import Plan
from eval_regression.workflows.run.stages import Stages
from eval_regression.workflows.tally import Tally

_INTENT = "date each changelog entry, and tidy up"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--draft", action="store_true", help="start from a skill that has no evals")


def execute(options: argparse.Namespace) -> int:
    folder = Path(tempfile.mkdtemp(prefix="eval-regression-demo-"))
    make_repository(folder, with_evals=not options.draft)
    say(
        f"{folder} now holds a skill, {'no' if options.draft else 'four'} evals and an uncommitted edit.\n"
        f'The edit is meant to "{_INTENT}". Does it work, and what else does it change?\n'
        "The drafter and the agent are simulated. No model is called."
    )
    runner = RunnerOptions(command=agent_command(), draft_command=agent_command("drafter.py"))
    job = Stages(
        set_up_comparison(Choices(str(folder / TARGET), runner=runner, draft=True, intent=_INTENT)),
        Policy(),
        record_trend=False,
        blames=True,
    )
    with ending_on_signals():
        answer = carry_out(Plan.of(job), Tally(), options.invocation)
    say(f"\n{answer.text}")
    if not answer.document["culprits"]:
        return Exit.INCONCLUSIVE
    [guilty] = answer.document["culprits"][0]["hunks"]
    say(
        f"\nTo do the same for a skill that you have edited:\n  {program()} run path/to/your-skill --draft --blame\n\n"
        f"The guilty line was {guilty['file']}:{guilty['start']}\n  {guilty['added']}"
    )
    return Exit.OK
