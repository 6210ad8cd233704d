"""The stage that names the lines behind each regression of a comparison."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from eval_regression.credentials import Mask
from eval_regression.edit.hunks import patch
from eval_regression.edit.parts import Part
from eval_regression.engine.scheduler import Engine
from eval_regression.files import write_atomically
from eval_regression.results.record import Attribution, Blamed, CaseRecord, Certainty, Run, RunCounts
from eval_regression.results.result import Result
from eval_regression.selection.setup import Setup
from eval_regression.text import one_line
from eval_regression.verdict.counts import count_finishing
from eval_regression.verdict.decide import decide
from eval_regression.verdict.evidence import Policy
from eval_regression.verdict.findings import Reason, Status
from eval_regression.versions.git import Repository
from eval_regression.versions.version import Version
from eval_regression.workflows.blame.search import Conclusion, Search
from eval_regression.workflows.blame.trials import Inquiry, investigate
from eval_regression.workflows.comparison.likely_causes import excerpt


class NoPatch(Exception):
    """Its text is the reason."""


def undoing_patch(setup: Setup, guilty: Iterable[Part]) -> bytes:
    new, mended = setup.new, setup.edit.undoing(guilty)
    paths = sorted(path for path in {*new.files, *mended.files} if new.files.get(path) != mended.files.get(path))
    places = {path: _on_disk(Path(setup.top), new.repository_path(path)) for path in paths}
    _refuse_new_links(setup, places)
    text = patch(_placed(new, places), _placed(mended, places))
    if Mask()(text) != text:
        raise NoPatch("it would hold a credential, and would not apply with that masked")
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

_READ = "The drafter foresaw this side effect from these lines, so no search was run."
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
class Searched:
    inquiries: Sequence[Inquiry] = ()
    runs: Sequence[Run] = ()


@dataclass(frozen=True)
class Blame:
    setup: Setup
    policy: Policy

    def search(self, engine: Engine, cases: Sequence[CaseRecord], same_runner: bool) -> Searched:
        """Another runner than the comparison's has to show the drop for itself."""
        inquiries = list(self._inquiries(cases, self.policy.confirm and same_runner))
        return Searched(inquiries, investigate(engine, self.setup.edit, inquiries))

    def added_to(self, result: Result, searched: Searched) -> Result:
        """Also writes the patch, if there is a culprit."""
        parts = {part.id: part for part in self.setup.edit.parts}
        known = [
            (each, parts[aim.part]) for each in result.having(Status.REGRESSION) if (aim := each.case.aim) and aim.part
        ]
        try:
            saved, remark = result.folder and self._save_patch(searched, [part for _, part in known], result.folder), ""
        except NoPatch as reason:
            saved, remark = None, f" Undo it by hand. There is no patch: {one_line(str(reason))}."
        blamed = Blamed(self.setup.top, RunCounts.of(searched.runs), str(saved) if saved else None)
        read = (
            Attribution(each.case.id, each.assertion.id, Certainty.CONFIRMED, (excerpt(part),), _READ + remark)
            for each, part in known
        )
        return result.with_header(attributions=Mask()((*self._attributions(searched, remark), *read)), blamed=blamed)

    def _inquiries(self, cases: Sequence[CaseRecord], confirmed: bool) -> Iterator[Inquiry]:
        policy, hunks = self.policy, len(self.setup.edit.parts)
        for record, finding in zip(cases, decide([each.evidence() for each in cases], policy).cases, strict=True):
            if record.case.aim and record.case.aim.part:
                continue
            if finding.status is Status.REGRESSION and finding.reason is Reason.STOPPED_FINISHING:
                count = count_finishing(record.evidence(), policy.runs)
                yield Inquiry(record.case, "", Search(hunks, count.old.tally, count.new.tally, confirmed))
                continue
            for assertion, each in zip(record.case.assertions, finding.assertions, strict=True):
                if each.status is Status.REGRESSION:
                    yield Inquiry(record.case, assertion.id, Search(hunks, each.old, each.new, confirmed))

    def _attributions(self, searched: Searched, about_the_patch: str) -> Iterator[Attribution]:
        shown = list(map(excerpt, self.setup.edit.parts))
        for inquiry in searched.inquiries:
            finding = inquiry.search.finding
            certainty = Certainty.CONFIRMED if finding.outcome.confirmed else Certainty.CANDIDATES
            hunks = tuple(shown[at] for at in finding.hunks)
            note = _NOTES[finding.outcome] + (about_the_patch if finding.outcome.confirmed else "")
            for assertion in inquiry.case.assertions:
                if inquiry.assertion in ("", assertion.id):
                    yield Attribution(inquiry.case.id, assertion.id, certainty, hunks, note)

    def _save_patch(self, searched: Searched, known: Sequence[Part], folder: Path) -> Path | None:
        findings = [inquiry.search.finding for inquiry in searched.inquiries]
        guilty = {
            self.setup.edit.parts[at] for finding in findings if finding.outcome.confirmed for at in finding.hunks
        }
        guilty.update(known)
        if not guilty:
            return None
        write_atomically(folder / PATCH_FILE, undoing_patch(self.setup, guilty))
        return folder / PATCH_FILE
