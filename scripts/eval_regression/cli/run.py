"""`eval-regression run`: the main job."""

import argparse
from collections.abc import Callable
from dataclasses import replace

from eval_regression.cli.flags import add_flags
from eval_regression.cli.jobs import add_job_arguments, asking_in_steps, conduct, read_choices, show
from eval_regression.cli.outputs import add_output_flags, read_gate
from eval_regression.cli.parsing import COMMON, flag_group
from eval_regression.errors import InputError
from eval_regression.selection.choices import chosen_edit, edits_several
from eval_regression.selection.setup import Setup, set_up_alone
from eval_regression.verdict.evidence import Policy
from eval_regression.workflows.drafting.for_edit import with_intent
from eval_regression.workflows.run.plan import Plan, plan_change
from eval_regression.workflows.run.stages import Stages

EXAMPLE = "run skills/release --blame"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, "what to compare", "base", "old-model")
    flag_group(parser, COMMON).add_argument(
        "--blame", action="store_true", help="then find the lines behind each regression"
    )
    add_comparison_arguments(parser)


def add_comparison_arguments(parser: argparse.ArgumentParser) -> None:
    flag_group(parser, COMMON).add_argument(
        "--changed", action="store_true", help="test every target that the change reaches"
    )
    add_flags(parser, "what to compare", "wide")
    add_flags(parser, "drafting", "draft", "intent", "refactor", "draft-cases", "draft-command")
    add_flags(parser, "verdict", "runs", "no-confirm", "thorough", "alpha", "confirm-improvements")
    add_flags(parser, "gates", "fail-on", "max-cost-increase", "no-record")
    add_job_arguments(parser)
    parser.set_defaults(total_budget=None)  # the action sets one, and the flags' budget then holds for each target
    add_output_flags(parser)


@asking_in_steps
def execute(options: argparse.Namespace) -> int:
    if options.old_model:
        for flag in ("blame", "changed", "draft"):
            if getattr(options, flag):
                raise InputError(f"--old-model compares two models on one version, so there is no edit; drop --{flag}")
    return conduct_comparison(options)


def conduct_comparison(options: argparse.Namespace, adapted: Callable[[Stages], Stages] = lambda job: job) -> int:
    if options.changed and options.target:
        raise InputError(f"--changed finds the targets itself; drop it, or leave out {options.target}")
    choices, gate = read_choices(options), read_gate(options)

    def stages(setup: Setup, policy: Policy) -> Stages:
        job = adapted(Stages(setup, policy, gate, not options.no_record, options.blame))
        return replace(job, setup=with_intent(job.setup))

    with chosen_edit(choices) as edit:
        if options.changed or edits_several(edit, choices):
            plan = plan_change(edit, choices, stages, _policy(options), gate, options.total_budget)
        else:
            plan = Plan.of(stages(set_up_alone(choices, edit), _policy(options)))
    plan = plan if options.dry_run else plan.rehearsed()
    if not plan.running:
        answer = plan.without_trials(save=not options.dry_run)
        if answer.document["verdict"] == "unchanged" and not (options.base or answer.document["untested"]):
            answer = replace(answer, text=f"{answer.text}\nTo compare with an earlier commit, pass --base REF.")
        return show(answer, options)
    return conduct(plan, options, plan.dry_run, _question(plan))


def _policy(options: argparse.Namespace) -> Policy:
    return Policy(
        runs=options.runs or 1,
        confirm=not options.no_confirm,
        thorough=bool(options.thorough),
        alpha=options.alpha or Policy.alpha,
        confirm_improvements=bool(options.confirm_improvements),
        max_cost_increase=options.max_cost_increase,
    )


def _question(plan: Plan) -> str:
    files = [file for each in plan.running for file in each.setup.changed_files]
    if not files or any(file.behavioural for file in files):
        return ""
    return f"Only non-behavioral files changed ({', '.join(file.path for file in files)}). Run the evals anyway?"
