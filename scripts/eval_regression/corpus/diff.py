"""How the evals changed between two trees."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from eval_regression.corpus.cases import Site, case_removal, diff_cases
from eval_regression.corpus.catalog import Catalog, IndexedSuite, all_tags, in_scope
from eval_regression.corpus.changes import Change, Kind, worst_first
from eval_regression.corpus.ledger import LEDGER_FILE, Retired
from eval_regression.corpus.matching import Matching
from eval_regression.errors import InputError
from eval_regression.text import counted, one_line
from eval_regression.tree import Tree, relative

_ALIKE = 0.3


def diff_suites(old: Tree, new: Tree, paths: Sequence[str], changed: Sequence[str] | None = None) -> list[Change]:
    """The changes to the suites at or under `paths`, worst first. A broken file is a change, not an error.

    The `changed` files, if they are known, save a look at every skill.
    """
    near = None if changed is None else {*paths, *changed}
    return diff_catalogs(Catalog(old, near), Catalog(new, near), paths)


def diff_catalogs(old: Catalog, new: Catalog, paths: Sequence[str]) -> list[Change]:
    return worst_first(_Comparison(old, new, paths, follow_suites(old, new)).changes())


def follow_suites(old: Catalog, new: Catalog) -> dict[str, str]:
    """The new path of each old suite that is still there."""

    def prompts(suite: tuple[Catalog, str]) -> frozenset[str]:
        return frozenset(one_line(case.prompt) for case in suite[0].cases(suite[1]))

    def place_in_skill(suite: tuple[Catalog, str]) -> str:
        return relative(suite[1], posixpath.dirname(suite[0].subject(suite[1]) or ""))

    kept = set(old.paths) & set(new.paths)
    matching = Matching(*([(side, path) for path in side.paths if path not in kept] for side in (old, new)))
    if matching.removed and matching.added:
        matching.by_key(lambda suite: (place_in_skill(suite), prompts(suite)))
        matching.by_key(prompts, lambda suite, _: bool(prompts(suite)))
        matching.by_likeness(prompts, _ALIKE)
        matching.by_key(place_in_skill)
    return {path: path for path in kept} | {before: after for (_, before), (_, after) in matching.pairs}


def orphaned_suites(old: Catalog, new: Catalog) -> list[Change]:
    """The suites that outlived their target, less those that the ledger retires."""
    changes = (_orphaned(Site(old, new, *paths)) for paths in sorted(follow_suites(old, new).items()))
    return [change for change in changes if change and change.kind == Kind.SUITE_DETACHED.rule]


def _orphaned(site: Site) -> Change | None:
    old, new = site.old, site.new
    before, after = old.subject(site.old_path), new.subject(site.path)
    if not old.is_target(before) or new.is_target(before):
        return None
    # A suite that stays put may fall to its plugin, or to a namesake. That is no move of its target.
    if new.is_target(after) and not (site.path == site.old_path and old.is_target(after)):
        return None
    detail = f"It tested {before or '.'}, which is no longer a skill or plugin."
    return replace(site, path=site.old_path).removal(Kind.SUITE_DETACHED, detail)


@dataclass(frozen=True)
class _Comparison:
    old: Catalog
    new: Catalog
    scope: Sequence[str]
    now_at: Mapping[str, str]

    def changes(self) -> Iterator[Change]:
        for path in filter(self._concerns, self.old.paths):
            site = Site(self.old, self.new, path, self.now_at.get(path, path))
            if self.old.is_empty(path):
                yield from self._added(site) if path in self.now_at else ()
            else:
                yield from self._kept(site) if path in self.now_at else self._gone(site)
        followed = set(self.now_at.values())
        for path in self.new.within(self.scope):
            if path not in followed:
                yield from self._added(Site(self.old, self.new, path, path))
        for path, error in self.new.guard_errors.items():
            yield Kind.GUARD_FILE_BROKEN.at(path, None, str(error))
        if LEDGER_FILE not in self.new.errors:
            yield from self._ledger_edits()
        if not self.new.guard_errors and (self.old.required or self.new.required):
            yield from self._coverage()

    def _concerns(self, old_path: str) -> bool:
        return in_scope(old_path, self.scope) or in_scope(self.now_at.get(old_path, old_path), self.scope)

    def _kept(self, site: Site) -> Iterator[Change]:
        before, after = self.old.suite(site.old_path), self.new.suite(site.path)
        yield from self._placement(site)
        if before and after:
            yield from diff_cases(self._new_index(site.old_path, site.path), site)
        elif before and self.new.is_empty(site.path):
            yield from self._removed(site, "has none left")
        elif before:
            yield site.change(Kind.SUITE_BROKEN, f"It no longer loads: {self.new.errors[site.path]}")
        elif after or _contents(self.old.tree, site.old_path) != _contents(self.new.tree, site.path):
            yield site.change(Kind.SUITE_NOT_COMPARED, f"The old file does not load: {self.old.errors[site.old_path]}")
        yield from self._reused_ids(site)

    def _gone(self, site: Site) -> Iterator[Change]:
        if not self.old.suite(site.path):
            yield site.change(Kind.SUITE_NOT_COMPARED, f"It is gone, and did not load: {self.old.errors[site.path]}")
        elif self.new.tree.is_file(site.path) and not self.new.suite(site.path):
            yield site.change(Kind.SUITE_BROKEN, f"It no longer loads: {self.new.errors[site.path]}")
        else:
            subject = self.old.subject(site.path)
            skill_went = subject and self.new.tree.resolve(subject) is None
            yield from self._removed(site, "is gone, and so is its skill" if skill_went else "is gone")

    def _removed(self, site: Site, fate: str) -> Iterator[Change]:
        """One entry in the ledger excuses the suite, and so does one for each of its cases."""
        cases = self.old.cases(site.old_path)
        if site.record() or not all(site.at_case(case.id).record() for case in cases):
            yield site.removal(Kind.SUITE_REMOVED, f"The suite of {counted(len(cases), 'case')} {fate}.")
        if not site.record():
            yield from (case_removal(case, site) for case in cases)

    def _added(self, site: Site) -> Iterator[Change]:
        if suite := self.new.suite(site.path):
            kind = Kind.RETIRED_SUITE_BACK if site.record() else Kind.SUITE_ADDED
            yield site.change(kind, f"The suite of {counted(len(suite.cases), 'case')} is new.")
            yield from self._reused_ids(site)
        elif not self.new.is_empty(site.path):
            yield site.change(Kind.SUITE_NOT_COMPARED, f"It is new, and does not load: {self.new.errors[site.path]}")

    def _placement(self, site: Site) -> Iterator[Change]:
        before, after = self.old.subject(site.old_path), self.new.subject(site.path)
        if orphaned := _orphaned(site):
            yield orphaned
        elif before != after and self.new.is_target(before) and self.new.suite(site.path):
            detail = f"It tested {before or '.'}, which is still there, and now tests {after or 'something else'}."
            yield replace(site, path=site.old_path).removal(Kind.SUITE_DETACHED, detail)
        elif site.path != site.old_path:
            yield site.change(Kind.SUITE_MOVED, f"It was at {site.old_path}.")

    def _new_index(self, old_path: str, path: str) -> IndexedSuite | None:
        """An index that still has a moved suite's old path is stale, which is for `check` to say: no tag is lost."""
        if self.new.index_path in self.new.errors:
            return self.old.indexed(old_path)
        return self.new.indexed(path) or self.new.indexed(old_path)

    def _reused_ids(self, site: Site) -> Iterator[Change]:
        for case in self.new.cases(site.path):
            was_retired = self.old.ledger.get(Retired(site.old_path, case.id))
            record = was_retired or site.at_case(case.id).record()
            if record and not (was_retired and self.old.has(case.id, near=site.old_path)):
                yield site.at_case(case.id).change(Kind.RETIRED_ID_REUSED, f"This id is retired: {record.reason}")

    def _ledger_edits(self) -> Iterator[Change]:
        ledger = self.new.ledger
        added = {key: record for key, record in ledger.items() if key not in self.old.ledger}
        for retired, record in self.old.ledger.items():
            path = retired.suite or LEDGER_FILE
            now = ledger.get(replace(retired, suite=self.now_at.get(path, retired.suite))) or ledger.get(retired)
            if not now and retired.suite not in self.old.paths:  # its path had gone stale in an earlier move
                now = next((added[key] for key in added if replace(key, suite=retired.suite) == retired), None)
            if now != record and self._concerns(path):
                kind = Kind.LEDGER_ENTRY_EDITED if now else Kind.LEDGER_ENTRY_REMOVED
                yield kind.at(path, retired.case, f"The entry for {retired} gave the reason: {record.reason}")

    def _coverage(self) -> Iterator[Change]:
        old, new, home = self.old, self.new, self.old.home
        covered_by = {
            tag: (path, case.id)
            for path in sorted(old.paths, key=self._concerns)
            for case in old.cases(path)
            for tag in all_tags(case, old.indexed(path))
        }
        was_at = {after: before for before, after in self.now_at.items()}
        indexed = {path: self._new_index(was_at.get(path, path), path) for path in new.paths}
        covered = {tag for path in new.paths for case in new.cases(path) for tag in all_tags(case, indexed[path])}
        for tag in dict.fromkeys((*old.required, *new.required)):
            path, case_id = covered_by.get(tag, (home, None))
            if not (self._concerns(path) or self._concerns(home)):
                continue
            if tag not in new.required:
                detail = f'The tag "{tag}" is no longer required.'
                yield Site(old, new, home, home).tag_removal(Kind.REQUIREMENT_DROPPED, detail, tag)
            elif tag in covered_by and tag not in covered:
                detail = f'No case is left for the required tag "{tag}".'
                yield Kind.COVERAGE_LOST.at(self.now_at.get(path, path), case_id, detail)


def _contents(tree: Tree, path: str) -> list[bytes] | None:
    try:
        return [tree.read(file) for file in (tree.walk(path) if tree.is_dir(path) else [path])]
    except InputError:
        return None


_EARLIER = "check the spelling, or give --base a commit from before the removal"


def locate(wanted: Retired, replacement: str | None, scope: Sequence[str], old: Catalog, new: Catalog) -> Retired:
    """What the user means, with the suite's path and the assertion's text in full."""
    if wanted.requirement:
        if wanted.requirement not in (old.required or old.tags):
            raise InputError(f'the tag "{wanted.requirement}" is not required in the base commit; {_EARLIER}')
        return wanted
    now_at = follow_suites(old, new)
    paths = [path for path in old.paths if in_scope(path, scope) or in_scope(now_at.get(path, path), scope)]
    paths = [path for path in paths if wanted.case is None or old.has(wanted.case, near=path)]
    if not paths:
        raise InputError(f"{replace(wanted, assertion=None)} is not in the base commit; {_EARLIER}")
    if len(paths) > 1:
        raise InputError(f"{wanted.suite} could mean {' or '.join(paths[:5])}; name one suite")
    retired = replace(wanted, suite=(path := now_at.get(paths[0], paths[0])))
    if wanted.assertion is not None:
        assertions = [each for case in old.cases(paths[0]) if case.id == wanted.case for each in case.assertions]
        found = [each for each in assertions if wanted.assertion in (each.id, one_line(each.text), each.hashed_text)]
        found = found or [each for each in assertions if wanted.assertion in one_line(each.text)]
        if len(found) != 1:
            remedy = "quote more of its text" if found else _EARLIER
            raise InputError(f"{retired} matches {counted(len(found), 'assertion')}; {remedy}")
        retired = replace(retired, assertion=one_line(found[0].text))
    if replacement is not None and not Site(old, new, path, path, retired.case).has(replacement):
        problem = f'the replacement "{replacement}" is no other case, suite or assertion'
        raise InputError(f"{problem}; add it first, or say `none`")
    return retired
