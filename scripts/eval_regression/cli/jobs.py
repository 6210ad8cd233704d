"""What the commands that ask for trials have in common: their flags, and the three ways to conduct a job."""

import argparse
import math
import re
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar, cast

from eval_regression.cli.console import agrees, is_interactive, note
from eval_regression.cli.flags import add_flags, apply_config, flags_of, replaying
from eval_regression.cli.outputs import files_wanted, give
from eval_regression.cli.parsing import shorten_help
from eval_regression.cli.progress import showing_progress, step_json, step_text
from eval_regression.engine.spending import Budget
from eval_regression.errors import Exit, InputError
from eval_regression.runners.base import RunnerOptions
from eval_regression.runners.kinds import CLAUDE, RUNNERS
from eval_regression.selection.choices import Choices, plain_top, starting_folder
from eval_regression.suite.model import Depth, NoCases
from eval_regression.verdict.evidence import Policy
from eval_regression.versions.git import find_root
from eval_regression.workflows.answer import Action, Answer, Step
from eval_regression.workflows.dry_run import expected_usd
from eval_regression.workflows.job import Job, carry_out, tools_warning
from eval_regression.workflows.score.job import SeveralTargets
from eval_regression.workflows.tally import allowance, allowance_after_a_yes

T = TypeVar("T")


def add_target(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [TARGET] [flags]"
    meaning = "a skill, plugin, agent or command, by path or name, or `project` (default: here)"
    parser.add_argument("target", nargs="?", metavar="TARGET", help=meaning)


def add_job_arguments(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    add_flags(parser, *flags_of("cases", "agent and judge", "where it runs", "spending"), "json")
    shorten_help(parser)


def read_choices(options: argparse.Namespace) -> Choices:
    """Also completes `options` from the config file, so call this before reading them."""
    if (runner := getattr(options, "runner", None)) and RUNNERS[runner].in_session and not options.steps:
        raise InputError(f"--runner {runner} works only inside Claude Code; use the slash command, or drop the flag")
    apply_config(options, find_root(starting_folder(options.target)) or plain_top(options.target))
    given = {name: value for name, value in vars(options).items() if value is not None}
    sandbox, runner = given.get("sandbox"), given.get("runner")
    # The config file may name a runner for sessions, which a terminal leaves aside.
    is_headless = runner is not None and runner != CLAUDE and not RUNNERS[runner].in_session
    given |= {
        "cases": tuple(given.get("case", ())),
        "tags": tuple(given.get("tag", ())),
        "depth": Depth(given["depth"]) if "depth" in given else None,
        "in_steps": bool(given.get("steps")),
        "runner": runner if given.get("steps") or is_headless else None,
        "allow_tools": tuple(re.findall(r"[^\s,(]+(?:\([^)]*\))?", " ".join(given.get("allow_tools", ())))),
        "sandbox": sandbox is True,
        "no_sandbox": bool(given.get("no_sandbox")) or sandbox is False,
        "sandboxed": sandbox if isinstance(sandbox, tuple) else (),
        "here": str(Path.cwd()),
    }
    parts = {"runner": _filled(RunnerOptions, given), "budget": _filled(Budget, given)}
    again = replaying(given, "intent", *flags_of("verdict"))
    return _filled(Choices, given | parts | {"replay": tuple(replaying(given)), "again": tuple(again)})


def read_policy(options: argparse.Namespace) -> Policy:
    given = {name: value for name, value in vars(options).items() if value is not None}
    return _filled(Policy, given | {"confirm": not given.get("no_confirm")})


def _filled(kind: type[T], given: Mapping[str, Any]) -> T:
    """Each field of the dataclass gets the option of the same name."""
    return kind(**{each.name: given[each.name] for each in fields(cast(Any, kind)) if each.name in given})


def conduct(job: Job, options: argparse.Namespace, question: str = "") -> int:
    """Plan the job, start it in steps or run it through. Only in steps is there a person to put a `question` to."""
    if warning := "\n".join(dict.fromkeys(filter(None, map(tools_warning, job.scope.setups)))):
        note(warning)
        question = question or f"{warning} Run the evals anyway?"
    if options.dry_run:
        return show(job.estimate(), options)
    if options.steps:
        from eval_regression.workflows.stepwise.steps import start  # it loads every kind of job

        if files := files_wanted(options):
            raise InputError(f"--{min(files)} does not work in steps; give it to `eval-regression report` afterwards")
        with ending_on_signals():
            return show(start(job, job.estimate(), question), options)
    allowed = allowance(job.scope.budget) if is_interactive() and not options.json else math.inf
    if allowed < math.inf and (usd := expected_usd(plan := job.estimate())):
        note(plan.text)
        if usd > allowed and not agrees(f"That may cost more than ${allowed:g}. Go on?"):
            note("Nothing was run.")
            return Exit.INCONCLUSIVE
        allowed = allowance_after_a_yes(usd) if usd > allowed else allowed
    with ending_on_signals(), showing_progress(allowed) as progress:
        answer = carry_out(job, progress, options.invocation)
    return show(answer, options)


def asking_in_steps(execute: Callable[[argparse.Namespace], int]) -> Callable[[argparse.Namespace], int]:
    """Inside Claude Code, what the person can settle on the spot is a step and not an error."""

    def asking(options: argparse.Namespace) -> int:
        try:
            return execute(options)
        except (NoCases, SeveralTargets) as error:
            if not options.steps:
                raise
            if isinstance(error, SeveralTargets):
                return show(Step(Action.CHOOSE, None, "Which one?", options=tuple(error.names)), options)
            return show(Step(Action.NO_EVALS, None, str(error).partition(";")[0]), options)

    return asking


def show(outcome: Answer | Step, options: argparse.Namespace) -> int:
    return give(Answer(step_text(outcome), step_json(outcome)) if isinstance(outcome, Step) else outcome, options)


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
