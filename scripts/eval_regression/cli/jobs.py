"""What the commands that ask for trials have in common: their flags, and the three ways to conduct a job."""

import argparse
import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from eval_regression.cli.console import say, say_json
from eval_regression.cli.flags import add_flags, apply_config
from eval_regression.cli.outputs import deliver, files_wanted
from eval_regression.cli.progress import showing_progress
from eval_regression.cli.step_text import step_json, step_text
from eval_regression.errors import Exit, InputError
from eval_regression.runners.base import RunnerOptions
from eval_regression.suite.model import Depth
from eval_regression.text import counted
from eval_regression.versions.git import find_root
from eval_regression.workflows import steps
from eval_regression.workflows.crew import SUBAGENTS
from eval_regression.workflows.job import DEFAULT_JOBS, Answer, Job, carry_out, first_paid_round
from eval_regression.workflows.meter import Budget
from eval_regression.workflows.setup import Choices, starting_folder


def add_job_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target", nargs="?", metavar="TARGET", help="a skill or plugin, by path or name (default: here)"
    )
    add_flags(parser, "cases", "evals", "case", "tag", "depth")
    add_flags(parser, "agent and judge", "model", "judge-model", "allow-tools", "scaffold", "timeout")
    add_flags(parser, "runner", "claude", "command", "judge-command", "runner")
    add_flags(parser, "spending", "dry-run", "jobs", "max-cost-usd", "max-runs", "max-seconds", "fresh")
    add_flags(parser, "output", "workspace", "json", "steps")


def read_choices(options: argparse.Namespace) -> Choices:
    """Also completes `options` from the config file, so call this before reading them."""
    if top := find_root(starting_folder(options.target)):
        apply_config(options, top)
    tools = re.findall(r"[^\s,(]+(?:\([^)]*\))?", " ".join(options.allow_tools or ()))
    return Choices(
        target=options.target,
        base=getattr(options, "base", None),
        evals=options.evals,
        cases=tuple(options.case or ()),
        tags=tuple(options.tag or ()),
        depth=Depth(options.depth) if options.depth else None,
        workspace=options.workspace,
        old_model=getattr(options, "old_model", None),
        fresh=bool(options.fresh),
        runner=RunnerOptions(
            runner=options.runner if options.steps else None,
            claude=options.claude,
            command=options.command,
            judge_command=options.judge_command,
            model=options.model,
            judge_model=options.judge_model,
            timeout=options.timeout,
            allow_tools=tuple(tools),
            scaffold=bool(options.scaffold),
        ),
        budget=Budget(options.max_cost_usd, options.max_runs, options.max_seconds, options.jobs),
    )


def conduct(job: Job, options: argparse.Namespace, question: str = "") -> int:
    """Plan the job, start it in steps or run it through. Only in steps is there a person to put a `question` to."""
    if options.dry_run:
        return show(_plan(job), options)
    if options.runner == SUBAGENTS and not options.steps and "--runner" in options.invocation:
        raise InputError("--runner subagents works only inside Claude Code; use the slash command, or drop the flag")
    if options.steps and (files := files_wanted(options)):
        raise InputError(f"--{min(files)} does not work in steps; give it to `eval-regression report` afterwards")
    with ending_on_signals():
        if options.steps:
            return show(steps.start(job, question), options)
        with showing_progress() as progress:
            answer = carry_out(job, progress, options.invocation)
    return show(answer, options)


def show(outcome: Answer | steps.Step, options: argparse.Namespace) -> int:
    if isinstance(outcome, steps.Step):
        outcome = Answer(step_text(outcome), step_json(outcome))
    if options.json:
        say_json(outcome.document)
    else:
        say(outcome.text)
    if outcome.result:
        deliver(outcome.result, options)
    return outcome.exit


@contextmanager
def ending_on_signals() -> Iterator[None]:
    """Unwind on SIGTERM and SIGHUP as on Ctrl-C, which is what kills the trials in flight."""

    def end(number: int, _: object) -> None:
        for each in before:  # a second signal must not cut the killing short
            signal.signal(each, signal.SIG_IGN)
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    before = {number: signal.signal(number, end) for number in numbers if signal.getsignal(number) != signal.SIG_IGN}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _plan(job: Job) -> Answer:
    setup, batch = job.setup, first_paid_round(job)
    skipped = len(setup.cases) - len(setup.runnable)
    cases = counted(len(setup.runnable), "case") + (f", {skipped} more skipped" if skipped else "")
    document = {"target": setup.target.name, "dry_run": True, "cases": len(setup.runnable)}
    if batch is None:
        nothing = {"planned_runs": 0, "planned_regrades": 0, "estimated_cost_usd": 0.0, "estimated_seconds": 0.0}
        return Answer(
            f"{setup.target.name}: {cases}. Every trial is cached: 0 runs planned.", document | nothing, Exit.OK
        )
    waves = -(-batch.runs // (setup.choices.budget.jobs or DEFAULT_JOBS))
    seconds = None if batch.each.seconds is None else waves * batch.each.seconds
    document |= {
        "planned_runs": batch.runs,
        "planned_regrades": batch.regrades,
        "estimated_cost_usd": None if batch.each.cost_usd is None else batch.runs * batch.each.cost_usd,
        "estimated_seconds": seconds,
    }
    time = "" if seconds is None else f", about {seconds:.0f} s"
    first = f"{setup.target.name}: {cases}. {batch.label} would take {batch.cost}{time}."
    return Answer(f"{first}\nLater rounds depend on what that finds.", document)
