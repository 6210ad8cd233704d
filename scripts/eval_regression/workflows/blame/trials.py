"""Carrying out the searches for several regressions in shared rounds, and on shared trials."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from eval_regression.edit.parts import Edit
from eval_regression.engine.drive import Batch, Batches, Driver
from eval_regression.engine.scheduler import Engine
from eval_regression.results.record import Run
from eval_regression.suite.model import Case
from eval_regression.text import counted
from eval_regression.trial import Ending
from eval_regression.versions.manifests import plugin_settings, skills_of
from eval_regression.versions.version import Version
from eval_regression.workflows.blame.search import Passed, Search, Undone, usual_runs
from eval_regression.workspace.cache import Slot

_MOST_LEADS = 3
_WAVE_GROWTH = 4


@dataclass(frozen=True)
class Inquiry:
    """One regression and its search."""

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
                runs = yield Batch([(each, self.case) for each in versions if each], "Narrowing down", notice)
                if None in runs:
                    return
                marks = (self._passed(run) for run in runs if run)
                versions = list(map(undoing, steps.send([next(marks) if each else None for each in versions])))

    def _passed(self, run: Run) -> Passed:
        finished = run.trial.ending is Ending.FINISHED
        if not self.assertion:
            return None if run.trial.ending is Ending.LOST else finished
        return run.trial.grades[self.assertion].passed if finished else None


def investigate(engine: Engine, edit: Edit, inquiries: Sequence[Inquiry]) -> list[Run]:
    """Run rounds until every search has ended or the job is stopped, and return their trials."""
    if not inquiries:
        return []

    @lru_cache(maxsize=64)
    def undoing(undone: Undone) -> Version | None:
        version = edit.undoing(edit.parts[at] for at in undone)
        return None if 0 < len(undone) < len(edit.parts) and _is_torn(edit, version) else version

    def slot(_: Version, case: Case, number: int) -> Slot:
        return engine.series("blame", case, (edit.old, edit.new)).slot(number)

    driver = Driver(engine, slot, expected=usual_runs(len(edit.parts), len({each.case.id for each in inquiries})))
    notice = (
        f"Looking for the cause of {counted(len(inquiries), 'regression')} in "
        f"{counted(len(edit.parts), 'change')}, which takes roughly {driver.expected} runs in all."
    )
    for wave in _waves(inquiries):
        cures = Counter(each.search.cure for each in inquiries if each.search.cure)
        leads = [cure for cure, _ in cures.most_common(_MOST_LEADS)]
        driver.drive(each.batches(undoing, leads, notice) for each in wave)
    answered = {each.case.id for each in inquiries if each.search.finding.outcome.confirmed}
    driver.forget_unfinished(lambda request: request.case.id not in answered)
    return driver.runs


def _waves(inquiries: Sequence[Inquiry]) -> Iterator[list[Inquiry]]:
    """One case, then ever more at once, so that most can start from a known culprit and yet rounds stay few.

    A case's assertions stay together: they share trials, and those that gave a lead could not also confirm it.
    """
    cases, size = list(dict.fromkeys(each.case.id for each in inquiries)), 1
    while cases:
        wave, cases, size = set(cases[:size]), cases[size:], size * _WAVE_GROWTH
        yield [each for each in inquiries if each.case.id in wave]


def _is_torn(edit: Edit, version: Version) -> bool:
    """Whether undoing only part of the edit left something that plainly cannot load."""
    if skills_of(edit.old) and skills_of(edit.new) and not skills_of(version):
        return True
    return any(
        plugin_settings(edit.new.files[path].content) and not plugin_settings(file.content)
        for path, file in version.files.items()
        if path.endswith(".json") and file not in edit.files(path)
    )
