"""The ledger's list of regressions that are meant."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from eval_regression.corpus.ledger import append_to_list, entries, entry_values, read_ledger
from eval_regression.errors import InputError
from eval_regression.text import one_line
from eval_regression.versions.version import spellings


@dataclass(frozen=True)
class Acceptance:
    suite: str
    """The file that defines the case."""
    case: str
    assertion: str
    """Its text, since an id may pass to another assertion. Empty for a case that stopped finishing."""
    base: str
    """The content hash of the old version. Against any other, the entry has lapsed."""
    reason: str

    def is_about(self, suite: str, case: str, assertion: str) -> bool:
        """A case's id gains its skill as a prefix when the target is the whole plugin."""
        shorter, longer = sorted((f"/{self.case}", f"/{one_line(case)}"), key=len)
        return (self.suite, self.assertion) == (one_line(suite), one_line(assertion)) and longer.endswith(shorter)


_FIELDS = [field.name for field in fields(Acceptance)]


def holds_for(acceptance: Acceptance, base: str) -> bool:
    return acceptance.base in spellings(base)


def reason_for(accepted: Sequence[Acceptance], bases: Collection[str], suite: str, case: str, assertion: str) -> str:
    """The latest reason given for this regression from one of the bases; empty if it is not accepted."""
    holding = (each for each in reversed(accepted) if any(holds_for(each, base) for base in bases))
    fitting = (each for each in holding if each.is_about(suite, case, assertion))
    return next((each.reason for each in fitting), "")


def read_acceptances(root: Path, suites: Iterable[str] | None = None) -> tuple[Acceptance, ...]:
    """Those of the given suite files, or all."""
    accepted = [_parse(entry, place) for entry, place in entries(read_ledger(root), "accepted")]
    wanted = None if suites is None else set(map(one_line, suites))
    return tuple(each for each in accepted if wanted is None or each.suite in wanted)


def append_acceptances(root: Path, accepted: Sequence[Acceptance]) -> None:
    """Add those that the ledger lacks."""
    known = read_acceptances(root)
    if added := [asdict(each) for each in accepted if each not in known]:
        append_to_list(root, "accepted", added)


def _parse(entry: object, place: str) -> Acceptance:
    values = {"assertion": "", **entry_values(entry, place, _FIELDS)}
    if missing := [name for name in _FIELDS if name != "assertion" and not values.get(name)]:
        raise InputError(f'{place} has no "{missing[0]}"; give one, or delete the entry and run `accept` again')
    return Acceptance(**values)
