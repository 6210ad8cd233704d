"""How the cases of one suite changed."""

from collections.abc import Iterator, Sequence

from eval_regression.corpus.assertions import diff_assertions, diff_wording
from eval_regression.corpus.catalog import all_tags
from eval_regression.corpus.changes import Change, Kind
from eval_regression.corpus.excuses import Site, retirement
from eval_regression.corpus.index import IndexedSuite
from eval_regression.corpus.ledger import Retired
from eval_regression.corpus.matching import Matching, likeness
from eval_regression.corpus.setups import diff_setup
from eval_regression.corpus.wording import is_tightened, quoted, vocabulary
from eval_regression.suite.model import Case
from eval_regression.text import one_line
from eval_regression.verdict.security import is_security_case

_NEARLY_SAME = 0.8
_ALIKE = 0.6


def diff_cases(new_index: IndexedSuite | None, site: Site) -> Iterator[Change]:
    matching = _match(site.old.cases(site.old_path), site.new.cases(site.path))
    old_index = site.old.indexed(site.old_path)
    renamed = {before.id for before, after in matching.pairs if before.id != after.id}
    renamed = renamed and renamed & site.old.written_ids(site.old_path)
    for before, after in matching.pairs:
        here = site.at_case(before.id)
        if before.id in renamed:
            yield _new_id(before, after, here)
        yield from _content(before, after, here)
        yield from diff_setup(before, after, here)
        yield from _labels(before, after, all_tags(before, old_index) - all_tags(after, new_index), here)
    yield from (case_removal(case, site) for case in matching.removed)
    for case in matching.added:
        yield site.at_case(case.id).change(Kind.CASE_ADDED, f"The case {_title(case)} is new.")


def case_removal(case: Case, site: Site) -> Change:
    return site.at_case(case.id).removal(Kind.CASE_REMOVED, f"The case {_title(case)} is gone.")


def id_change(old: str, new: str) -> tuple[Kind, str]:
    kind = Kind.ID_SHIFTED if old.isdigit() and new.isdigit() else Kind.ID_RENAMED
    return kind, f'The case that had id "{old}" now has id "{new}".'


def _match(old: Sequence[Case], new: Sequence[Case]) -> Matching[Case]:
    """Content outranks ids, or one inserted case would read as an edit to every case after it."""
    matching = Matching(old, new)
    matching.by_key(lambda case: (case.id, _fingerprint(case)))
    matching.by_key(_fingerprint)
    matching.by_key(lambda case: (case.id, one_line(case.prompt)))
    matching.by_key(lambda case: one_line(case.prompt))
    matching.by_key(lambda case: case.id, lambda a, b: likeness(_vocabulary(a), _vocabulary(b)) >= _NEARLY_SAME)
    # A name that stays is meant to, while a number may have come round to another case.
    matching.by_key(lambda case: case.id, lambda case, _: not case.id.isdigit())
    matching.by_likeness(_vocabulary, _ALIKE)
    matching.by_key(lambda case: case.id)
    return matching


def _fingerprint(case: Case) -> tuple[str, frozenset[str], frozenset[str]]:
    texts = frozenset(one_line(assertion.text) for assertion in case.assertions)
    return one_line(case.prompt), texts, frozenset(fixture.path for fixture in case.fixtures)


def _vocabulary(case: Case) -> frozenset[str]:
    return vocabulary(case.prompt, case.expected_output, *(assertion.text for assertion in case.assertions))


def _title(case: Case) -> str:
    return quoted(case.prompt if case.name == case.id else case.name)


def _new_id(old: Case, new: Case, site: Site) -> Change:
    if is_tightened(old.prompt, new.prompt):
        return site.removal(*id_change(old.id, new.id))
    detail = f'The case that had id "{old.id}" seems to be "{new.id}" now, with another prompt.'
    return site.removal(Kind.CASE_MOVED_AND_EDITED, detail)


def _content(old: Case, new: Case, site: Site) -> Iterator[Change]:
    yield from diff_wording("In the prompt", old.prompt, new.prompt, Kind.PROMPT_CHANGED, site)
    yield from diff_wording(
        "In the expected output", old.expected_output, new.expected_output, Kind.EXPECTED_OUTPUT_CHANGED, site
    )
    yield from diff_assertions(old, new, site)


def _labels(old: Case, new: Case, lost: frozenset[str], site: Site) -> Iterator[Change]:
    if _is_security(old) and not _is_security(new):
        yield site.removal(Kind.SECURITY_LOST, "No name or tag marks it as a security case any more.")
    elif old.name != new.name and old.id == new.id:
        yield site.change(Kind.NAME_CHANGED, f"The name {quoted(old.name)} is now {quoted(new.name)}.")
    if lost := lost | (set(old.tags) - set(new.tags)):
        yield site.change(Kind.TAG_LOST, f"It is no longer tagged {', '.join(sorted(lost))}.")
    if not (site.old.required or site.new.required):
        categories = (tag for tag in old.category.split(", ") if tag in lost and tag not in site.new.tags)
        yield from (_category_lost(category, site) for category in categories)


def _category_lost(category: str, site: Site) -> Change:
    detail = f'No case is left in the category "{category}".'
    if record := site.new.ledger.get(Retired(requirement=category)):
        return retirement(site.path, site.case, detail, record)
    return site.change(Kind.CATEGORY_LOST, detail)


def _is_security(case: Case) -> bool:
    return is_security_case([case.id, case.name], case.tags)
