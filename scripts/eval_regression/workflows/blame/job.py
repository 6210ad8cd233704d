"""The stage that names the lines behind each regression of a comparison."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from eval_regression.credentials import Mask
from eval_regression.edit.parts import Edit, Part
from eval_regression.engine.scheduler import Batches, Driver, Engine, Round
from eval_regression.files import write_atomically
from eval_regression.messages import counted, one_line
from eval_regression.results.record import Attribution, Blamed, CaseRecord, Certainty, Run, RunCounts
from eval_regression.results.result import Result
from eval_regression.selection.setup import Setup
from eval_regression.suite.model import Case
from eval_regression.trial import Ending
from eval_regression.verdict.counts import count_finishes
from eval_regression.verdict.decide import decide
from eval_regression.verdict.evidence import Policy
from eval_regression.verdict.findings import Reason, Status
from eval_regression.versions.git import Repository
from eval_regression.versions.version import Version, patch, plugin_settings
from eval_regression.workflows.blame.search import Conclusion, Passed, Search, Undone, usual_runs
from eval_regression.workflows.comparison.job import excerpt
from eval_regression.workspace.cache import Slot

PATCH_FILE = "undo-culprits.patch"
_Cause = tuple[Attribution, Sequence[Part]]  # with the parts that the patch undoes for it
_MOST_LEADS = 3
_WAVE_GROWTH = 4
_NAMED = "No run tested these lines alone."


@dataclass(frozen=True)
class Inquiry:
    case: Case
    assertion: str
    """Its id, or empty where the case stopped finishing."""
    search: Search

    def batches(self, undoing: Callable[[Undone], Version | None], leads: Sequence[Undone], notice: str) -> Batches:
        """A version that cannot load counts as an error, with no trial."""
        steps = self.search.steps(leads)
        with suppress(StopIteration):
            versions = list(map(undoing, next(steps)))
            while True:
                runs = yield [(each, self.case) for each in versions if each], Round("Narrowing down", notice)
                if None in runs:
                    return
                marks = (self._passed(run) for run in runs if run)
                versions = list(map(undoing, steps.send([next(marks) if each else None for each in versions])))

    def _passed(self, run: Run) -> Passed:
        trial = run.trial
        if not self.assertion:
            return None if trial.ending is Ending.LOST else trial.finished
        return trial.grades[self.assertion].passed if trial.finished else None


@dataclass(frozen=True)
class Searched:
    inquiries: Sequence[Inquiry] = ()
    runs: Sequence[Run] = ()


def search_causes(engine: Engine, edit: Edit, policy: Policy, cases: Sequence[CaseRecord], confirmed: bool) -> Searched:
    """All searches share their rounds and trials. Unless the drops are `confirmed`, each first has to show its own."""
    if not (inquiries := list(_inquiries(len(edit.parts), policy, cases, confirmed))):
        return Searched()

    @lru_cache(maxsize=64)
    def undoing(undone: Undone) -> Version | None:
        version = edit.undoing(edit.parts[at] for at in undone)
        return None if 0 < len(undone) < len(edit.parts) and _is_torn(edit, version) else version

    def slot(_: Version, case: Case, number: int) -> Slot:
        return engine.series("blame", case, (edit.old, edit.new)).slot(number)

    driver = Driver(engine, slot, expected=usual_runs(len(edit.parts), len({each.case.id for each in inquiries})))
    sought = f"{counted(len(inquiries), 'regression')} in {counted(len(edit.parts), 'change')}"
    notice = f"Looking for the cause of {sought}, which takes roughly {driver.expected} runs in all."
    for wave in _waves(inquiries):
        cures = Counter(each.search.cure for each in inquiries if each.search.cure)
        leads = [cure for cure, _ in cures.most_common(_MOST_LEADS)]
        driver.drive(each.batches(undoing, leads, notice) for each in wave)
    answered = {each.case.id for each in inquiries if each.search.finding.outcome.confirmed}
    driver.forget_unfinished(lambda request: request.case.id not in answered)
    return Searched(inquiries, driver.runs)


def _waves(inquiries: Sequence[Inquiry]) -> Iterator[list[Inquiry]]:
    """One case, then ever more, so most start from a known culprit. A case's assertions share trials, so stay whole."""
    cases, size = list(dict.fromkeys(each.case.id for each in inquiries)), 1
    while cases:
        wave, cases, size = set(cases[:size]), cases[size:], size * _WAVE_GROWTH
        yield [each for each in inquiries if each.case.id in wave]


def _is_torn(edit: Edit, version: Version) -> bool:
    """Whether undoing only part of the edit left something that plainly cannot load."""
    if edit.old.skills and edit.new.skills and not version.skills:
        return True
    mixed = {at: file for at, file in version.files.items() if at.endswith(".json") and file not in edit.files(at)}
    return any(plugin_settings(edit.new.files[at].content) and not plugin_settings(mixed[at].content) for at in mixed)


def with_causes(result: Result, setup: Setup, searched: Searched) -> Result:
    causes, saved, remark = list(_causes(result, setup.edit.parts, searched.inquiries)), None, ""
    guilty = {part for _, parts in causes for part in parts}
    try:
        if guilty and result.folder:
            write_atomically(result.folder / PATCH_FILE, _undoing_patch(setup, guilty))
            saved = str(result.folder / PATCH_FILE)
    except NoPatch as reason:
        remark = f" Undo it by hand. There is no patch: {one_line(str(reason))}."
    attributions = tuple(replace(each, note=each.note + remark) if parts else each for each, parts in causes)
    blamed = Blamed(setup.top, RunCounts.of(searched.runs), saved)
    return result.with_header(attributions=Mask()(attributions), blamed=blamed)


def _inquiries(hunks: int, policy: Policy, cases: Sequence[CaseRecord], confirmed: bool) -> Iterator[Inquiry]:
    for record, finding in zip(cases, decide([each.evidence() for each in cases], policy).cases, strict=True):
        if record.case.aim and record.case.aim.part:
            continue
        if finding.status is Status.REGRESSION and finding.reason is Reason.STOPPED_FINISHING:
            count = count_finishes(record.evidence(), policy.runs)
            yield Inquiry(record.case, "", Search(hunks, count.old.tally, count.new.tally, confirmed))
            continue
        for assertion, each in zip(record.case.assertions, finding.assertions, strict=True):
            if each.status is Status.REGRESSION:
                yield Inquiry(record.case, assertion.id, Search(hunks, each.old, each.new, confirmed))


def _causes(result: Result, parts: Sequence[Part], inquiries: Sequence[Inquiry]) -> Iterator[_Cause]:
    for inquiry in inquiries:
        finding = inquiry.search.finding
        named, confirmed = [parts[at] for at in finding.hunks], finding.outcome.confirmed
        certainty, shown = Certainty.CONFIRMED if confirmed else Certainty.CANDIDATES, tuple(map(excerpt, named))
        for name in [inquiry.assertion] if inquiry.assertion else [each.id for each in inquiry.case.assertions]:
            cause = Attribution(inquiry.case.id, name, certainty, shown, finding.outcome.value)
            yield cause, named if confirmed else ()
    alone = len(parts) == 1  # then the comparison's own versions differed in that part only
    certainty, note = (Certainty.CONFIRMED, Conclusion.ALONE.value) if alone else (Certainty.NAMED, _NAMED)
    for each in result.having(Status.REGRESSION):
        if named := [part for part in parts if each.case.aim and part.id == each.case.aim.part]:
            shown = tuple(map(excerpt, named))
            yield Attribution(each.case.id, each.assertion.id, certainty, shown, note), named


class NoPatch(Exception):
    """Its text is the reason."""


def _undoing_patch(setup: Setup, guilty: Iterable[Part]) -> bytes:
    top, new, mended = Path(setup.top), setup.new, setup.edit.undoing(guilty)
    paths = sorted(path for path in {*new.files, *mended.files} if new.files.get(path) != mended.files.get(path))
    # Where each file really is: git patches nothing through a link.
    real = {path: (top / new.repository_path(path)).resolve() for path in paths}
    places = {path: Path(os.path.relpath(file, top)).as_posix() for path, file in real.items()}
    if linked := {path: place for path, place in places.items() if place != new.repository_path(path)}:
        _refuse_new_links(setup, linked)

    def placed(version: Version) -> Version:
        return Version(version.name, "", {places[path]: file for path, file in version.files.items() if path in places})

    text = patch(placed(new), placed(mended))
    if Mask()(text) != text:
        raise NoPatch("it would hold a credential, and would not apply with that masked")
    return text


def _refuse_new_links(setup: Setup, linked: Mapping[str, str]) -> None:
    """Behind a link that the edit added or turned lies a file whose own past is not the old version's."""
    with Repository(Path(setup.top)) as repository:
        before = repository.tree(setup.base or "HEAD")
        for path, place in linked.items():
            was = before.resolve(setup.old.repository_path(path))
            if was != place and (was or before.resolve(place)):
                link = setup.new.repository_path(path)
                raise NoPatch(f"the edit made {link} lead to {place}, and a patch would change that file, not the link")
