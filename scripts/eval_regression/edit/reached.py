"""The targets that an edit reaches, and why."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from eval_regression.edit.changes import chooses_a_skill
from eval_regression.edit.dangling import Dangling, dangling
from eval_regression.edit.mentions import leading_to
from eval_regression.edit.reach import OWN_FOLDER, Step, active_files, listing, offered_files, reach
from eval_regression.edit.unnamed import configured, unnamed
from eval_regression.errors import InputError
from eval_regression.suite.discover import find_skills, find_suites
from eval_regression.suite.layout import PLUGIN_FILE, PROJECT, ancestors, entries_of, is_plugin, is_skill
from eval_regression.suite.load import load_suite
from eval_regression.tree import Tree, is_within, relative
from eval_regression.versions.git import GitTree, changed_paths
from eval_regression.versions.manifests import working_settings
from eval_regression.versions.targets import Moves, Target, all_targets, targets_among
from eval_regression.versions.withheld import is_withheld


@dataclass(frozen=True)
class Reached:
    target: Target
    reasons: dict[str, str]
    """By changed file, such as "shared/tone.md, named by references/guide.md"."""


@dataclass(frozen=True)
class EditReach:
    before: GitTree
    now: GitTree

    @cached_property
    def differing(self) -> list[str]:
        return changed_paths(self.before, self.now)

    @cached_property
    def changed(self) -> list[str]:
        """The files that differ, less suites and our own results."""
        paths = self.differing
        return [path for path in paths if not is_withheld(self.now if path in self.now.entries else self.before, path)]

    @cached_property
    def reached(self) -> list[Reached]:
        """Each skill by itself, or its plugin instead where that has a suite of its own."""
        by_root: dict[str, list[Reached]] = {}
        for target in self._suspects():
            by_root.setdefault(target.root, []).append(Reached(target, self._reasons(target)))
        found = [each for _, group in sorted(by_root.items()) for each in self._chosen(group)]
        others = {path for each in found if each.target.path != PROJECT for path in each.reasons}
        return [own for each in found if (own := self._own_part(each, others)).reasons]

    @cached_property
    def unreached(self) -> list[str]:
        """The changed files that no target reads."""
        read = {path for each in self.reached for path in each.reasons}
        return [path for path in self.changed if path not in read and path not in self._moved]

    @cached_property
    def removed(self) -> list[str]:
        """The files that are gone, and did not only move with their target."""
        read = {path for each in self.reached for path in each.reasons}
        return sorted(path for path in read.union(self.unreached) if path not in self.now.entries)

    @cached_property
    def dangling(self) -> list[Dangling]:
        """In the files that the reached targets read."""
        now = self.now
        read = {file for each in self.reached for file in reach(now, each.target.path, each.target.root, {})}
        removes = any(path not in now.entries for path in self.changed)
        return list(dangling(self.before, now, read if removes else read & self._changed))

    def _chosen(self, group: list[Reached]) -> Iterator[Reached]:
        whole = next((each for each in group if each.target.is_plugin or each.target.path == PROJECT), None)
        parts = [each for each in group if each is not whole and self._counts(each)]
        if whole is None:
            yield from parts
        elif whole.reasons and find_suites(self.now, whole.target.path):
            yield whole
            yield from (each for each in parts if each.target.form and find_suites(self.now, each.target.path))
        else:
            yield from parts
            covered = {path for part in parts for path in part.reasons}
            if left := {path: reason for path, reason in whole.reasons.items() if path not in covered}:
                yield replace(whole, reasons=left)

    def _counts(self, part: Reached) -> bool:
        """An agent or a command without a suite is worth a mention only when its own file has changed."""
        target = part.target
        if target.form and not find_suites(self.now, target.path):
            return target.path in part.reasons
        return bool(part.reasons)

    def _own_part(self, each: Reached, others: set[str]) -> Reached:
        """Likewise, a project without a suite does not answer for its skills."""
        if each.target.path != PROJECT or find_suites(self.now, PROJECT):
            return each
        own = each.reasons.keys() - others - {".mcp.json"}  # which no trial could test, with a suite or without
        return replace(each, reasons={path: why for path, why in each.reasons.items() if path in own})

    def _suspects(self) -> list[Target]:
        """The targets that the edit may reach, in the order of their paths."""
        now = self.now
        if not self.changed:
            return []
        leading = leading_to(self.before, now, self.changed)
        if leading is None or configured(now):
            targets = all_targets(now, now.repository.root)
        else:
            places = {place for path in leading for place in (path, *ancestors(path))}
            plugins = (place for place in places if is_plugin(now, place))
            for root in [
                PROJECT,
                *(root for root in plugins if self._new_offers(root) or self._touches_all(root, leading)),
            ]:
                places |= {root, *entries_of(now, root), *(() if root == PROJECT else find_skills(now, root))}
            targets = targets_among(now, now.repository.root, {*places, *now.read_in_trials})
        return [each for each in targets if not each.form or self._may_count(each)]

    def _may_count(self, target: Target) -> bool:
        if target.path in self._changed or find_suites(self.now, target.path):
            return True
        outside_skills = (not any(is_skill(self.now, each) for each in ancestors(path)) for path in self.changed)
        return target.path == PROJECT and any(outside_skills)

    def _touches_all(self, root: str, leading: set[str]) -> bool:
        return any(not leading.isdisjoint(active_files(tree, root)) for tree in (self.before, self.now))

    def _reasons(self, target: Target) -> dict[str, str]:
        former, also = self._moves.former(target), unnamed(self.now)
        new = _Reading(self.now, target, reach(self.now, target.path, target.root, also))
        old = _Reading(
            self.before, former or target, reach(self.before, former.path, former.root, also) if former else {}
        )
        reasons: dict[str, str] = {}
        for name in {**new.files, **old.files}:
            if not _same(old, new, name):
                reasons |= old.reason(name) | new.reason(name)
            else:
                self._moved.update((old.files[name], new.files[name]) if old.files[name] != new.files[name] else ())
        # What has only entered or left the reach is no reason: the edit that named it is.
        reasons = {path: reason for path, reason in reasons.items() if path in self._changed} or reasons
        offers = self._new_offers(target.root) if target.path != target.root and not target.form else []
        if set(offers) - reasons.keys() and tests_choosing(self.now, target.path):
            reasons = {path: f"{path}, whose description competes with this skill's" for path in offers} | reasons
        return dict(sorted(reasons.items()))

    def _new_offers(self, root: str) -> list[str]:
        """The skills and commands of a plugin that the agent is now told of in other words, or no longer."""
        if root not in self._offers:
            trees = (self.before, self.now)
            edited = [path for path in self.changed if is_within(path, root) and path.endswith(".md")]
            reworded = [path for path in edited if listing(trees[0].text(path)) != listing(trees[1].text(path))]
            offered = {path for tree in trees if reworded for path in offered_files(tree, root)}
            self._offers[root] = [path for path in reworded if path in offered]
        return self._offers[root]

    @cached_property
    def _offers(self) -> dict[str, list[str]]:
        return {}

    @cached_property
    def _moved(self) -> set[str]:
        return set()

    @cached_property
    def _changed(self) -> set[str]:
        return set(self.changed)

    @cached_property
    def _moves(self) -> Moves:
        return Moves(self.before, self.now)


@dataclass(frozen=True)
class _Reading:
    """A target's reach in one tree."""

    tree: GitTree
    target: Target
    steps: dict[str, Step]

    @cached_property
    def files(self) -> dict[str, str]:
        """By a name that stays when the target's folder moves."""
        return {self._name(path): path for path in self.steps}

    def reason(self, name: str) -> dict[str, str]:
        if (path := self.files.get(name)) is None:
            return {}
        step, real = self.steps[path], self.tree.resolve(path) or path
        if real != path:
            return {real: f"{real}, linked as {self._short(path)}"}
        if not step.wording or (step.wording == OWN_FOLDER.wording and is_within(step.source, self.target.path)):
            return {path: path}
        return {path: f"{path}, {step.wording} {self._short(step.source)}".rstrip()}

    def _short(self, path: str) -> str:
        return (
            relative(path, self.target.path) if is_within(path, self.target.path) and self.target.kind.marker else path
        )

    def _name(self, path: str) -> str:
        places = {"target": self.target.path, "root": self.target.root}
        return next((f"{key}:{relative(path, at)}" for key, at in places.items() if is_within(path, at)), f"top:{path}")


def _same(old: _Reading, new: _Reading, name: str) -> bool:
    if name not in old.files or name not in new.files:
        return False
    before, after = (each.tree.identity(each.tree.resolve(each.files[name]) or "") for each in (old, new))
    if before != after and name.endswith(PLUGIN_FILE):
        was, now = (working_settings(each.tree.text(each.files[name])) for each in (old, new))
        return bool(was) and was == now
    return before == after


def tests_choosing(tree: Tree, skill: str) -> bool:
    try:
        return any(chooses_a_skill(case) for path in find_suites(tree, skill) for case in load_suite(tree, path).cases)
    except InputError:
        return True  # running it will say what is wrong
