"""The commands that ask for trials: `run`, `blame`, `start`, `next`, `init`, `score` and `mutate`."""

import argparse
import math
import re
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from eval_regression.cli.console import agrees, is_interactive, note
from eval_regression.cli.flags import add_flags, apply_config, count, flags_of, replaying
from eval_regression.cli.outputs import files_wanted, give, read_gate
from eval_regression.cli.parsing import COMMON, flag_group, shorten_help
from eval_regression.cli.progress import showing_progress, step_json, step_text
from eval_regression.engine.spending import Budget
from eval_regression.messages import Exit, InputError
from eval_regression.reports.summary import Answer
from eval_regression.runners.base import RunnerOptions
from eval_regression.runners.kinds import CLAUDE, RUNNERS
from eval_regression.selection.choices import Choices, edits_several, plain_top, starting_folder
from eval_regression.selection.setup import Setup, set_up_alone
from eval_regression.suite.model import Depth, NoCases
from eval_regression.verdict.evidence import Policy
from eval_regression.versions.git import find_root
from eval_regression.workflows.drafting.for_edit import with_intent
from eval_regression.workflows.init import keep_drafts, set_up_init
from eval_regression.workflows.job import Action, Job, Step, carry_out, tools_warning
from eval_regression.workflows.mutation.job import set_up_mutation
from eval_regression.workflows.mutation.revert import set_up_revert
from eval_regression.workflows.run import Plan, Stages, after_latest, plan_change
from eval_regression.workflows.score.card import Repeats
from eval_regression.workflows.score.job import Keeping, Score, SeveralTargets, set_up_score, suites_on_disk
from eval_regression.workflows.steps import advance, start, work
from eval_regression.workflows.tally import allowance, allowance_after_a_yes, expected_usd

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
    return kind(**{each.name: given[each.name] for each in fields(cast(Any, kind)) if each.name in given})


def conduct(job: Job, options: argparse.Namespace, question: str = "") -> int:
    """Plan the job, start it in steps or run it through. Only in steps is there a person to put a `question` to."""
    if warning := "\n".join(dict.fromkeys(filter(None, map(tools_warning, job.scope.setups)))):
        note(warning)
        question = question or f"{warning} Run the evals anyway?"
    if options.dry_run:
        return show(job.estimate(), options)
    if options.steps:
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


_MOST_TRIALS_OF_A_CASE = 1000


def add_init(parser: argparse.ArgumentParser) -> None:
    keep = "keep the cases of this `run --draft`, and run nothing"
    parser.add_argument("--from", dest="iteration", type=Path, metavar="ITERATION", help=keep)
    add_flags(parser, "draft-cases", "draft-command")
    add_job_arguments(parser)


@asking_in_steps
def execute_init(options: argparse.Namespace) -> int:
    if options.iteration:
        return show(keep_drafts(options.iteration, options.target, options.evals, write=not options.dry_run), options)
    return conduct(set_up_init(replace(read_choices(options), draft=True)), options)


def add_score(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("measuring").add_argument
    add("--runs", type=count, metavar="N", help="score the suite N times, for a mean and its spread")
    add("--passes", type=count, default=1, metavar="N", help="decide each case by a vote of N trials")
    add("--pass-k", type=count, default=1, metavar="K", help="try K times, for pass@k and pass^k")
    add("--discrimination", action="store_true", help="also run each case with no skill")
    gates = parser.add_argument_group("gates")
    gates.add_argument("--threshold", type=_rate, metavar="RATE", help="exit 1 below this pass rate, as 0.8 or 80")
    gates.add_argument("--accept", action="store_true", help="count a jump that the gaming gate suspects")
    gates.add_argument("--no-write", action="store_true", help="leave the suite and history.jsonl as they are")
    add_flags(parser, "no-record")
    add_job_arguments(parser)


@asking_in_steps
def execute_score(options: argparse.Namespace) -> int:
    choices = read_choices(options)
    repeats = Repeats(options.runs or 1, options.passes, options.pass_k)
    if repeats.trials > _MOST_TRIALS_OF_A_CASE:
        asked = f"--runs, --passes and --pass-k multiply to {repeats.trials:,} trials of each case"
        raise InputError(f"{asked}; stay within {_MOST_TRIALS_OF_A_CASE:,}")
    setup = set_up_score(choices)
    keeping = Keeping(suites_on_disk(setup), not options.no_write, not options.no_record, options.accept)
    return conduct(Score(setup, keeping, repeats, options.discrimination, options.threshold), options)


def _rate(text: str) -> float:
    match = re.fullmatch(r"([0-9]*\.?[0-9]+)(%?)", text)
    if not match or float(match[1]) > 100:
        raise argparse.ArgumentTypeError(f"expected a pass rate such as 0.8, 80 or 80%, not {text!r}")
    if text == "1":
        raise argparse.ArgumentTypeError("1 could be every case or one in a hundred; write 100% or 1%")
    return float(match[1]) / 100 if match[2] or float(match[1]) > 1 else float(match[1])


def add_mutate(parser: argparse.ArgumentParser) -> None:
    scope = parser.add_argument_group("what to remove (default: each rule in turn)").add_mutually_exclusive_group()
    scope.add_argument("--changed", action="store_true", help="only the rules that the current edit adds or changes")
    scope.add_argument("--revert", metavar="COMMIT", help="undo this fix instead; exit 1 if the evals do not catch it")
    add_flags(parser, "base", "runs", "thorough", "alpha")
    add_job_arguments(parser)


@asking_in_steps
def execute_mutate(options: argparse.Namespace) -> int:
    if options.base and not options.changed:
        raise InputError("--base only says what --changed compares with; add --changed, or drop --base")
    choices, policy = read_choices(options), read_policy(options)
    if options.revert is not None:
        return conduct(set_up_revert(choices, policy, options.revert), options)
    job = set_up_mutation(choices, policy, options.changed)
    return conduct(job, options) if job.removals else show(job.unchanged(), options)


def add_run(parser: argparse.ArgumentParser) -> None:
    add = flag_group(parser, COMMON).add_argument
    add("--blame", action="store_true", help="then find the lines behind each regression")
    add_flags(parser, "old-model")
    _add_comparison(parser)


def _add_comparison(parser: argparse.ArgumentParser) -> None:
    add = flag_group(parser, COMMON).add_argument
    add("--changed", action="store_true", help="test every target that the change reaches")
    add_flags(parser, "base", "wide", *flags_of("drafting", "verdict"))
    add_job_arguments(parser)
    add_flags(parser, "fail-on", "no-record", *flags_of("files for CI"))
    parser.set_defaults(total_budget=None)  # the action sets one, and the flags' budget then holds for each target


@asking_in_steps
def execute_run(options: argparse.Namespace) -> int:
    if options.old_model:
        for flag in ("blame", "changed", "draft"):
            if getattr(options, flag):
                raise InputError(f"--old-model compares two models on one version, so there is no edit; drop --{flag}")
    return _compare(options)


def _compare(options: argparse.Namespace, adapted: Callable[[Stages], Stages] = lambda job: job) -> int:
    if options.changed and options.target:
        raise InputError(f"--changed finds the targets itself; drop it, or leave out {options.target}")
    choices, policy, gate = read_choices(options), read_policy(options), read_gate(options)

    def stages(setup: Setup, policy: Policy) -> Stages:
        job = adapted(Stages(setup, policy, gate, not options.no_record, options.blame))
        return replace(job, setup=with_intent(job.setup))

    with choices.open_edit() as edit:
        if options.changed or edits_several(edit, choices):
            plan = plan_change(edit, choices, stages, policy, gate, options.total_budget)
        else:
            plan = Plan.of(stages(set_up_alone(choices, edit), policy))
    plan = plan if options.dry_run else plan.rehearsed()
    if not plan.running:
        answer = plan.without_trials(save=not options.dry_run)
        if answer.document["verdict"] == "unchanged" and not (options.base or answer.document["untested"]):
            answer = replace(answer, text=f"{answer.text}\nTo compare with an earlier commit, pass --base REF.")
        return show(answer, options)
    return conduct(plan, options, _question(plan))


def _question(plan: Plan) -> str:
    files = [file for each in plan.running for file in each.setup.edit.changed_files]
    if not files or any(file.behavioural for file in files):
        return ""
    return f"Only non-behavioral files changed ({', '.join(file.path for file in files)}). Run the evals anyway?"


def add_blame(parser: argparse.ArgumentParser) -> None:
    _add_comparison(parser)
    parser.set_defaults(blame=True)


@asking_in_steps
def execute_blame(options: argparse.Namespace) -> int:
    given = (getattr(options, name.replace("-", "_")) for name in flags_of("verdict"))  # before the config's are in
    own_policy = any(each is not None for each in given)
    return _compare(options, partial(after_latest, own_policy=own_policy))


def add_start(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    parser.set_defaults(steps=True)


execute_start = execute_run


def add_next(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("iteration", type=Path, metavar="ITERATION", help="the folder that the last step named")
    answer = parser.add_mutually_exclusive_group()
    answer.add_argument("--yes", action="store_true", help="the person agreed to what the last step asked")
    answer.add_argument("--stop", action="store_true", help="start no further trial, and report what is known")
    answer.add_argument("--work", action="store_true", help=argparse.SUPPRESS)  # see workflows/steps.py
    add_flags(parser, "json")


def execute_next(options: argparse.Namespace) -> int:
    with ending_on_signals():
        if options.work:
            work(options.iteration)
            return Exit.OK
        return show(advance(options.iteration, options.yes, options.stop), options)
