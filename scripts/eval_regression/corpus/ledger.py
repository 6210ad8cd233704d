"""The committed record of what was removed from the evals, and of what regressed, on purpose."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

from eval_regression.files import parse_text, parse_yaml, update_file
from eval_regression.messages import InputError, one_line
from eval_regression.suite.appending import as_yaml, longer_yaml, saved_like
from eval_regression.tree import inside
from eval_regression.versions.git import Repository
from eval_regression.versions.version import spellings

LEDGER_FILE = "eval-ledger.yaml"
FORMAT = 1
_HEADER = f"# What was removed from the evals, or regressed, on purpose.\nformat: {FORMAT}\nretired:\n"
_LISTS = ("retired", "accepted")
_NO_REPLACEMENT = ("none", "null", "~")


@dataclass(frozen=True)
class Retired:
    """A suite, one of its cases, one assertion of a case, or a required tag."""

    suite: str | None = None
    case: str | None = None
    assertion: str | None = None
    """Its text, as few assertions have an id."""
    requirement: str | None = None

    def __str__(self) -> str:
        return ", ".join(f'{name} "{value}"' for name, value in asdict(self).items() if value)


@dataclass(frozen=True)
class Retirement:
    reason: str
    replacement: str | None


Ledger = dict[Retired, Retirement]


def parse_ledger(data: bytes) -> Ledger:
    return dict(parse_entry(entry, place) for entry, place in entries(data, "retired"))


def entries(data: bytes, name: str) -> Iterator[tuple[object, str]]:
    document = parse_yaml(data, LEDGER_FILE, unique_keys=True, types={})  # the ids `010` and `no` stay as typed
    if document in (None, ""):
        return
    known = isinstance(document, dict) and not document.keys().isdisjoint(_LISTS)
    if not known or not isinstance(document.get(name) or [], list):
        raise InputError(f'{LEDGER_FILE}: there is no list of entries; put them under "{name}:"')
    if document.get("format", str(FORMAT)) != str(FORMAT):
        raise InputError(f"{LEDGER_FILE}: this release reads only `format: {FORMAT}`; update eval-regression")
    for number, entry in enumerate(document.get(name) or (), 1):
        yield entry, f"{LEDGER_FILE}: {'' if name == 'retired' else f'{name} '}entry {number}"


def _values(entry: object, place: str, *kinds: type) -> dict[str, str]:
    known = [field.name for kind in kinds for field in fields(kind)]
    if not isinstance(entry, dict) or not all(isinstance(value, str) for value in entry.values()):
        raise InputError(f"{place} is not a set of `name: text` lines; put any text that has a colon in quotes")
    if unknown := [name for name in entry if name not in known]:
        raise InputError(f'{place} has the unknown field "{unknown[0]}"; use {", ".join(known)}')
    return {name: one_line(value) for name, value in entry.items()}


def parse_entry(entry: object, place: str) -> tuple[Retired, Retirement]:
    values = _values(entry, place, Retired, Retirement)
    if empty := [name for name in (*values, "reason", "replacement") if not values.get(name)]:
        hint = ", or `none`" if empty[0] == "replacement" else ""
        raise InputError(f'{place} has no "{empty[0]}"; give one{hint}')
    reason, replacement = values.pop("reason"), values.pop("replacement")
    if set(values) not in ({"suite"}, {"suite", "case"}, {"suite", "case", "assertion"}, {"requirement"}):
        raise InputError(f'{place} is unclear; give "suite", then "case" and "assertion" as needed, or "requirement"')
    if "suite" in values:
        values["suite"] = inside(values["suite"].replace("\\", "/")) or values["suite"]
    return Retired(**values), Retirement(reason, None if replacement.lower() in _NO_REPLACEMENT else replacement)


def append_entry(root: Path, retired: Retired, record: Retirement) -> None:
    values = {**asdict(retired), "reason": record.reason, "replacement": record.replacement or "none"}

    def extended(data: bytes) -> bytes:
        if retired in parse_ledger(data):
            raise InputError(f"{LEDGER_FILE}: {retired} is already retired; edit that entry instead")
        return _with_entries(data, "retired", [values])

    update_file(root / LEDGER_FILE, extended)


def _with_entries(data: bytes, name: str, added: Sequence[Mapping[str, str | None]]) -> bytes:
    """Add the entries as text, so that comments and layout survive."""
    import yaml

    added = [{key: value for key, value in entry.items() if value} for entry in added]
    wanted = [*(entry for entry, _ in entries(data, name)), *added]
    text = parse_text(data, LEDGER_FILE).rstrip("\n") + "\n"
    if not parse_yaml(text, LEDGER_FILE, types={}):
        text = f"{text}\n{_HEADER}".lstrip()
    if name not in parse_yaml(text, LEDGER_FILE, types={}):
        text += f"{name}:\n"
    with suppress(InputError, yaml.YAMLError):
        longer = saved_like(data, longer_yaml(text, name, added))
        if [entry for entry, _ in entries(longer, name)] == wanted:
            return longer
    raise InputError(f'{LEDGER_FILE} has an unusual layout; add this to its "{name}:" list by hand:\n{as_yaml(added)}')


@dataclass(frozen=True)
class Acceptance:
    """An entry of the ledger or, without a reason, a drop to look up in it."""

    suite: str
    """The file that defines the case."""
    case: str
    assertion: str
    """Its text, since an id may pass to another assertion. Empty for a case that stopped finishing."""
    base: str
    """The content hash of the old version. Against any other, the entry has lapsed. Empty once it has been merged."""
    reason: str = ""
    content: str = ""
    """The case's full hash, since its id may pass to another case. Earlier releases did not write it."""
    part: str = ""
    """For a drafted case, the part of the edit. That alone counts, because the next draft is worded differently."""

    def is_about(self, drop: "Acceptance") -> bool:
        if self.part:
            return self.part == drop.part
        # A case's id gains its skill as a prefix when the target is the whole plugin.
        shorter, longer = sorted((f"/{self.case}", f"/{one_line(drop.case)}"), key=len)
        same_case = self.content == drop.content if self.content and drop.content else longer.endswith(shorter)
        return same_case and (self.suite, self.assertion) == (one_line(drop.suite), one_line(drop.assertion))


def reason_for(accepted: Sequence[Acceptance], drop: Acceptance) -> str:
    """The latest reason given for it; empty if it is not accepted."""
    holding = (each for each in reversed(accepted) if each.base and each.base in spellings(drop.base))
    return next((each.reason for each in holding if each.is_about(drop)), "")


def read_acceptances(repository: Repository, base: str | None, paths: Iterable[str]) -> tuple[Acceptance, ...]:
    """Entries from before these paths last changed were for an earlier edit, and must not come back with a revert."""
    path = repository.root / LEDGER_FILE
    accepted = _acceptances(path.read_bytes()) if path.exists() else []
    merged: Counter[Acceptance] = Counter()
    if accepted and base:
        specs = [f":(literal){each or '.'}" for each in paths]
        with suppress(InputError):  # they are new, or the ledger was damaged then
            changed = repository.git("rev-list", "-1", "--first-parent", base, "--", *specs, f":!{LEDGER_FILE}")
            then = _acceptances(repository.tree(changed.strip()).text(LEDGER_FILE))
            merged.update(replace(each, reason="") for each in then)
    for at, each in enumerate(accepted):
        merged[drop := replace(each, reason="")] -= 1
        accepted[at] = each if merged[drop] < 0 else replace(each, base="")
    return tuple(accepted)


def append_acceptances(root: Path, accepted: Sequence[Acceptance], known: int = 0) -> None:
    """Less those that another process has added behind the `known` entries."""

    def extended(data: bytes) -> bytes:
        added = [asdict(each) for each in accepted if not reason_for(_acceptances(data)[known:], each)]
        return _with_entries(data, "accepted", added) if added else data

    update_file(root / LEDGER_FILE, extended)


def _acceptances(data: bytes) -> list[Acceptance]:
    accepted = []
    for entry, place in entries(data, "accepted"):
        values = {"assertion": "", **_values(entry, place, Acceptance)}
        if missing := [name for name in ("suite", "case", "base", "reason") if not values.get(name)]:
            raise InputError(f'{place} has no "{missing[0]}"; give one, or delete the entry and run `accept` again')
        accepted.append(Acceptance(**values))
    return accepted
