"""Where a comparison stands, which decides whether the ledger excuses a removal."""

from dataclasses import dataclass, replace

from eval_regression.corpus.catalog import Catalog
from eval_regression.corpus.changes import Change, Kind
from eval_regression.corpus.ledger import Retired, Retirement
from eval_regression.text import one_line


@dataclass(frozen=True)
class Site:
    """A suite, or one case in it."""

    old: Catalog
    new: Catalog
    old_path: str
    path: str
    case: str | None = None

    def at_case(self, case: str) -> "Site":
        return replace(self, case=case)

    def change(self, kind: Kind, detail: str) -> Change:
        return kind.at(self.path, self.case, detail)

    def record(self, assertion: str | None = None) -> Retirement | None:
        """What the ledger says about this suite, this case or an assertion of it."""
        keys = (Retired(path, self.case, assertion and one_line(assertion)) for path in (self.path, self.old_path))
        return next(filter(None, map(self.new.ledger.get, keys)), None)

    def removal(self, kind: Kind, detail: str, assertion: str | None = None) -> Change:
        """A regression, unless the ledger records it and the replacement is really there."""
        record = self.record(assertion)
        if record and record.replacement and not self.has(record.replacement):
            return self.change(kind, f'{detail} The ledger\'s replacement, "{record.replacement}", does not exist.')
        return retirement(self.path, self.case, detail, record) if record else self.change(kind, detail)

    def has(self, replacement: str) -> bool:
        """Whether the replacement is a suite, another case, or the text of one of this case's assertions."""
        if replacement in (self.path, self.case, f"{self.path}#{self.case}"):
            return False
        cases = self.new.cases(self.path) if self.path in self.new.paths else ()
        assertions = (assertion for case in cases if case.id == self.case for assertion in case.assertions)
        texts = (one_line(text) for each in assertions for text in (each.text, each.hashed_text))
        return replacement in texts or self.new.has(replacement, near=self.path)


def retirement(suite: str, case: str | None, detail: str, record: Retirement) -> Change:
    kind = Kind.RETIRED if record.replacement else Kind.RETIRED_UNREPLACED
    return kind.at(suite, case, f"{detail} Reason: {record.reason} (replacement: {record.replacement or 'none'}).")
