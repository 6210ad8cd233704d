"""Going on from the latest comparison of the same content, so that blame pays only for its search."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from eval_regression.codec import decode
from eval_regression.engine.identity import case_hash, full_case_hash
from eval_regression.errors import InputError
from eval_regression.results.record import CaseRecord, Header, Run
from eval_regression.runners.kinds import CLAUDE, SUBAGENTS
from eval_regression.selection.setup import Setup, set_up_comparison
from eval_regression.workflows.blame.job import Blame
from eval_regression.workflows.comparison.job import Comparison
from eval_regression.workspace.iteration import iterations
from eval_regression.workspace.layout import METADATA_FILE
from eval_regression.workspace.listing import Listing
from eval_regression.workspace.read import holds_comparison, read_own


def after_latest(comparison: Comparison, *, own_policy: bool) -> Blame:
    """Take over that comparison's runner and, unless the user chose their `own_policy`, its verdict flags."""
    setup = comparison.setup
    latest = None if setup.choices.fresh else _latest(setup)
    if latest is None:
        return Blame.after(comparison)
    folder, header = latest
    if header.old.content_hash != setup.sides[0].content_hash:
        setup = set_up_comparison(replace(setup.choices, base=header.base))
        comparison = replace(comparison, setup=setup)
    job = Blame.after(comparison if own_policy else replace(comparison, policy=header.policy))
    runner = setup.choices.runner
    if runner.runner or runner.command or header.runner not in (CLAUDE, SUBAGENTS):
        return job
    if setup.choices.in_steps:
        choices = replace(setup.choices, runner=replace(runner, runner=header.runner))
        return replace(job, setup=replace(setup, choices=choices))
    if header.runner == SUBAGENTS and job.policy == header.policy and runner.model in (None, header.new.model):
        return replace(job, earlier=_trials(folder, setup))
    return job


def _latest(setup: Setup) -> tuple[Listing, Header] | None:
    """With nothing uncommitted and no --base, a comparison of this version with any commit will do."""
    old, new = (side.content_hash for side in setup.sides)
    any_base = setup.unchanged and not setup.choices.base
    for iteration in reversed(iterations(Path(setup.workspace))):
        with suppress(InputError, OSError, ValueError):  # a damaged iteration is no reason not to blame
            if holds_comparison(folder := Listing.of(iteration.folder)):
                header = decode(Header, folder.json(METADATA_FILE)["comparison"])
                fits = header.old.content_hash != new if any_base else header.old.content_hash == old
                if fits and header.new.content_hash == new and not header.stopped:
                    return folder, header
    return None


def _trials(folder: Listing, setup: Setup) -> tuple[CaseRecord, ...]:
    """The saved trials of today's cases, or none if a case has changed since."""
    with suppress(InputError, KeyError):
        saved = {(each.case.id, each.content_hash): each for each in read_own(folder).cases}
        records = [(case, saved[case.id, case_hash(case)]) for case in setup.runnable]
        if all(each.full_hash in ("", full_case_hash(case)) for case, each in records):
            return tuple(CaseRecord(case, _reused(each.old), _reused(each.new)) for case, each in records)
    return ()


def _reused(runs: tuple[Run, ...]) -> tuple[Run, ...]:
    return tuple(replace(run, reused=True) for run in runs)
