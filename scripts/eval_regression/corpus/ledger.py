"""The committed record of what was removed from the evals on purpose."""

import re
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from textwrap import indent

from eval_regression.errors import InputError
from eval_regression.files import parse_text, parse_yaml, write_atomically
from eval_regression.text import one_line
from eval_regression.tree import inside

LEDGER_FILE = "eval-ledger.yaml"
FORMAT = 1
_HEADER = f"# What was removed from the evals on purpose. Entries are only ever added.\nformat: {FORMAT}\nretired:\n"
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
_FIELDS = [field.name for field in (*fields(Retired), *fields(Retirement))]


def parse_ledger(data: bytes) -> Ledger:
    import yaml

    if parse_yaml(data, LEDGER_FILE, unique_keys=True) is None:
        return {}
    document = yaml.load(data, yaml.BaseLoader)  # every value as text: the ids `010` and `no` stay as typed
    if not isinstance(document, dict) or "retired" not in document or not isinstance(document["retired"] or [], list):
        raise InputError(f'{LEDGER_FILE}: there is no list of entries; put them under "retired:"')
    if document.get("format", str(FORMAT)) != str(FORMAT):
        raise InputError(f"{LEDGER_FILE}: this release reads only `format: {FORMAT}`; update eval-regression")
    entries = enumerate(document["retired"], 1)
    return dict(parse_entry(entry, f"{LEDGER_FILE}: entry {number}") for number, entry in entries)


def parse_entry(entry: object, place: str) -> tuple[Retired, Retirement]:
    if not isinstance(entry, dict) or not all(isinstance(value, str) for value in entry.values()):
        raise InputError(f"{place} is not a set of `name: text` lines; put any text that has a colon in quotes")
    if unknown := [name for name in entry if name not in _FIELDS]:
        raise InputError(f'{place} has the unknown field "{unknown[0]}"; use {", ".join(_FIELDS)}')
    values = {name: one_line(value) for name, value in entry.items()}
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
    """Add the entry as text, so that comments and layout survive."""
    import yaml

    path = root / LEDGER_FILE
    data = path.read_bytes() if path.exists() else b""
    ledger, text = parse_ledger(data), parse_text(data, LEDGER_FILE)
    if retired in ledger:
        raise InputError(f"{LEDGER_FILE}: {retired} is already retired; edit that entry instead")
    if parse_yaml(text, LEDGER_FILE) is None:
        text = f"{text}\n{_HEADER}".lstrip()
    values = {**asdict(retired), "reason": record.reason, "replacement": record.replacement or "none"}
    entry = yaml.safe_dump([{k: v for k, v in values.items() if v}], sort_keys=False, allow_unicode=True, width=110)
    margin = re.search(r"^( *)- ", text, re.MULTILINE)
    text = re.sub(r"(?m)^retired: *\[\]", "retired:", text).rstrip("\n") + "\n"
    text += indent(entry, margin[1] if margin else "  ")
    try:
        appended = parse_ledger(text.encode(errors="replace")) == {**ledger, retired: record}
    except InputError:
        appended = False
    if not appended:
        raise InputError(f'{LEDGER_FILE} does not end with the "retired:" list; add this to it by hand:\n{entry}')
    write_atomically(path, text.replace("\n", "\r\n") if b"\r\n" in data else text)
