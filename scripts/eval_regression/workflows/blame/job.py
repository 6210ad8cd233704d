"""The job that names the lines behind each regression: the comparison, replayed if it can be, and then the search."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from eval_regression.codec import ONCE_INLINE, decode
from eval_regression.credentials import Mask
from eval_regression.edit.hunks import patch
from eval_regression.edit.parts import Part
from eval_regression.engine.identity import case_hash, full_case_hash
from eval_regression.engine.scheduler import Engine
from eval_regression.errors import InputError
from eval_regression.files import write_atomically
from eval_regression.results.gate import Gate
from eval_regression.results.record import Attribution, Blamed, CaseRecord, Certainty, Header, Run, RunCounts
from eval_regression.runners.kinds import CLAUDE, SUBAGENTS
from eval_regression.selection.setup import Setup, set_up_comparison
from eval_regression.text import one_line
from eval_regression.verdict.counts import count_finishing
from eval_regression.verdict.decide import decide
from eval_regression.verdict.evidence import Policy
from eval_regression.verdict.findings import Reason, Status
from eval_regression.versions.git import Repository
from eval_regression.versions.version import Version
from eval_regression.workflows.answer import Answer
from eval_regression.workflows.blame.search import Conclusion, Search
from eval_regression.workflows.blame.trials import Inquiry, investigate
from eval_regression.workflows.comparison.job import Comparison
from eval_regression.workflows.comparison.likely_causes import excerpt
from eval_regression.workflows.job import Session
from eval_regression.workspace.iteration import iterations
from eval_regression.workspace.layout import METADATA_FILE
from eval_regression.workspace.read import Listing, holds_comparison, read_own


class NoPatch(Exception):
    """Its text is the reason."""


def undoing_patch(setup: Setup, guilty: Iterable[Part]) -> bytes:
    new, mended = setup.new, setup.edit.undoing(guilty)
    paths = sorted(path for path in {*new.files, *mended.files} if new.files.get(path) != mended.files.get(path))
    places = {path: _on_disk(Path(setup.top), new.repository_path(path)) for path in paths}
    _refuse_new_links(setup, places)
    text = patch(_placed(new, places), _placed(mended, places))
    if Mask()(text) != text:
        raise NoPatch("it would hold a credential from the environment, and would not apply with that masked")
    return text


def _on_disk(top: Path, path: str) -> str:
    """Where the file really is: git patches nothing through a link."""
    return Path(os.path.relpath((top / path).resolve(), top)).as_posix()


def _refuse_new_links(setup: Setup, places: Mapping[str, str]) -> None:
    """Behind a link that the edit added or turned lies a file whose own past is not the old version's."""
    linked = {path: place for path, place in places.items() if place != setup.new.repository_path(path)}
    if not linked:
        return
    with Repository(Path(setup.top)) as repository:
        before = repository.tree(setup.base or "HEAD")
        for path, place in linked.items():
            was = before.resolve(setup.old.repository_path(path))
            if was != place and (was or before.resolve(place)):
                link = setup.new.repository_path(path)
                raise NoPatch(f"the edit made {link} lead to {place}, and a patch would change that file, not the link")


def _placed(version: Version, places: Mapping[str, str]) -> Version:
    return Version(version.name, "", {places[path]: file for path, file in version.files.items() if path in places})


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
        naming_all = replace(self.comparison, policy=replace(self.policy, name_all=True))
        cases, edit = self.earlier or naming_all.measure(engine), self.setup.edit
        inquiries = list(self._inquiries(cases, len(edit.parts)))
        return Measured(cases, inquiries, investigate(engine, edit, inquiries))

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
        shown = list(map(excerpt, self.setup.edit.parts))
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
        guilty = {
            self.setup.edit.parts[at] for finding in findings if finding.outcome.confirmed for at in finding.hunks
        }
        if not guilty:
            return None
        write_atomically(folder / PATCH_FILE, undoing_patch(self.setup, guilty))
        return folder / PATCH_FILE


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
