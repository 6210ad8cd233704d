"""A target's measured versions in git's order, and the commits behind each fall."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path

from eval_regression.edit.changes import same_in_reach
from eval_regression.trend.checkout import Checkout
from eval_regression.trend.evidence import Drop, Evidence, drops, pool
from eval_regression.trend.record import Commit, Fall, Origin, Record
from eval_regression.versions.git import Repository
from eval_regression.versions.version import spellings

_EDITS_SEARCHED = 20
"""How many unmeasured edits to look through, before the oldest commit that a record names. A rebase renames them."""


class Lineage:
    """The commits that touched a target, up to a given one or else up to the working tree."""

    def __init__(self, checkout: Checkout, origin: Origin, recorded: Iterable[str | None], tip: str | None = None):
        """`recorded` are the commits at which it was measured, which say how far back to look."""
        self._checkout, self._target = checkout, checkout.target(origin.path)
        top = tip or checkout.head
        self._age = {sha: age for age, sha in enumerate(checkout.ancestry(top))} if top else {}
        oldest = max((sha for sha in recorded if sha in self._age), key=self._age.__getitem__, default=top)
        self._floor = self._age.get(oldest or "", 0)
        versions = [checkout.version(self._target, at) for at in (None, oldest)] if self._target else []
        self._roots = list(dict.fromkeys([origin.root, *(each.root for each in versions)]))  # it may have moved
        outside = {each.repository_path(path) for each in versions for path in each.files if path.startswith("../")}
        self._commits: dict[str | None, Commit] = {} if tip else {None: Commit(None)}
        """Children come before their parents."""
        self._parents: dict[str | None, list[str]] = {}
        if top:
            self._read(top, [*self._roots, *outside])
        self._parents[None] = [sha for sha in self._commits if sha][:1]

    def measured(self, contents: Collection[str]) -> Iterator[tuple[Commit, str]]:
        """Each commit that brought one of these versions, with its content, newest first."""
        found, misses = set(), 0
        for sha, commit in self._commits.items():
            held = sorted((each for each in spellings(self._content(sha)) if each and each in contents), key=len)
            if held and self._is_new(sha):
                found.add(held[-1])
                yield commit, held[-1]
            if sha and self._age[sha] >= self._floor:
                misses = 0 if held else misses + 1
                if len(found) == len(contents) or misses > _EDITS_SEARCHED:
                    return

    def ancestors(self, commit: Commit) -> set[str]:
        found, parents = set(), {*self._parents[commit.sha]}
        while parents:
            found |= parents
            parents = {each for sha in parents for each in self._parents[sha]} - found
        return found

    def between(self, start: Commit, end: Commit) -> list[Commit]:
        """The commits after `start` and up to `end` that changed what the target's agent is given, oldest first."""
        shas = {end.sha, *self.ancestors(end)} - {start.sha, *self.ancestors(start)}
        edits = [commit for sha, commit in reversed(self._commits.items()) if sha in shas and self._is_new(sha)]
        return [commit for commit in edits if self._matters(commit.sha)] or edits

    def _read(self, top: str, paths: Iterable[str]) -> None:
        options = ("--topo-order", "--parents", "--format=tformat:>%s")
        places = (f":(literal){path or '.'}" for path in paths)
        lines = self._checkout.repository.git("rev-list", *options, top, "--", *places).split("\n")[:-1]
        for header, subject in zip(lines[::2], lines[1::2], strict=True):
            _, sha, *parents = header.split()
            self._commits[sha], self._parents[sha] = Commit(sha, subject[1:]), parents

    def _content(self, sha: str | None) -> str | None:
        return next(filter(None, (self._checkout.content(root, sha) for root in self._roots)), None)

    def _is_new(self, sha: str | None) -> bool:
        """An edit to the suite, or a merge that takes one side, brings no new version."""
        return self._content(sha) not in map(self._content, self._parents[sha])

    def _matters(self, sha: str | None) -> bool:
        """An edit to a plugin's README or to another of its skills does not."""
        if (target := self._target) is None:
            return True
        new = self._checkout.version(target, sha)
        return not any(same_in_reach(self._checkout.version(target, each), new, ()) for each in self._parents[sha])


def versions_in_order(
    root: Path, origin: Origin, records: Sequence[Record]
) -> tuple[list[tuple[Commit, Record]], list[Fall], int]:
    """The pooled scores and the falls, both newest first, and how many versions the history of HEAD does not hold."""
    versions = pool(records)
    with Repository(root, plain=root) as repository:
        checkout = Checkout(repository)
        lineage = Lineage(checkout, origin, (record.sha for record in records))
        # A version that was restored has a second point, if another was measured in between.
        places = [next(same) for _, same in groupby(lineage.measured(versions), key=lambda place: place[1])]
        falls = _falls(lineage, [(commit, versions[content]) for commit, content in reversed(places)])
    points = [
        (commit, versions[content].record()._replace(sha=commit.sha or checkout.head, dirty=not commit.sha))
        for commit, content in places
    ]
    return points, falls, len(versions.keys() - {content for _, content in places})


def _falls(lineage: Lineage, history: Sequence[tuple[Commit, Evidence]]) -> list[Fall]:
    """A case's assertions may fall together, and a merge inherits a fall. Only the narrowest range is kept."""
    commits, versions = [commit for commit, _ in history], [version for _, version in history]
    names = {id_: name for each in versions for record in each.sources.values() for id_, name in record.names.items()}

    @cache
    def ancestors(place: int) -> set[int]:
        shas = lineage.ancestors(commits[place])
        return {earlier for earlier in range(place) if commits[earlier].sha in shas}

    between = cache(lineage.between)
    found = {drop: between(commits[drop.start], commits[drop.end]) for drop in drops(versions, ancestors)}
    kept: dict[Drop, list[Commit]] = {}
    for drop in sorted(found, key=lambda drop: (not drop.confirmed, len(found[drop]))):
        if not any(other.case == drop.case and {*kept[other]} & {*found[drop]} for other in kept):
            kept[drop] = found[drop]
    return [
        Fall(names.get(drop.case, drop.case), kept[drop], commits[drop.end], drop.confirmed)
        for drop in sorted(kept, key=lambda drop: -drop.end)
    ]
