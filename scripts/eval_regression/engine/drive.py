"""Driving a search: a generator that yields versions and cases, and receives their runs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from eval_regression.engine.scheduler import Engine, Round
from eval_regression.engine.trials import Request
from eval_regression.results.record import Run
from eval_regression.suite.model import Case
from eval_regression.versions.version import Version
from eval_regression.workspace.cache import Slot

Batches = Generator[tuple[Sequence[tuple[Version, Case]], Round], Sequence[Run | None], None]
"""A search. It yields what it wants run and is sent the runs, with None for each that a stop held back."""


@dataclass
class Driver:
    """Drives searches. Each reads the trials of a version and a case in order, so all share them, each once."""

    engine: Engine
    slot: Callable[[Version, Case, int], Slot]
    """Names the n-th trial, from 1. The cache knows trials by these names, so they must not change."""
    intact: Version | None = None
    """The user's own version. If any other does not load, the job goes on."""
    expected: int = 0
    """Roughly how many there will be in all."""
    _trials: dict[tuple[str, str, Slot], tuple[Request, Run]] = field(default_factory=dict)
    _runs: dict[tuple[str, str], list[Run]] = field(default_factory=lambda: defaultdict(list))

    def drive(self, searches: Iterable[Batches]) -> None:
        """In shared rounds, until every search has ended or the job is stopped."""
        wanted = {search: batch for search in searches if (batch := next(search, None))}
        read: dict[Batches, Counter[tuple[str, str]]] = {search: Counter() for search in wanted}
        while wanted:
            asked = {each: [self._next(read[each], *trial) for trial in trials] for each, (trials, _) in wanted.items()}
            _, first = next(iter(wanted.values()))
            complete = self.run([each for own in asked.values() for each in own], first)
            wanted = {}
            for search, requests in asked.items():
                with suppress(StopIteration):
                    runs = [self._trials[name][1] if name in self._trials else None for name in map(_name, requests)]
                    wanted[search] = search.send(runs)
            if not complete:
                return

    def run(self, requests: Iterable[Request], batch: Round) -> bool:
        """Whether all of them ran."""
        new = {name: request for request in requests if (name := _name(request)) not in self._trials}
        to_come = max(0, self.expected - len(self._trials) - len(new))
        runs = self.engine.gather(new, replace(batch, to_come=to_come))
        for name, run in runs.items():
            self._trials[name] = new[name], run
            self._runs[name[:2]].append(run)
        return len(runs) == len(new)

    @property
    def runs(self) -> list[Run]:
        return [run for _, run in self._trials.values()]

    def runs_of(self, version: Version, case: Case) -> list[Run]:
        return self._runs[version.digest, case.id]

    def forget_unfinished(self, unsettled: Callable[[Request], bool]) -> None:
        """The next job tries the timeouts and crashes among these trials again."""
        self.engine.forget_unfinished(each for each in self._trials.values() if unsettled(each[0]))

    def _next(self, read: Counter[tuple[str, str]], version: Version, case: Case) -> Request:
        read[version.digest, case.id] += 1
        slot = self.slot(version, case, read[version.digest, case.id])
        return Request(version, case, slot, derived=version is not self.intact)


def _name(request: Request) -> tuple[str, str, Slot]:
    return request.version.digest, request.case.id, request.slot
