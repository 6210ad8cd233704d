"""The job that names the lines behind each regression: the comparison, replayed if it can be, and then the search."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from eval_regression.codec import ONCE_INLINE
from eval_regression.credentials import Mask
from eval_regression.engine.scheduler import Engine
from eval_regression.files import write_atomically
from eval_regression.results.gate import Gate
from eval_regression.results.record import Attribution, Blamed, CaseRecord, Certainty, Run, RunCounts
from eval_regression.runners.kinds import SUBAGENTS
from eval_regression.selection.setup import Setup
from eval_regression.text import one_line
from eval_regression.verdict.counts import count_finishing
from eval_regression.verdict.decide import decide
from eval_regression.verdict.evidence import Policy
from eval_regression.verdict.findings import Reason, Status
from eval_regression.versions.hunks import Hunk, split_edit
from eval_regression.workflows.answer import Answer
from eval_regression.workflows.blame.patch import NoPatch, undoing_patch
from eval_regression.workflows.blame.search import Conclusion, Search
from eval_regression.workflows.blame.trials import Inquest, Inquiry
from eval_regression.workflows.comparison.job import Comparison
from eval_regression.workflows.comparison.likely_causes import excerpts
from eval_regression.workflows.job import Session

PATCH_FILE = "undo-culprits.patch"

_NOTES = {
    Conclusion.ALONE: "Undoing this change mends it.",
    Conclusion.EACH: "Undoing all of these changes mends it, and none of them can be left in.",
    Conclusion.TOGETHER: "These changes break it only together, so undoing any one mends it.",
    Conclusion.IN_PART: "Undoing this change mends it, but it breaks it only along with other parts of the edit.",
    Conclusion.NOISE: "The results were too noisy to confirm any of these.",
    Conclusion.ERRORS: "The versions that would single these out do not load, or their trials end in errors.",
    Conclusion.UNFINISHED: "The search was stopped with these left.",
    Conclusion.NO_DROP: "Fresh runs did not bear the regression out, so no change was tested.",
}


@dataclass(frozen=True)
class Measured:
    cases: Sequence[CaseRecord]
    hunks: Sequence[Hunk]
    inquiries: Sequence[Inquiry]
    runs: Sequence[Run]
    """Those of the search."""


@dataclass(frozen=True)
class Blame:
    setup: Setup
    policy: Policy
    gate: Gate = field(default_factory=Gate, metadata={ONCE_INLINE: True})
    record_trend: bool = True
    earlier: tuple[CaseRecord, ...] = ()
    """The trials of a comparison on subagents, which a headless job cannot replay."""

    @staticmethod
    def after(comparison: Comparison) -> "Blame":
        return Blame(comparison.setup, comparison.policy, comparison.gate, comparison.record_trend)

    @property
    def comparison(self) -> Comparison:
        return Comparison(self.setup, self.policy, self.gate, self.record_trend)

    def measure(self, engine: Engine) -> Measured:
        old, new = self.setup.old, self.setup.new
        naming_all = replace(self.comparison, policy=replace(self.policy, name_all=True))
        cases, hunks = self.earlier or naming_all.measure(engine), split_edit(old, new)
        inquiries = list(self._inquiries(cases, len(hunks)))
        return Measured(cases, hunks, inquiries, Inquest(engine, old, new, hunks).conduct(inquiries))

    def conclude(self, measured: Measured, session: Session) -> Answer:
        comparison = self.comparison
        result = comparison.result(measured.cases, replace(session, runner=SUBAGENTS) if self.earlier else session)
        try:
            saved, remark = self._save_patch(measured, session.iteration.folder), ""
        except NoPatch as reason:
            saved, remark = None, f" Undo it by hand. There is no patch: {one_line(str(reason))}."
        blamed = Blamed(self.setup.top, RunCounts.of(measured.runs), str(saved) if saved else None)
        attributions = Mask()(tuple(self._attributions(measured, remark)))
        return comparison.publish(result.with_header(attributions=attributions, blamed=blamed))

    def unchanged(self) -> Answer:
        return self.comparison.answer(self.comparison.unchanged_result().with_header(blamed=Blamed(self.setup.top)))

    def _inquiries(self, cases: Sequence[CaseRecord], hunks: int) -> Iterator[Inquiry]:
        policy = self.policy
        confirmed = policy.confirm and not self.earlier  # another runner has to show the drop for itself
        for record, finding in zip(cases, decide([each.evidence() for each in cases], policy).cases, strict=True):
            if finding.status is Status.REGRESSION and finding.reason is Reason.STOPPED_FINISHING:
                count = count_finishing(record.evidence(), policy.runs)
                yield Inquiry(record.case, "", Search(hunks, count.old.tally, count.new.tally, confirmed))
                continue
            for assertion, each in zip(record.case.assertions, finding.assertions, strict=True):
                if each.status is Status.REGRESSION:
                    yield Inquiry(record.case, assertion.id, Search(hunks, each.old, each.new, confirmed))

    def _attributions(self, measured: Measured, about_the_patch: str) -> Iterator[Attribution]:
        shown = excerpts(self.setup.old, self.setup.new, measured.hunks)
        for inquiry in measured.inquiries:
            finding = inquiry.search.finding
            certainty = Certainty.CONFIRMED if finding.outcome.confirmed else Certainty.CANDIDATES
            hunks = tuple(shown[at] for at in finding.hunks)
            note = _NOTES[finding.outcome] + (about_the_patch if finding.outcome.confirmed else "")
            for assertion in inquiry.case.assertions:
                if inquiry.assertion in ("", assertion.id):
                    yield Attribution(inquiry.case.id, assertion.id, certainty, hunks, note)

    def _save_patch(self, measured: Measured, folder: Path) -> Path | None:
        findings = [inquiry.search.finding for inquiry in measured.inquiries]
        guilty = {measured.hunks[at] for finding in findings if finding.outcome.confirmed for at in finding.hunks}
        if not guilty:
            return None
        write_atomically(folder / PATCH_FILE, undoing_patch(self.setup, guilty))
        return folder / PATCH_FILE
