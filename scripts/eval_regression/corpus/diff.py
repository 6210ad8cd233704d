"""How the suites changed between two trees."""

import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from eval_regression.corpus.cases import Site, case_removal, diff_cases
from eval_regression.corpus.catalog import Catalog, all_tags, in_scope
from eval_regression.corpus.changes import Change, Kind, worst_first
from eval_regression.corpus.ledger import LEDGER_FILE, Retired
from eval_regression.corpus.matching import Matching
from eval_regression.messages import InputError, counted, one_line
from eval_regression.tree import Tree, relative

_ALIKE_SUITES = 0.3
_Concerns = Callable[[str], bool]  # whether the suite that was at this path is among those that are compared


def diff_catalogs(old: Catalog, new: Catalog, scope: Sequence[str]) -> list[Change]:
    """The changes to the suites at or under the paths in `scope`, worst first. A broken file is a change too."""
    now_at = follow_suites(old, new)

    def concerns(old_path: str) -> bool:
        return in_scope(old_path, scope) or in_scope(now_at.get(old_path, old_path), scope)

    changes: list[Change] = []
    for path in filter(concerns, old.paths):
        if path in now_at:
            site = Site(old, new, path, now_at[path])
            changes += _added(site) if old.is_empty(path) else _kept(site)
        elif not old.is_empty(path):
            changes += _gone(Site(old, new, path, path))
    for path in sorted(set(new.within(scope)) - set(now_at.values())):
        changes += _added(Site(old, new, path, path))
    changes += (Kind.GUARD_FILE_BROKEN.at(path, None, str(error)) for path, error in new.guard_errors.items())
    if LEDGER_FILE not in new.errors:
        changes += _ledger_edits(old, new, now_at, concerns)
    if not new.guard_errors and (old.required or new.required):
        changes += _coverage(old, new, now_at, concerns)
    return worst_first(changes)


def follow_suites(old: Catalog, new: Catalog) -> dict[str, str]:
    def prompts(suite: tuple[Catalog, str]) -> frozenset[str]:
        return frozenset(one_line(case.prompt) for case in suite[0].cases(suite[1]))

    def place_in_skill(suite: tuple[Catalog, str]) -> str:
        return relative(suite[1], posixpath.dirname(suite[0].subject(suite[1]) or ""))

    kept = set(old.paths) & set(new.paths)
    matching = Matching(*([(side, path) for path in side.paths if path not in kept] for side in (old, new)))
    if matching.removed and matching.added:
        matching.by_key(lambda suite: (place_in_skill(suite), prompts(suite)))
        matching.by_key(prompts, lambda suite, _: bool(prompts(suite)))
        matching.by_likeness(prompts, _ALIKE_SUITES)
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


def _kept(site: Site) -> Iterator[Change]:
    before, after = site.old.suite(site.old_path), site.new.suite(site.path)
    yield from _placement(site)
    if before and after:
        yield from diff_cases(site)
    elif before and site.new.is_empty(site.path):
        yield from _removed(site, "has none left")
    elif before:
        yield site.change(Kind.SUITE_BROKEN, f"It no longer loads: {site.new.errors[site.path]}")
    elif after or _contents(site.old.tree, site.old_path) != _contents(site.new.tree, site.path):
        yield site.change(Kind.SUITE_NOT_COMPARED, f"The old file does not load: {site.old.errors[site.old_path]}")
    yield from _reused_ids(site)


def _gone(site: Site) -> Iterator[Change]:
    if not site.old.suite(site.path):
        yield site.change(Kind.SUITE_NOT_COMPARED, f"It is gone, and did not load: {site.old.errors[site.path]}")
    elif site.new.tree.is_file(site.path) and not site.new.suite(site.path):
        yield site.change(Kind.SUITE_BROKEN, f"It no longer loads: {site.new.errors[site.path]}")
    else:
        subject = site.old.subject(site.path)
        skill_went = subject and site.new.tree.resolve(subject) is None
        yield from _removed(site, "is gone, and so is its skill" if skill_went else "is gone")


def _removed(site: Site, fate: str) -> Iterator[Change]:
    """One entry in the ledger excuses the suite, and so does one for each of its cases."""
    cases = site.old.cases(site.old_path)
    if site.record() or not all(site.at_case(case.id).record() for case in cases):
        yield site.removal(Kind.SUITE_REMOVED, f"The suite of {counted(len(cases), 'case')} {fate}.")
    if not site.record():
        yield from (case_removal(case, site) for case in cases)


def _added(site: Site) -> Iterator[Change]:
    if suite := site.new.suite(site.path):
        kind = Kind.RETIRED_SUITE_BACK if site.record() else Kind.SUITE_ADDED
        yield site.change(kind, f"The suite of {counted(len(suite.cases), 'case')} is new.")
        yield from _reused_ids(site)
    elif not site.new.is_empty(site.path):
        yield site.change(Kind.SUITE_NOT_COMPARED, f"It is new, and does not load: {site.new.errors[site.path]}")


def _placement(site: Site) -> Iterator[Change]:
    before, after = site.old.subject(site.old_path), site.new.subject(site.path)
    if orphaned := _orphaned(site):
        yield orphaned
    elif before != after and site.new.is_target(before) and site.new.suite(site.path):
        detail = f"It tested {before or '.'}, which is still there, and now tests {after or 'something else'}."
        yield replace(site, path=site.old_path).removal(Kind.SUITE_DETACHED, detail)
    elif site.path != site.old_path:
        yield site.change(Kind.SUITE_MOVED, f"It was at {site.old_path}.")


def _reused_ids(site: Site) -> Iterator[Change]:
    for case in site.new.cases(site.path):
        was_retired = site.old.ledger.get(Retired(site.old_path, case.id))
        record = was_retired or site.at_case(case.id).record()
        if record and not (was_retired and site.old.has(case.id, near=site.old_path)):
            yield site.at_case(case.id).change(Kind.RETIRED_ID_REUSED, f"This id is retired: {record.reason}")


def _ledger_edits(old: Catalog, new: Catalog, now_at: Mapping[str, str], concerns: _Concerns) -> Iterator[Change]:
    ledger = new.ledger
    added = {key: record for key, record in ledger.items() if key not in old.ledger}
    for retired, record in old.ledger.items():
        path = retired.suite or LEDGER_FILE
        now = ledger.get(replace(retired, suite=now_at.get(path, retired.suite))) or ledger.get(retired)
        if not now and retired.suite not in old.paths:  # its path had gone stale in an earlier move
            now = next((added[key] for key in added if replace(key, suite=retired.suite) == retired), None)
        if now != record and concerns(path):
            kind = Kind.LEDGER_ENTRY_EDITED if now else Kind.LEDGER_ENTRY_REMOVED
            yield kind.at(path, retired.case, f"The entry for {retired} gave the reason: {record.reason}")


def _coverage(old: Catalog, new: Catalog, now_at: Mapping[str, str], concerns: _Concerns) -> Iterator[Change]:
    home = old.home
    cases = ((path, case) for path in sorted(old.paths, key=concerns) for case in old.cases(path))
    covered_by = {tag: (path, case.id) for path, case in cases for tag in all_tags(case, old.indexed(path))}
    was_at = {after: before for before, after in now_at.items()}
    indexed = {path: Site(old, new, was_at.get(path, path), path).new_index for path in new.paths}
    covered = {tag for path in new.paths for case in new.cases(path) for tag in all_tags(case, indexed[path])}
    for tag in dict.fromkeys((*old.required, *new.required)):
        path, case_id = covered_by.get(tag, (home, None))
        if not (concerns(path) or concerns(home)):
            continue
        if tag not in new.required:
            detail = f'The tag "{tag}" is no longer required.'
            yield Site(old, new, home, home).tag_removal(Kind.REQUIREMENT_DROPPED, detail, tag)
        elif tag in covered_by and tag not in covered:
            detail = f'No case is left for the required tag "{tag}".'
            yield Kind.COVERAGE_LOST.at(now_at.get(path, path), case_id, detail)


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
