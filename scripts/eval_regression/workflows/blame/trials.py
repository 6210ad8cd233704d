"""Carrying out the searches for several regressions in shared rounds, and on shared trials."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from eval_regression.edit.parts import Edit
from eval_regression.engine.scheduler import Engine
from eval_regression.engine.trials import Request
from eval_regression.results.record import Run
from eval_regression.suite.model import Case
from eval_regression.text import counted
from eval_regression.trial import Ending
from eval_regression.versions.manifests import plugin_settings, skills_of
from eval_regression.versions.version import Version
from eval_regression.workflows.blame.search import Mark, Search, Undone, usual_runs

_MOST_LEADS = 3
_WAVE_GROWTH = 4

_TrialName = tuple[str, str, int]
"""The case, the version's digest, and the trial's number among theirs."""


@dataclass
class Inquiry:
    """One regression and its search."""

    case: Case
    assertion: str
    """Its id, or empty where the case stopped finishing."""
    search: Search
    seen: Counter[str] = field(default_factory=Counter)
    """Each search reads a version's trials in order. So assertions share them, and yet each trial is new to each."""

    def next_trial(self, version: Version) -> _TrialName:
        self.seen[version.digest] += 1
        return self.case.id, version.digest, self.seen[version.digest]

    def mark(self, run: Run | None) -> Mark:
        if run is None or run.trial.ending is Ending.LOST:
            return None
        finished = run.trial.ending is Ending.FINISHED
        if not self.assertion:
            return finished
        return run.trial.grades[self.assertion].passed if finished else None


def _waves(inquiries: Sequence[Inquiry]) -> Iterator[list[Inquiry]]:
    """One case, then ever more at once, so that most can start from a known culprit and yet rounds stay few.

    A case's assertions stay together: they share trials, and those that gave a lead could not also confirm it.
    """
    cases, size = list(dict.fromkeys(each.case.id for each in inquiries)), 1
    while cases:
        wave, cases, size = set(cases[:size]), cases[size:], size * _WAVE_GROWTH
        yield [each for each in inquiries if each.case.id in wave]


class Inquest:
    def __init__(self, engine: Engine, edit: Edit) -> None:
        self._engine = engine
        self._edit, self._old, self._new, self._hunks = edit, edit.old, edit.new, edit.parts
        self._version = lru_cache(maxsize=64)(self._undo)
        self._trials: dict[_TrialName, tuple[Request, Run]] = {}
        self._notice, self._expected = "", 0

    def conduct(self, inquiries: Sequence[Inquiry]) -> list[Run]:
        """Run rounds until every search has ended or the job is stopped, and return their trials."""
        if not inquiries:
            return []
        self._expected = usual_runs(len(self._hunks), len({each.case.id for each in inquiries}))
        self._notice = (
            f"Looking for the cause of {counted(len(inquiries), 'regression')} in "
            f"{counted(len(self._hunks), 'change')}, which takes roughly {self._expected} runs in all."
        )
        for wave in _waves(inquiries):
            cures = Counter(each.search.cure for each in inquiries if each.search.cure)
            self._search(wave, [cure for cure, _ in cures.most_common(_MOST_LEADS)])
        answered = {each.case.id for each in inquiries if each.search.finding.outcome.confirmed}
        self._engine.forget_unfinished(each for each in self._trials.values() if each[0].case.id not in answered)
        return [run for _, run in self._trials.values()]

    def _search(self, inquiries: Sequence[Inquiry], leads: Sequence[Undone]) -> None:
        series = {each.case.id: self._engine.series("blame", each.case, (self._old, self._new)) for each in inquiries}
        steps = [each.search.steps(leads) for each in inquiries]
        wanted = {at: versions for at, step in enumerate(steps) if (versions := next(step, None))}
        while wanted:
            requests, names = {}, {}
            for at, versions in wanted.items():
                case = inquiries[at].case
                names[at] = [inquiries[at].next_trial(self._version(undone)) for undone in versions]
                for name, version in zip(names[at], map(self._version, versions), strict=True):
                    if name not in self._trials and not self._is_torn(version):
                        requests[name] = Request(version, case, series[case.id].slot(name[2]), derived=True)
            if not self._run(requests):
                break
            self._notice, wanted = "", {}
            for at, asked in names.items():
                marks = [inquiries[at].mark(self._trials[n][1]) if n in self._trials else None for n in asked]
                try:
                    wanted[at] = steps[at].send(marks)
                except StopIteration:
                    continue

    def _run(self, requests: dict[_TrialName, Request]) -> bool:
        to_come = max(0, self._expected - len(self._trials) - len(requests))
        runs = self._engine.gather(requests, "Narrowing down", self._notice, further=True, to_come=to_come)
        self._trials |= {name: (requests[name], run) for name, run in runs.items()}
        return len(runs) == len(requests)

    def _undo(self, undone: Undone) -> Version:
        return self._edit.undoing(self._hunks[at] for at in undone)

    def _is_torn(self, version: Version) -> bool:
        """Whether undoing only part of the edit left something that plainly cannot load."""
        if version.digest in (self._old.digest, self._new.digest):
            return False
        if skills_of(self._old) and skills_of(self._new) and not skills_of(version):
            return True
        return any(
            plugin_settings(self._new.files[path].content) and not plugin_settings(file.content)
            for path, file in version.files.items()
            if path.endswith(".json") and file not in (self._old.files.get(path), self._new.files.get(path))
        )
