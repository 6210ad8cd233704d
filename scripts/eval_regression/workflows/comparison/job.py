"""Comparing two versions of one target: did the edit break anything?"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from eval_regression.credentials import Mask
from eval_regression.edit.weight import Weights, weigh
from eval_regression.engine.identity import case_hash, full_case_hash
from eval_regression.engine.scheduler import Engine
from eval_regression.results.record import CaseRecord, Claim, Header, Record, RunCounts, model_of
from eval_regression.results.result import Result, decide_record
from eval_regression.selection.setup import Setup
from eval_regression.selection.suites import skip_reason
from eval_regression.text import timestamp
from eval_regression.verdict.evidence import Policy
from eval_regression.verdict.findings import Status
from eval_regression.workflows.comparison.gaming import gaming_warnings
from eval_regression.workflows.comparison.likely_causes import guesses
from eval_regression.workflows.comparison.seen import coverage_of
from eval_regression.workflows.comparison.trials import compare
from eval_regression.workflows.job import Session


@dataclass(frozen=True)
class Comparison:
    setup: Setup
    policy: Policy
    claims: tuple[Claim, ...] | None = None

    def measure(self, engine: Engine) -> list[CaseRecord]:
        meant = {(each.case, each.assertion) for each in self.claims or () if each.meant}
        return compare(engine, self.setup, self.policy, meant)

    def without_trials(self) -> Result:
        """When the two versions are the same, or the new one is broken."""
        return decide_record(Mask()(Record(replace(self._header(), unchanged=self.setup.unchanged), ())), None)

    def result(self, measured: Sequence[CaseRecord], session: Session) -> Result:
        ran = {item.case.id: item for item in measured}
        cases = tuple(
            replace(
                ran.get(case.id, CaseRecord(case)),
                skipped=skip_reason(case),
                content_hash=case_hash(case),
                full_hash=full_case_hash(case),
            )
            for case in self.setup.cases
        )
        header, (parts, unseen) = self._header(), coverage_of(self.setup, measured, session.runner)
        header = replace(
            header,
            old=replace(header.old, model=model_of(run for item in cases for run in item.old)),
            new=replace(header.new, model=model_of(run for item in cases for run in item.new)),
            timestamp=session.moment or header.timestamp,
            iteration=session.iteration.number,
            runner=session.runner,
            judge=session.judge,
            notes=(*header.notes, *session.notes(self.setup)),
            parts=parts,
            untested=(*header.untested, *(() if session.stopped else unseen)),
            stopped=session.stopped,
            paused=session.paused,
            spent=session.meter.spent,
            other_runs=self.setup.other_runs + RunCounts(executed=sum(each.unused for each in measured)),
        )
        result = decide_record(Mask()(Record(header, cases)), session.iteration.folder)
        old, new, rates = self.setup.old, self.setup.new, (result.findings.old_rate, result.findings.new_rate)
        # A rise that noise could have made is no sign of gaming.
        steady = result.counts[Status.IMPROVEMENT] and not result.counts[Status.FLAKY] and not header.stopped
        written = [case for case in self.setup.runnable if not case.aim]
        gaming = gaming_warnings(old, new, written, *rates) if steady else ()
        attributions, notes = Mask()((guesses(result, self.setup.edit), (*header.notes, *gaming)))
        return result.with_header(attributions=attributions, notes=notes)

    def _header(self) -> Header:
        setup = self.setup
        return Header(
            setup.target.name,
            *setup.sides,
            timestamp=timestamp(),
            path=setup.target.path,
            root=setup.target.root,
            base=setup.base,
            policy=self.policy,
            partial=setup.partial,
            changed_files=setup.changed_files,
            suite_changes=setup.suite_changes,
            notes=setup.notes,
            untested=setup.untested,
            breaks=setup.breaks,
            accepted=setup.accepted,
            claims=self.claims,
            intent=setup.choices.intent,
            weight=Weights(weigh(setup.old), weigh(setup.new)),
            arguments=shlex.join([*filter(None, [setup.choices.target]), *setup.choices.again]),
        )
