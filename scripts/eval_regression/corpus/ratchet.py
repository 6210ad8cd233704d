"""The ratchet: the more skills have evals, the less an edit to one without them is tolerated."""

from collections.abc import Iterator, Sequence

from eval_regression.corpus.catalog import Catalog, in_scope
from eval_regression.corpus.check import Problem
from eval_regression.limits import VERSION_BYTES
from eval_regression.suite.discover import find_skills
from eval_regression.suite.layout import ancestors
from eval_regression.versions.git import GitTree

WARN_FROM, FAIL_FROM = 0.25, 0.5


def check_ratchet(old: GitTree, new: GitTree, scope: Sequence[str]) -> Iterator[Problem]:
    skills, old_skills = set(find_skills(new)), set(find_skills(old))
    tested, once_tested = skills & _tested(new), old_skills & _tested(old)
    share = len(tested) / len(skills) if skills else 0.0
    if share >= WARN_FROM:
        for skill in sorted(_modified(old, new, skills) - tested):
            if in_scope(skill, scope):
                text = f"{skill or '.'}: was modified and has no valid suite, while {share:.0%} of skills do; add one"
                yield Problem("ratchet-no-suite", skill, None, text, fails=share >= FAIL_FROM)

    kept = skills & old_skills
    before, after = len(kept & once_tested), len(kept & tested)
    for skill in sorted(kept & once_tested - tested) if after < before else ():
        if in_scope(skill, scope):
            text = (
                f"{skill or '.'}: lost its valid suite, so coverage fell from {before} to {after} of {len(kept)} skills"
            )
            yield Problem("ratchet-coverage-fell", skill, None, f"{text}; restore the suite")


def _tested(tree: GitTree) -> set[str | None]:
    catalog = Catalog(tree)
    return {catalog.subject(path) for path in catalog.paths if any(case.assertions for case in catalog.cases(path))}


def _modified(old: GitTree, new: GitTree, skills: set[str]) -> set[str]:
    """The skills with any file changed. A file belongs to the nearest skill above it."""
    changed = (path for path in old.entries.keys() | new.entries.keys() if _differs(old, new, path))
    owners = (next((folder for folder in ancestors(path) if folder in skills), None) for path in changed)
    return {owner for owner in owners if owner is not None}


def _differs(old: GitTree, new: GitTree, path: str) -> bool:
    before, after = old.entries.get(path), new.entries.get(path)
    if before and after and after.blob is None and old.is_file(path) and new.is_file(path):
        return old.file(path, VERSION_BYTES) != new.file(path, VERSION_BYTES)  # it may only have been touched
    return before != after
