"""What our own records say about each version of a target, and between which versions a case fell."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import comb
from posixpath import dirname
from typing import NamedTuple

from eval_regression.trend.record import CaseScores, Count, Record, mean, overall_of
from eval_regression.verdict.findings import Status

ALPHA = 0.05  # the chance, at most, that noise alone confirms a fall between versions that no `run` compared


class Test(NamedTuple):
    """All that must be the same for two results to be pooled or compared."""

    case: str
    model: str | None
    judge: str | None
    hashes: tuple[str | None, str | None] | None = None
    """The case's. None stands for whether the case finishes at all."""

    @staticmethod
    def of(record: Record, case: str, finishing: bool = False) -> "Test":
        scores = None if finishing else record.cases.get(case)
        return Test(case, record.model, record.judge, (scores.content, scores.full_hash) if scores else None)


Check = tuple[Test, str | None]  # an assertion of a test or, with None, its case as a whole


@dataclass
class Evidence:
    content: str
    sources: dict[object, Record] = field(default_factory=dict)
    """The latest record from each `score` and from each side of a `run`, the oldest source first."""
    results: dict[Test, list[CaseScores]] = field(default_factory=lambda: defaultdict(list))
    regressions: dict[str, set[Check]] = field(default_factory=dict)
    """What the latest `run` against each other version confirmed, by that version's content."""

    def add(self, source: object, record: Record) -> None:
        """A source that is recorded again was overruled. The wrong grade may be in any result that is no larger."""
        before, self.sources[source] = self.sources.get(source), record
        for id_, case in record.cases.items():
            results = self.results[Test.of(record, id_)]
            if not (before and id_ in before.cases):
                results.append(case)
            elif before.cases[id_].counts != case.counts or not results:
                results[:] = [*(each for each in results if _trials(each) > _trials(case)), case]

    def record(self) -> Record:
        """The pooled scores, for the suite, model and judge that were used last."""
        records = list(self.sources.values())
        latest = {dirname(id_): each for each in records for id_ in each.suite}
        # A plugin's run covers only some of its skills, so each skill's suite comes from its own latest record.
        suites = ((skill, each, id_) for skill, each in latest.items() for id_ in each.suite)
        names = {id_: record.name(id_) for skill, record, id_ in suites if dirname(id_) == skill}
        tests = {id_: Test.of(record, id_) for record in records for id_ in record.cases}
        cases = {id_: _pooled(self.results[tests[id_]]) for id_ in names if id_ in tests}
        run = next((each for each in reversed(records) if each.comparison), records[-1])
        unscored = tuple(id_ for id_ in names if id_ not in cases)
        pooled = records[-1]._replace(overall=overall_of(cases), cases=cases, unscored=unscored, names=names)
        return pooled._replace(ran_at=records[0].ran_at, comparison=run.comparison, iteration=run.iteration)

    def counts(self) -> dict[Check, Count]:
        counts: dict[Check, Count] = {}
        for test, results in self.results.items():
            counts |= {(test, axis): count for axis, count in _pooled(results).counts.items()}
            counts[test._replace(hashes=None), None] = Count(1, 1)
        broken = (check for checks in self.regressions.values() for check in checks if check[1] is None)
        return counts | dict.fromkeys(broken, Count(0, 1))


def pool(records: Sequence[Record]) -> dict[str, Evidence]:
    """The evidence about each version, by its content. The records are those of one target, newest first."""
    versions: dict[str, Evidence] = {}
    by_origin = {record.origin: record for record in records}
    old_sides = {record.comparison.old for record in records if record.comparison}

    def about(content: str) -> Evidence:
        return versions.setdefault(content, Evidence(content))

    for record in reversed(records):
        origin, run = record.origin, record.comparison
        if origin and run:
            source = (record.iteration, run.old.content, origin.content)
            if old := by_origin.get(run.old):
                about(run.old.content).add((*source, "old"), old._replace(comparison=None))
            about(origin.content).add((*source, "new"), record)
            if run.old.content != origin.content:  # otherwise it compared two models
                fallen = (mark for mark in run.marks if mark.status == Status.REGRESSION.value)
                checks = {(Test.of(record, mark.case, finishing=mark.axis is None), mark.axis) for mark in fallen}
                about(origin.content).regressions[run.old.content] = checks
        elif origin and origin not in old_sides:
            about(origin.content).add((origin, record.ran_at), record)
    return versions


class Drop(NamedTuple):
    """A case did worse on one version than on an earlier one. Both are given by their place in the history."""

    case: str
    start: int
    end: int
    confirmed: bool


def drops(history: Sequence[Evidence], ancestors: Callable[[int], Container[int]]) -> Iterator[Drop]:
    """The history comes oldest first. `ancestors` gives the places that lead to one, as branches run side by side."""
    series: dict[Check, dict[int, Count]] = defaultdict(dict)
    for place, version in enumerate(history):
        for check, count in version.counts().items():
            series[check][place] = count
    moves = {check: sum(a.rate != b.rate for a, b in pairwise(each.values())) for check, each in series.items()}
    level = ALPHA / max(1, sum(moves.values()))
    for check, counts in series.items():
        if moves[check]:
            earlier = {end: [each for each in reversed(counts) if each in ancestors(end)] for end in counts}
            yield from _drops(history, check, counts, earlier, level)


def _drops(
    history: Sequence[Evidence], check: Check, counts: dict[int, Count], earlier: dict[int, list[int]], level: float
) -> Iterator[Drop]:
    def is_worse(end: int, start: int) -> bool:
        if counts[end].rate >= counts[start].rate:
            return False
        confirmed = check in history[end].regressions.get(history[start].content, ())
        return confirmed or (start == earlier[end][0] and _chance_of_drop(counts[start], counts[end]) <= level)

    down = {end: counts[end] for end in counts if any(is_worse(end, start) for start in earlier[end])}
    low = _sum(down.values())
    for end in down:
        # A few passes may be luck. Go back until there are more than a fallen version would be likely to have.
        since = Count(0, 0)
        for start in earlier[end]:
            since = _sum([since, counts[start]])
            if is_worse(end, start) or (start not in down and _chance_of_passes(since, low) <= ALPHA):
                yield Drop(check[0].case, start, end, confirmed=True)
                break
            if start in down:
                break
    # Scores of one trial confirm nothing. But a check that always passed and has failed ever since deserves a name.
    failing = [place for place, count in counts.items() if count.rate < 1]
    if not down and failing and earlier[end := failing[0]] and not any(counts[at].passed for at in counts if at >= end):
        yield Drop(check[0].case, earlier[end][0], end, confirmed=False)


def _chance_of_drop(old: Count, new: Count) -> float:
    """Fisher's exact test, one-sided: how often an unchanged version would pass so little."""
    passes = old.passed + new.passed
    ways = sum(comb(new.total, passed) * comb(old.total, passes - passed) for passed in range(new.passed + 1))
    return ways / comb(old.total + new.total, passes)


def _chance_of_passes(seen: Count, usual: Count) -> float:
    """How often a version with the usual rate would pass so much."""
    passes = range(seen.passed, seen.total + 1)
    ways = sum(comb(seen.total, n) * usual.passed**n * usual.failed ** (seen.total - n) for n in passes)
    return float(ways / usual.total**seen.total)


def _sum(counts: Iterable[Count]) -> Count:
    return Count(*map(sum, zip(Count(0, 0), *counts, strict=True)))


def _trials(case: CaseScores) -> int:
    return max(count.total for count in case.counts.values())


def _is_part(part: CaseScores, whole: CaseScores) -> bool:
    pairs = ((count, whole.counts.get(axis, Count(0, 0))) for axis, count in part.counts.items())
    return all(few.passed <= many.passed and few.failed <= many.failed for few, many in pairs)


def _independent(results: Sequence[CaseScores]) -> Iterator[CaseScores]:
    """The cache serves the same trials again and again. Only results that disagree are known to be from others."""
    for size in dict.fromkeys(map(_trials, results)):
        alike = [each for each in results if _trials(each) == size]
        if any(each.counts != alike[0].counts for each in alike):
            yield from alike
        elif not any(_is_part(alike[0], each) for each in results if _trials(each) > size):
            yield alike[-1]


def _pooled(recorded: Sequence[CaseScores]) -> CaseScores:
    results = list(_independent(recorded))
    texts = {axis: text for case in results for axis, text in case.texts.items()}
    counts = {axis: _sum(case.counts[axis] for case in results if axis in case.counts) for axis in texts}
    axes = {axis: count.rate for axis, count in counts.items()}
    score = mean(case.score for case in results for _ in range(_trials(case)))
    return results[-1]._replace(axes=axes, score=score, counts=counts, texts=texts)
