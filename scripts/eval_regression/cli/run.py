"""`run`, the main job; `blame`, which goes on from it; and `start` and `next`, which take it in steps."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from eval_regression.cli import jobs
from eval_regression.cli.flags import add_flags, flags_of
from eval_regression.cli.outputs import read_gate
from eval_regression.cli.parsing import COMMON, flag_group
from eval_regression.errors import Exit, InputError
from eval_regression.selection.choices import chosen_edit, edits_several
from eval_regression.selection.setup import Setup, set_up_alone
from eval_regression.verdict.evidence import Policy
from eval_regression.workflows.drafting.for_edit import with_intent
from eval_regression.workflows.run import Plan, Stages, after_latest, plan_change


def add_run(parser: argparse.ArgumentParser) -> None:
    add = flag_group(parser, COMMON).add_argument
    add("--blame", action="store_true", help="then find the lines behind each regression")
    add_flags(parser, "old-model")
    _add_comparison(parser)


def _add_comparison(parser: argparse.ArgumentParser) -> None:
    add = flag_group(parser, COMMON).add_argument
    add("--changed", action="store_true", help="test every target that the change reaches")
    add_flags(parser, "base", "wide", *flags_of("drafting", "verdict"))
    jobs.add_job_arguments(parser)
    add_flags(parser, "fail-on", "no-record", *flags_of("files for CI"))
    parser.set_defaults(total_budget=None)  # the action sets one, and the flags' budget then holds for each target


@jobs.asking_in_steps
def execute_run(options: argparse.Namespace) -> int:
    if options.old_model:
        for flag in ("blame", "changed", "draft"):
            if getattr(options, flag):
                raise InputError(f"--old-model compares two models on one version, so there is no edit; drop --{flag}")
    return _compare(options)


def _compare(options: argparse.Namespace, adapted: Callable[[Stages], Stages] = lambda job: job) -> int:
    if options.changed and options.target:
        raise InputError(f"--changed finds the targets itself; drop it, or leave out {options.target}")
    choices, policy, gate = jobs.read_choices(options), jobs.read_policy(options), read_gate(options)

    def stages(setup: Setup, policy: Policy) -> Stages:
        job = adapted(Stages(setup, policy, gate, not options.no_record, options.blame))
        return replace(job, setup=with_intent(job.setup))

    with chosen_edit(choices) as edit:
        if options.changed or edits_several(edit, choices):
            plan = plan_change(edit, choices, stages, policy, gate, options.total_budget)
        else:
            plan = Plan.of(stages(set_up_alone(choices, edit), policy))
    plan = plan if options.dry_run else plan.rehearsed()
    if not plan.running:
        answer = plan.without_trials(save=not options.dry_run)
        if answer.document["verdict"] == "unchanged" and not (options.base or answer.document["untested"]):
            answer = replace(answer, text=f"{answer.text}\nTo compare with an earlier commit, pass --base REF.")
        return jobs.show(answer, options)
    return jobs.conduct(plan, options, _question(plan))


def _question(plan: Plan) -> str:
    files = [file for each in plan.running for file in each.setup.edit.changed_files]
    if not files or any(file.behavioural for file in files):
        return ""
    return f"Only non-behavioral files changed ({', '.join(file.path for file in files)}). Run the evals anyway?"


def add_blame(parser: argparse.ArgumentParser) -> None:
    _add_comparison(parser)
    parser.set_defaults(blame=True)


@jobs.asking_in_steps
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
    answer.add_argument("--work", action="store_true", help=argparse.SUPPRESS)  # see workflows/stepwise/steps.py
    add_flags(parser, "json")


def execute_next(options: argparse.Namespace) -> int:
    from eval_regression.workflows.stepwise.steps import advance, work  # it loads every kind of job

    with jobs.ending_on_signals():
        if options.work:
            work(options.iteration)
            return Exit.OK
        return jobs.show(advance(options.iteration, options.yes, options.stop), options)
