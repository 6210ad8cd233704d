"""The edit of a whole repository, while that is open: the targets that it selects, and why."""

import posixpath
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from eval_regression.collecting import by_key
from eval_regression.edit.findings import Untested, Why
from eval_regression.edit.freezing import committed_version, edited_version
from eval_regression.edit.pointers import WAYS_OUT, is_for_people, pointed, pointed_by_plugin, project_of
from eval_regression.edit.reach import OWN_FOLDER, Way, configured, idle_reach, listing, offered_files, reach, unnamed
from eval_regression.edit.references import EVERYDAY, Source, links_in, located
from eval_regression.messages import InputError, some
from eval_regression.suite import layout
from eval_regression.suite.discover import find_skills, find_suites
from eval_regression.suite.layout import COMMAND, PLUGIN_FILE, PROJECT, SKILL_FILE, and_above
from eval_regression.suite.load import load_suite
from eval_regression.tree import Tree, inside, is_within, relative
from eval_regression.versions.git import GitTree, changed_paths
from eval_regression.versions.project import is_configuration
from eval_regression.versions.targets import Target, all_targets, former_target, targets_among
from eval_regression.versions.version import MARKETPLACE, Versions, is_server_file, listed_plugins, working_settings
from eval_regression.versions.withheld import is_withheld


@dataclass(frozen=True)
class Reached:
    target: Target
    reasons: dict[str, str]
    """By changed file, such as "shared/tone.md, named by references/guide.md"."""


class RepositoryEdit:
    def __init__(self, base: str, before: GitTree, now: GitTree, wide: bool = False, drafting: bool = False) -> None:
        """A `wide` one selects every target that would be given a changed file, and not only those that point at it."""
        self.repository, self.base, self.before, self.now = now.repository, base, before, now
        self._wide, self.drafting = wide, drafting
        self.differing = changed_paths(before, now)
        self.changed = [at for at in self.differing if not is_withheld(now if at in now.entries else before, at)]
        """The files that differ, less suites and our own results."""
        self._gone = {path for path in self.changed if path not in now.entries or path in before.links}
        self._moved: dict[str, Target] = {}
        """By either path of a file that moved with its target, that target as it is now."""
        self._served: set[str] = set()
        self._folded: list[Target] = []
        self._offers: dict[str, list[str]] = {}

    @cached_property
    def reached(self) -> list[Reached]:
        """Each skill by itself, or its plugin instead where that has a suite of its own."""
        suspects = self._suspects() if self.changed else ()
        by_root = by_key((target.root, Reached(target, self._reasons(target))) for target in suspects)
        found = [each for _, group in sorted(by_root.items()) for each in self._chosen(group)]
        others = {path for each in found if each.target.path != PROJECT for path in each.reasons}
        return [own for each in found if (own := self._own_part(each, others)).reasons]

    @property
    def served(self) -> set[str]:
        """The changed files of a plugin's servers, which no trial starts."""
        _ = self.reached  # selecting finds them
        return self._served

    @property
    def folded(self) -> list[Target]:
        """The agents and commands without a suite that go with a skill of their plugin."""
        _ = self.reached
        return self._folded

    @cached_property
    def targets(self) -> list[Target]:
        return [each.target for each in self.reached]

    @cached_property
    def testable(self) -> list[Target]:
        return [each for each in self.targets if find_suites(self.now, each.path)]

    @cached_property
    def near_suites(self) -> list[str]:
        """The changed files that may be, or may have moved, a suite of any target."""
        edited = {path for path in self.changed if path in self.before.entries and path in self.now.entries}
        return [path for path in self.differing if path not in edited]

    @property
    def notes(self) -> Iterator[str]:
        yield from idle_reach(self.before, self.now)
        named = {*self.served, *self.before.links, *(each.file for each in self.removed), MARKETPLACE}
        if unreached := [path for path in self.unreached if path not in named and not is_configuration(path)]:
            yield f"No instructions point at {some(unreached)}."

    def versions(self, target: Target) -> Versions:
        return committed_version(self.before, self.now, target), edited_version(self.now, target)

    @cached_property
    def unreached(self) -> list[str]:
        selecting = {path for each in self.reached for path in each.reasons}
        return [path for path in self.changed if path not in selecting and path not in self._moved]

    @property
    def removed(self) -> Iterator[Target]:
        """The targets that are gone, or that have moved to where the agent no longer finds them."""
        before, now, top = self.before, self.now, self.repository.root
        gone = [path for path in self._gone if path not in now.entries]
        for link in (path for path in gone if path in before.links and project_of(path) is not None):
            yield Target(posixpath.basename(link), link, link)
        selecting = {path: each.target for each in self.reached for path in each.reasons}
        for target in targets_among(before, top, {PROJECT, *and_above(*gone)}) if gone else ():
            if target.path == PROJECT:
                is_gone = not targets_among(now, top, [PROJECT]) and any(map(is_configuration, gone))
            elif target.file in self._moved and target.file not in selecting:
                is_gone = _called_by(target) not in (None, _called_by(self._moved[target.file]))
            else:  # a suite that loaded it in its old version does test the removal
                tester = selecting.get(target.file)
                is_tested = tester and (tester.marker == target.marker == SKILL_FILE or find_suites(now, tester.path))
                is_gone = target.file in gone and not is_tested
            if is_gone:
                yield target

    @property
    def dangling(self) -> Iterator[Untested]:
        """In the files that the selected targets read: a path that led somewhere before, or a link that never did."""
        read = {file for each in self.reached for file in self._files(self.now, each.target)}
        for path in sorted(read if self._gone else read.intersection(self.changed)):
            old, new = Source(self.before, path), Source(self.now, path)
            for mention in sorted(new.mentions):
                if located(new, mention) or self.now.resolve(posixpath.join(new.folders[0], mention)) is not None:
                    continue
                if located(old, mention) or (mention not in old.mentions and _promises_a_file(new, mention)):
                    yield Why.DANGLING.of(f"{path}:{new.line_of(mention)}", mention)

    @property
    def relisted(self) -> Iterator[Untested]:
        """A marketplace's entry can choose a plugin's skills and hooks, and trials load a plugin from its folder."""
        old, new = (listed_plugins(tree.text(MARKETPLACE)) for tree in (self.before, self.now))
        return (Why.SETTING.of(f"{name} in {MARKETPLACE}") for name in old if old[name] != new.get(name))

    def _files(self, tree: Tree, target: Target) -> dict[str, Way]:
        if self._wide:
            return reach(tree, target.path, target.root, unnamed(self.now))
        if target.is_plugin and not (layout.is_skill(self.now, target.path) or find_suites(self.now, target.path)):
            return pointed_by_plugin(tree, target.root)  # its skills answer for themselves
        return pointed(tree, target.path, target.root, unnamed(self.now))

    def _chosen(self, group: list[Reached]) -> Iterator[Reached]:
        whole = next((each for each in group if each.target.is_plugin or each.target.path == PROJECT), None)
        parts = [each for each in group if each is not whole and self._counts(each)]
        if whole and whole.reasons and find_suites(self.now, whole.target.path):
            yield whole
            yield from (each for each in parts if each.target.form and find_suites(self.now, each.target.path))
        else:
            yield from self._sharing_out(whole, parts) if whole else parts

    def _sharing_out(self, whole: Reached, parts: list[Reached]) -> Iterator[Reached]:
        """What has no suite in a plugin, such as a hook, is tested once, with one of its skills."""
        root, left = whole.target.root, whole.reasons
        if whole.target.is_plugin and not (self._wide or layout.is_skill(self.now, root)):
            self._served |= {path for path, why in left.items() if any(map(is_server_file, (path, why.split()[-1])))}
            left = {path: why for path, why in left.items() if path not in self._served}
            if not (self.drafting or all(each.target.form for each in parts)):
                bare = [each for each in parts if each.target.form and not find_suites(self.now, each.target.path)]
                left |= {path: why for each in bare for path, why in each.reasons.items()}
                parts = [each for each in parts if each not in bare]
                self._folded += (each.target for each in bare)
            if left and (tester := self._tester(root, parts, left)):
                others = [each for each in parts if each is not tester]
                parts = [replace(tester, reasons=left | tester.reasons), *others]
        yield from sorted(parts, key=lambda each: each.target.path)
        covered = {path for each in parts for path in each.reasons}
        yield replace(whole, reasons={path: why for path, why in left.items() if path not in covered})

    def _tester(self, root: str, parts: Sequence[Reached], files: Collection[str]) -> Reached | None:
        """A skill with a suite, if any has one: the one that names one of the files, or else one that runs anyway."""
        now, selected = self.now, {each.target.path: each for each in parts}
        if {path for each in parts if find_suites(now, each.target.path) for path in each.reasons}.issuperset(files):
            return None
        names = [posixpath.basename(path).partition(".")[0].encode(errors="replace") for path in files]

        def rank(skill: str) -> tuple[bool, ...]:
            text = now.text(posixpath.join(skill, SKILL_FILE))
            return bool(find_suites(now, skill)), any(name in text for name in names), skill in selected

        skills = [skill for skill in find_skills(now, root) if skill in selected or find_suites(now, skill)]
        best = targets_among(now, now.repository.root, sorted(skills, key=rank, reverse=True)[:1])
        return selected.get(best[0].path, Reached(best[0], {})) if best else None

    def _counts(self, part: Reached) -> bool:
        """An agent or a command without a suite is worth a mention only when its own file has changed."""
        target = part.target
        if target.form and part.reasons and not find_suites(self.now, target.path):
            return target.path in part.reasons
        return bool(part.reasons)

    def _own_part(self, each: Reached, others: set[str]) -> Reached:
        """Likewise, a project without a suite does not answer for its skills, or for a README that it only names."""
        if each.target.path != PROJECT or find_suites(self.now, PROJECT):
            return each
        own = each.reasons.keys() - others - {".mcp.json"}  # which no trial could test, with a suite or without
        own -= {path for path in own if EVERYDAY.fullmatch(path) and ", named by " in each.reasons[path]}
        return replace(each, reasons={path: why for path, why in each.reasons.items() if path in own})

    def _suspects(self) -> list[Target]:
        """The targets that the edit may select, found without reading every skill. One too many is harmless."""
        now, top = self.now, self.now.repository.root
        if self._wide or configured(now):
            targets = all_targets(now, top)
        else:
            in_projects = (path for path in now.ending(SKILL_FILE) if project_of(posixpath.dirname(path)) is not None)
            places = {PROJECT, *now.read_in_trials, *and_above(*self.changed, *now.unseen, *now.links, *in_projects)}
            leaving = and_above(*now.mentioning(WAYS_OUT))
            if idle := {at for at in leaving - places if layout.is_plugin(now, at)}:  # only `..` leads out of these
                idle -= and_above(*now.mentioning(["../..", "..\\..", "}/..", "ROOT/.."]))
            places |= {place for place in leaving if idle.isdisjoint(and_above(place))}
            for root in [PROJECT, *(place for place in places if layout.is_plugin(now, place))]:
                places |= {*layout.entries_of(now, root), *(find_skills(now, root) if self._new_offers(root) else ())}
            targets = targets_among(now, top, places)
        return [each for each in targets if each.marker or self._may_count(each)]

    def _may_count(self, target: Target) -> bool:
        """A single file needs a suite, or else an edit of its own. A page in `docs/skills/` is no skill."""
        is_edited = target.path in self.changed and not is_for_people(target.path, target.root if target.form else "")
        return target.path == PROJECT or is_edited or bool(find_suites(self.now, target.path))

    def _reasons(self, target: Target) -> dict[str, str]:
        before, now = self.before, self.now
        former = (former_target(before, now, target) if self._gone else None) or target
        has_moved = (former.path, former.root) != (target.path, target.root)
        new, old = self._files(now, target), self._files(before, former) if self._gone else {}
        reasons, kept = dict[str, str](), set[str]()
        for path, step in new.items():
            kept.add(was := _moved_with(path, target, former) if has_moved else path)
            if not _same(before, was, now, path):
                reasons |= _reason(now, target, path, step)
            if was != path:
                self._moved |= {was: target, path: target}
        for path in old.keys() - kept:
            if has_moved or not _same(before, path, now, path):
                reasons |= _reason(before, former, path, old[path])
        offers = self._new_offers(target.root) if target.path != target.root and not target.form else []
        if not reasons.keys() >= set(offers) and tests_choosing(now, target.path):
            reasons = {path: f"{path}, whose description competes with this skill's" for path in offers} | reasons
        return dict(sorted(reasons.items()))

    def _new_offers(self, root: str) -> list[str]:
        """The skills and commands of a plugin that the agent is now told of in other words, or no longer."""
        if root not in self._offers:
            trees = (self.before, self.now)
            edited = [path for path in self.changed if is_within(path, root) and path.endswith(".md")]
            offered = {path for tree in trees if edited for path in offered_files(tree, root)}.intersection(edited)
            old, new = ({path: listing(tree.text(path)) for path in offered} for tree in trees)
            self._offers[root] = [path for path in offered if old[path] != new[path]]
        return self._offers[root]


def _promises_a_file(source: Source, mention: str) -> bool:
    """Most paths in a skill are the user's files. One that leads into a folder of the skill's own is not."""
    is_plain = "*" not in mention and posixpath.splitext(mention)[1] and source.path.endswith(".md")
    if not is_plain or is_for_people(source.path, "") or inside(posixpath.join(source.folders[0], mention)) is None:
        return False
    return mention in links_in(source.text) or mention.startswith(("../", "references/"))


def _called_by(target: Target) -> str | None:
    """What a move must keep: a command's name, and for any target a plugin or a project that offers it."""
    is_offered = target.root != target.path or project_of(target.path) is not None
    return None if not is_offered else target.name if target.form == COMMAND else ""


def _moved_with(path: str, target: Target, former: Target) -> str:
    for today, then in ((target.file, former.file), (target.path, former.path), (target.root, former.root)):
        if is_within(path, today):
            return posixpath.join(then, relative(path, today)).rstrip("/")
    return path


def _same(before: GitTree, was: str, now: GitTree, path: str) -> bool:
    if before.identity(before.resolve(was) or "") == now.identity(now.resolve(path) or ""):
        return True
    return path.endswith(PLUGIN_FILE) and {} != working_settings(before.text(was)) == working_settings(now.text(path))


def _reason(tree: Tree, target: Target, path: str, step: Way) -> dict[str, str]:
    def short(file: str) -> str:
        return relative(file, target.path) if is_within(file, target.path) and target.marker else file

    if (real := tree.resolve(path) or path) != path:
        return {real: f"{real}, linked as {short(path)}"}
    if not step.wording or (step.wording == OWN_FOLDER and is_within(step.source, target.path)):
        return {path: path}
    return {path: f"{path}, {step.wording} {short(step.source)}".rstrip()}


def tests_choosing(tree: Tree, skill: str) -> bool:
    try:
        return any(case.chooses_a_skill for path in find_suites(tree, skill) for case in load_suite(tree, path).cases)
    except InputError:
        return True  # running it will say what is wrong
