"""What the trend asks of git: where records and versions belong in its history, and the commits behind a fall."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path

from eval_regression.collecting import closure
from eval_regression.edit.changes import affected_skills, files_in_reach, same_in_reach
from eval_regression.edit.freezing import committed_version, content_hash, edited_version, snapshot
from eval_regression.suite.layout import PROJECT
from eval_regression.trend.evidence import Drop, Evidence, drops, pool
from eval_regression.trend.record import Commit, Fall, Origin, Record
from eval_regression.versions.git import GitTree, Repository
from eval_regression.versions.targets import Target, target_at
from eval_regression.versions.version import Version, spellings

_EDITS_SEARCHED = 20
"""How many unmeasured edits to look through, before the oldest commit that a record names. A rebase renames them."""


class Checkout:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.head = repository.find_commit("HEAD")
        self.target, self.ancestry, self.content = cache(self._target), cache(self._ancestry), cache(self._content)
        self._trees: dict[str | None, GitTree] = {}

    def is_dirty(self, *ignored: Path) -> bool:
        """Whether any file is edited or new, apart from these files and folders."""
        root = self.repository.root
        inside = [path.relative_to(root) for path in map(Path.resolve, ignored) if root in path.parents]
        excluded = [f":(exclude,literal){path.as_posix()}" for path in inside]
        return bool(self.repository.git("status", "--porcelain", "--untracked-files=all", "--", ".", *excluded))

    def fork(self, commit: str) -> str | None:
        ours = set(self.ancestry(self.head)) if self.head else set()
        return next((each for each in self.ancestry(commit) if each in ours), None)

    def _target(self, path: str) -> Target | None:
        return target_at(self.tree(), self.repository.root, path)

    def only_history_changed(self, commit: str, folder: Path) -> bool:
        """Whether the histories in this folder are all that HEAD changed since the commit."""
        names = self.repository.git("diff", "--name-only", "--no-renames", "-z", commit, "HEAD", "--").split("\0")[:-1]
        paths = [self.repository.root / name for name in names]
        folders = {path.parent.resolve() for path in paths}
        return folders == {folder.resolve()} and all(path.name.endswith((".jsonl", ".lock")) for path in paths)

    def version(self, target: Target, commit: str | None = None) -> Version:
        """The target in a commit, wherever it was then, or else in the working tree."""
        now = self.tree()
        return committed_version(self.tree(commit), now, target) if commit else edited_version(now, target)

    def affected(self, target: Target, commit: str) -> set[str]:
        """What of the target the edits since a commit can change: skills' folders, and "" for its root."""
        old, new = self.version(target, commit), self.version(target)
        if same_in_reach(old, new, ()):
            return set()
        return {new.target} if new.target else {"", *affected_skills(old, new)}

    def _ancestry(self, commit: str) -> list[str]:
        return self.repository.git("rev-list", "--date-order", commit, "--").split()

    def _content(self, root: str, commit: str | None) -> str | None:
        """The hash of the target at `root` in a commit, or else in the working tree; None if it is not there."""
        tree = self.tree(commit)
        return content_hash(tree, root) if root == PROJECT or tree.resolve(root) is not None else None

    def holds(self, root: str, folder: Path) -> bool:
        version, folder = snapshot(self.tree(), root, name=""), folder.resolve()
        return any(folder == (self.repository.root / version.repository_path(path)).parent for path in version.files)

    def tree(self, commit: str | None = None) -> GitTree:
        if commit not in self._trees:
            self._trees = {key: tree for key, tree in self._trees.items() if key is None}  # a tree can be large
            self._trees[commit] = self.repository.tree(commit) if commit else self.repository.working_tree()
        return self._trees[commit]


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
        return set(closure(self._parents[commit.sha], self._parents.__getitem__))

    def between(self, start: Commit, end: Commit) -> list[Commit]:
        """The commits after `start` and up to `end` that changed what the target's agent is given, oldest first."""
        shas = {end.sha, *self.ancestors(end)} - {start.sha, *self.ancestors(start)}
        edits = [commit for sha, commit in reversed(self._commits.items()) if sha in shas and self._is_new(sha)]
        if not (edits[1:] and self._target):
            return edits
        # In a plugin, most commits change only its README or another of its skills.
        versions = (self._checkout.version(self._target, each.sha) for each in (start, end))
        reached = {it.repository_path(path) for it in versions for path in files_in_reach(it, it.target or None)}

        @cache
        def files(sha: str | None) -> list[object]:
            tree = self._checkout.tree(sha)
            return [tree.identity(tree.resolve(path) or path) for path in reached]

        return [each for each in edits if files(each.sha) not in map(files, self._parents[each.sha])] or edits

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


def versions_in_order(
    root: Path, origin: Origin, records: Sequence[Record]
) -> tuple[list[Commit], list[Record], list[Fall], int]:
    """The commits, their pooled scores and the falls, all newest first, and how many versions HEAD's history lacks."""
    versions = pool(records)
    with Repository(root, plain=root) as repository:
        checkout = Checkout(repository)
        lineage = Lineage(checkout, origin, (record.sha for record in records))
        # A version that was restored has a second point, if another was measured in between.
        places = [next(same) for _, same in groupby(lineage.measured(versions), key=lambda place: place[1])]
        falls = _falls(lineage, [(commit, versions[content]) for commit, content in reversed(places)])
    pooled = [versions[held].record()._replace(sha=at.sha or checkout.head, dirty=not at.sha) for at, held in places]
    return [commit for commit, _ in places], pooled, falls, len(versions.keys() - {content for _, content in places})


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
    newest_first = sorted(kept, key=lambda drop: -drop.end)
    return [Fall(names.get(it.case, it.case), kept[it], commits[it.end], it.confirmed) for it in newest_first]
