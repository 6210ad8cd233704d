"""Making sure that a new ledger entry names something real, since it can never be taken back."""

from collections.abc import Sequence
from dataclasses import replace

from eval_regression.corpus.catalog import Catalog, in_scope
from eval_regression.corpus.diff import follow_suites
from eval_regression.corpus.excuses import Site
from eval_regression.corpus.ledger import Retired, Retirement
from eval_regression.errors import InputError
from eval_regression.text import counted, one_line

_EARLIER = "check the spelling, or give --base a commit from before the removal"


def locate(wanted: Retired, scope: Sequence[str], old: Catalog, new: Catalog) -> Retired:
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
    retired = replace(wanted, suite=now_at.get(paths[0], paths[0]))
    if wanted.assertion is None:
        return retired
    assertions = [each for case in old.cases(paths[0]) if case.id == wanted.case for each in case.assertions]
    found = [each for each in assertions if wanted.assertion in (each.id, one_line(each.text), each.hashed_text)]
    found = found or [each for each in assertions if wanted.assertion in one_line(each.text)]
    if len(found) != 1:
        remedy = "quote more of its text" if found else _EARLIER
        raise InputError(f"{retired} matches {counted(len(found), 'assertion')}; {remedy}")
    return replace(retired, assertion=one_line(found[0].text))


def verify(retired: Retired, record: Retirement, old: Catalog, new: Catalog) -> None:
    path = retired.suite or ""
    if retired.requirement or record.replacement is None:
        return
    if not Site(old, new, path, path, retired.case).has(record.replacement):
        raise InputError(
            f'the replacement "{record.replacement}" is no other case, suite or assertion; add it first, or say `none`'
        )
