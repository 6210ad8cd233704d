"""Pairing our own records, which belong to content.

One rule decides: every `run` of a version on the branch stands, back to the last version that met the baseline.
A record may cover only some of the cases, so each case comes from the nearest record that has it.
"""

from collections.abc import Iterator, Sequence

from eval_regression.trend.checkout import Checkout
from eval_regression.trend.diff import Pair, SuiteCases, renumbered, unmeasured
from eval_regression.trend.record import Origin, Record, mean
from eval_regression.verdict.findings import Verdict


class Branch:
    def __init__(self, records: Sequence[Record], root: str, suite: SuiteCases, checkout: Checkout) -> None:
        """`records` are those of one target, newest first."""
        self._root, self._suite, self._checkout = root, suite, checkout
        records = [renumbered(record, suite) for record in records]
        self._latest = records[0]
        self._by_origin = {record.origin: record for record in records}
        self._versions: dict[str | None, list[Record]] = {}
        for record in sorted(records, key=self._doubts):
            if record.origin:
                self._versions.setdefault(record.origin.content, []).append(record)
        # What a run found at a commit also holds when the target had another folder there, or none.
        self._found_at = {run.commit: run.old.content for record in records if (run := record.comparison)}

    def pair(self, commit: str) -> Pair:
        """The working tree's version (failing that, the latest one recorded) against its baseline at `commit`."""
        now = self._held()
        if now not in self._versions and self._latest.origin:
            now = self._latest.origin.content
        ancestor, base = self._baseline(commit)
        records = self._versions[now]
        if now == base and not _met(records[0], base):
            return Pair(records[0], records[0], ancestor)
        direct = [run for run in records if _met(run, base)][:1]
        if direct and (now == base or not _inconclusive(direct[0])):  # two models can meet on one version
            return self._joined(self._completed(direct[0], records), self._old_sides(direct), ancestor, direct)
        runs = list(self._standing_runs(now, base, commit)) or direct
        current_runs = [run for run in runs if _content(run) == now]
        news = sorted([*current_runs, *records], key=self._doubts) + runs
        baselines = sorted(self._versions.get(base, ()), key=lambda record: record.model != news[0].model)
        olds = self._old_sides(runs[::-1])
        met = [old for old in olds if _content(old) == base and not old.unscored]
        return self._joined(news, [*met, *baselines, *olds], ancestor, runs)

    def _held(self, commit: str | None = None) -> str | None:
        """The content at a commit, or else now. A history that is all an earlier release's spells it that way."""
        content = self._checkout.content(self._root, commit)
        is_earlier = not any("+" in (each or "") for each in self._versions)
        return content.partition("+")[0] if content and is_earlier else content

    def _completed(self, run: Record, records: Sequence[Record]) -> list[Record]:
        """The run, then the records of its version that have the cases edited or added since. None clears it."""
        later = [record for record in records if not any(self._doubts(record))]
        if not (later and unmeasured(run, self._suite)) or _ended(run, Verdict.REGRESSED):
            return [run]
        today = {id_: (case.content, case.full_hash) for id_, case in self._suite.items()}
        unedited = {id_: case for id_, case in run.cases.items() if id_ in today and case.is_of(*today[id_])}
        return [run._replace(cases=unedited), *later]

    def _doubts(self, record: Record) -> tuple[bool, bool]:
        """A record that lost results, or measured another suite, never replaces one that did not."""
        lost = _inconclusive(record) if record.comparison else bool(record.unscored)
        return lost, bool(unmeasured(record, self._suite))

    def _baseline(self, commit: str) -> tuple[str | None, str | None]:
        """The nearest recorded ancestor, and its content."""
        edits = {commit, *self._checkout.edits(commit, self._root)}
        for ancestor in self._checkout.ancestry(commit):
            held = self._held(ancestor) if ancestor in edits else None
            for content in (held, self._found_at.get(ancestor)):
                if content in self._versions:
                    return ancestor, content
        return None, None

    def _standing_runs(self, now: str | None, base: str | None, commit: str) -> Iterator[Record]:
        """From the newest version back, one run for each version that it was compared with."""
        versions = self._branch_versions(now, base, commit)
        shared = set(self._checkout.ancestry(commit))
        for place, content in enumerate(versions, 1):
            runs: dict[str, Record] = {}
            for record in self._versions.get(content, ()):
                if record.comparison and not _met(record, content):
                    runs.setdefault(record.comparison.old.content, record)
            if base in runs and not _inconclusive(runs[base]):
                yield runs[base]
                return
            yield from runs.values()
            # After an amend or a squash, only the run remembers the version before it. That one comes next.
            versions[place:place] = [
                old
                for old, run in runs.items()
                if old not in (base, *versions) and run.comparison and run.comparison.commit not in shared
            ]

    def _branch_versions(self, now: str | None, base: str | None, commit: str) -> list[str | None]:
        checkout, fork = self._checkout, self._checkout.fork(commit)
        inherited = {base, fork and self._held(fork)}
        if now in inherited:
            return []
        own = checkout.commits_since(commit)
        edits = set(checkout.edits(own[0], self._root)) if own else set()
        held = (self._found_at.get(each) or (self._held(each) if each in edits else None) for each in own)
        return [content for content in dict.fromkeys([now, *filter(None, held)]) if content not in inherited]

    def _old_sides(self, runs: Sequence[Record]) -> list[Record]:
        return [old for run in runs if (old := self._by_origin.get(_old_origin(run)))]

    def _joined(
        self, news: Sequence[Record], olds: Sequence[Record], commit: str | None, runs: Sequence[Record]
    ) -> Pair:
        before, after = _sources(olds), _sources(news)
        if self._suite:  # an earlier record must not bring back a case that was removed since
            after = {case: record for case, record in after.items() if record is news[0] or case in self._suite}
        return Pair(
            _merged(news[0], after),
            _merged(olds[0], before) if olds else None,
            commit,
            tuple(reversed(runs)),
            frozenset(case for case in after.keys() & before if before[case].origin == _old_origin(after[case])),
            frozenset(case for case, record in after.items() if _inconclusive(record) and case in record.unscored),
        )


def _sources(records: Sequence[Record]) -> dict[str, Record]:
    """For each case, the first record that ran it."""
    sources: dict[str, Record] = {}
    for record in records:
        for case in (*record.cases, *record.unscored):
            sources.setdefault(case, record)
    return sources


def _merged(first: Record, sources: dict[str, Record]) -> Record:
    cases = {case: record.cases[case] for case, record in sources.items() if case in record.cases}
    return first._replace(
        overall=mean(case.score for case in cases.values()) if cases else first.overall,
        cases=cases,
        unscored=tuple(case for case in sources if case not in cases),
        names={case: record.name(case) for case, record in sources.items()},
    )


def _content(record: Record) -> str | None:
    return record.origin.content if record.origin else None


def _old_origin(record: Record) -> Origin | None:
    return record.comparison.old if record.comparison else None


def _met(record: Record, content: str | None) -> bool:
    return record.comparison is not None and record.comparison.old.content == content


def _inconclusive(record: Record) -> bool:
    return _ended(record, Verdict.INCONCLUSIVE)


def _ended(record: Record, verdict: Verdict) -> bool:
    return record.comparison is not None and record.comparison.verdict == verdict.value
