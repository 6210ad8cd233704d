"""What is done for one target: reading the edit, comparing the versions, and blaming lines."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from eval_regression.codec import ONCE_INLINE
from eval_regression.credentials import Mask
from eval_regression.engine.identity import case_hash, full_case_hash
from eval_regression.engine.scheduler import Engine
from eval_regression.errors import InputError
from eval_regression.reports.result_json import result_json
from eval_regression.reports.save import save_metadata, save_reports
from eval_regression.results.record import CaseRecord, Header, Run
from eval_regression.results.result import Gate, Result
from eval_regression.runners.kinds import AGENTS, CLAUDE, SUBAGENTS
from eval_regression.selection.setup import Setup, set_up_comparison
from eval_regression.text import program
from eval_regression.trend.from_results import record_comparison, with_full_hashes
from eval_regression.verdict.evidence import Policy
from eval_regression.workflows.blame.job import Blame, Searched
from eval_regression.workflows.comparison.job import Comparison, keep_reads
from eval_regression.workflows.drafting.for_edit import Reading, keep, read_edit
from eval_regression.workflows.job import Session
from eval_regression.workspace.iteration import iterations, new_iteration
from eval_regression.workspace.layout import write_record, write_snapshot
from eval_regression.workspace.read import Listing, read_own, saved_header


@dataclass(frozen=True)
class Measured:
    reading: Reading
    cases: Sequence[CaseRecord]
    searched: Searched


@dataclass(frozen=True)
class Stages:
    setup: Setup
    policy: Policy
    gate: Gate = field(default_factory=Gate, metadata={ONCE_INLINE: True})
    record_trend: bool = True
    blames: bool = False
    earlier: tuple[CaseRecord, ...] = ()
    """The trials of a comparison on subagents, which a headless job cannot replay."""

    @property
    def blame_command(self) -> str:
        choices = self.setup.choices
        return Mask()(f"{program()} {shlex.join(['blame', *filter(None, [choices.target]), *choices.replay])}")

    def measure(self, engine: Engine, alone: bool = False) -> Measured:
        reading = read_edit(engine, self.setup, alone)
        setup = reading.setup
        policy = replace(self.policy, name_all=True) if self.blames else self.policy
        cases = self.earlier or Comparison(setup, policy, reading.claims).measure(engine)
        searched = Blame(setup, self.policy).search(engine, cases, not self.earlier) if self.blames else Searched()
        return Measured(reading, cases, searched)

    def conclude(self, measured: Measured, session: Session) -> Result:
        """Write the iteration's files and the trend's history."""
        reading, folder = measured.reading, session.iteration.folder
        setup = reading.setup
        session = replace(session, runner=SUBAGENTS) if self.earlier else session
        compared = Comparison(setup, self.policy, reading.claims).result(measured.cases, session)
        result = self._blamed(compared, measured.searched)
        keep(reading, result, folder)
        write_snapshot(folder, setup.old)
        write_record(folder, result.record)
        result = result.with_header(untested=(*result.header.untested, *keep_reads(setup, result.record)))
        # Drafted cases come and go with the edit, so they make no trend.
        if self.record_trend and not (setup.choices.draft or result.header.stopped):
            result = self._recorded(result)
        save_metadata(result, folder)
        save_reports(result, folder)
        return result.with_gate(self.gate)

    def without_trials(self) -> Result:
        return self._blamed(Comparison(self.setup, self.policy).without_trials(), Searched()).with_gate(self.gate)

    def save_break(self) -> Result:
        iteration = new_iteration(Path(self.setup.workspace))
        result = replace(self.without_trials(), folder=iteration.folder).with_header(iteration=iteration.number)
        save_metadata(result, iteration.folder)
        save_reports(result, iteration.folder)
        iteration.finish()
        return result

    def _blamed(self, result: Result, searched: Searched) -> Result:
        return Blame(self.setup, self.policy).added_to(result, searched) if self.blames else result

    def _recorded(self, result: Result) -> Result:
        """A verdict that was paid for is not withheld because the history cannot be written."""
        try:
            hashes = {each.case.id: each.full_hash for each in result.record.cases}
            record_comparison(Path(self.setup.top), with_full_hashes(result_json(result), hashes))
        except (InputError, OSError) as error:
            return result.with_header(notes=(*result.header.notes, f"The trend was not recorded: {error}"))
        return result


def after_latest(job: Stages, *, own_policy: bool) -> Stages:
    """Take over the latest comparison's runner and intent and, unless the user has an `own_policy`, its policy."""
    setup = job.setup
    latest = None if setup.choices.fresh else _latest(setup)
    if latest is None:
        return job
    folder, header = latest
    if header.old.content_hash != setup.sides[0].content_hash:
        again = (*setup.choices.again, f"--base={header.base}")
        setup = set_up_comparison(replace(setup.choices, base=header.base, again=again))
    if header.intent and not setup.choices.intent:
        was_given = "--intent" in (header.arguments or "")  # or else --base brings it from the commits
        again = (*setup.choices.again, *([f"--intent={header.intent}"] if was_given else []))
        setup = replace(setup, choices=replace(setup.choices, intent=header.intent, again=again))
    job = replace(job, setup=setup, policy=job.policy if own_policy else header.policy)
    runner = setup.choices.runner
    if runner.runner or runner.command or header.runner not in (CLAUDE, SUBAGENTS, *AGENTS):
        return job
    if setup.choices.in_steps or header.runner in AGENTS:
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
        if header := saved_header(iteration.folder):
            fits = header.old.content_hash != new if any_base else header.old.content_hash == old
            if fits and header.new.content_hash == new and not header.stopped:
                return Listing.of(iteration.folder), header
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
