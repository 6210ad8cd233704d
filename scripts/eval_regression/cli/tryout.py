"""`demo` runs the real pipeline on a simulated agent, and `doctor` checks that a real one can work here."""

import argparse
import tempfile
from pathlib import Path

from eval_regression.cli.console import reply, say
from eval_regression.cli.flags import add_flags
from eval_regression.cli.jobs import add_target, ending_on_signals, read_choices
from eval_regression.codec import encode
from eval_regression.example.repository import TARGET, agent_command, make_repository
from eval_regression.messages import Exit, one_line, program
from eval_regression.runners.base import RunnerOptions
from eval_regression.selection.choices import Choices
from eval_regression.selection.setup import set_up_comparison
from eval_regression.verdict.evidence import Policy
from eval_regression.workflows.doctor.checks import examine
from eval_regression.workflows.job import carry_out
from eval_regression.workflows.run import Plan, Stages
from eval_regression.workflows.tally import Tally

_INTENT = "date each changelog entry, and tidy up"


def add_demo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--draft", action="store_true", help="start from a skill that has no evals")


def execute_demo(options: argparse.Namespace) -> int:
    folder = Path(tempfile.mkdtemp(prefix="eval-regression-demo-"))
    make_repository(folder, with_evals=not options.draft)
    say(f"{folder} now holds a skill, {'no' if options.draft else 'four'} evals and an uncommitted edit.")
    say(f'The edit is meant to "{_INTENT}". Does it work, and what else does it change?')
    say("The drafter and the agent are simulated. No model is called.")
    runner = RunnerOptions(command=agent_command(), draft_command=agent_command("drafter.py"))
    setup = set_up_comparison(Choices(str(folder / TARGET), runner=runner, draft=True, intent=_INTENT))
    job = Stages(setup, Policy(), record_trend=False, blames=True)
    with ending_on_signals():
        answer = carry_out(Plan.of(job), Tally(), options.invocation)
    say(f"\n{answer.text}")
    say(f"\nTo do the same for a skill that you have edited:\n  {program()} run path/to/your-skill --draft --blame")
    return Exit.OK if answer.document["culprits"] else Exit.INCONCLUSIVE


def add_doctor(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    parser.add_argument("--judge", action="store_true", help="also test the judge on transcripts with known grades")
    add_flags(parser, "model", "judge-model", "allow-tools", "sandbox", "no-sandbox")
    add_flags(parser, "runner", "claude", "command", "judge-command", "draft-command", "evals", "workspace", "json")


def execute_doctor(options: argparse.Namespace) -> int:
    checks = []
    for check in examine(read_choices(options), options.judge):
        checks.append(check)
        if not options.json:
            say(f"{'ok' if check.ok else 'FAILED':<8}{check.name:<13}{one_line(check.detail)}")
    failed = [check.name for check in checks if not check.ok]
    text = f"\nMend this first: {', '.join(failed)}." if failed else "\nA run can work here."
    reply(options.json, {"checks": encode(checks)}, text)
    return Exit.FAILED if failed else Exit.OK
