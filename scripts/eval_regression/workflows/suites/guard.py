"""The corpus guard as a gate: what a change did to the evals, leaving aside the faults that they already had."""

from collections.abc import Sequence
from dataclasses import dataclass

from eval_regression.corpus.catalog import Catalog
from eval_regression.corpus.changes import Change, Severity
from eval_regression.corpus.check import Problem, check_corpus
from eval_regression.corpus.diff import diff_catalogs
from eval_regression.reports.ci import weakening

_EVERYTHING = [""]


@dataclass(frozen=True)
class Guarded:
    changes: Sequence[Change]
    problems: Sequence[Problem]

    @property
    def faults(self) -> list[tuple[str, str]]:
        """The file and the message of all that fails the gate."""
        weakened = [(each.suite, weakening(each)) for each in self.changes if each.severity is Severity.REGRESSION]
        return [*weakened, *((each.suite, each.message) for each in self.problems)]


def guard(before: Catalog, now: Catalog) -> Guarded:
    changes = diff_catalogs(before, now, _EVERYTHING)
    known = {(each.kind, each.suite, each.case) for each in _problems(before)}
    known |= {(each.kind, each.suite, each.case) for each in changes}  # both report a broken suite
    return Guarded(changes, [each for each in _problems(now) if (each.kind, each.suite, each.case) not in known])


def _problems(catalog: Catalog) -> list[Problem]:
    return [each for each in check_corpus(catalog, _EVERYTHING, strict_ids=False) if each.fails]
