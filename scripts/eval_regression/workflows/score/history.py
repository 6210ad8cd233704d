"""history.jsonl: one line for each score, beside the suite. Other tools may write to the same file."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from eval_regression.codec import decode, encode
from eval_regression.errors import InputError
from eval_regression.files import append_line
from eval_regression.workflows.comparison.gaming import Outline
from eval_regression.workflows.score.card import Repeats

FILE = "history.jsonl"

_STAMP = {"format": 1, "tool": "eval-regression"}


@dataclass(frozen=True)
class PastScore:
    """One score. A score that was read from a suite's own `pass_rate` lacks most of the fields."""

    skill: str
    date: str
    pass_rate: float
    """From 0 to 1."""
    suites: tuple[str, ...] = ()
    """Their file names."""
    id: str = ""
    """The same whenever the same trials are replayed."""
    version: str | None = None
    model: str | None = None
    repeats: Repeats = field(default_factory=Repeats)
    discrimination: float | None = None
    gaming_suspected: bool = False
    suite_hash: str = ""
    outline: Outline | None = None
    assertions: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """By case, the share of trials in which each assertion passed."""


def read_history(path: Path) -> list[PastScore]:
    """Our own lines, oldest first. Torn lines, conflict markers and other tools' lines are passed over."""
    entries = []
    for line in path.read_bytes().splitlines() if path.is_file() else ():
        with suppress(ValueError, RecursionError):
            fields = json.loads(line)
            if isinstance(fields, dict) and _STAMP.items() <= fields.items():
                entries.append(decode(PastScore, fields))
    usable = (entry for entry in entries if 0 <= entry.pass_rate <= 1)
    return sorted(usable, key=lambda entry: entry.date)  # a merge can leave lines out of order


def append_history(path: Path, entry: PastScore) -> None:
    """One write to the end of the file, so that two processes need no lock file among the user's own."""
    if path.is_symlink():
        raise InputError(f"{path} is a symbolic link; replace it with the file itself")
    line = json.dumps({**_STAMP, **encode(entry)}, ensure_ascii=False).encode(errors="replace")
    path.parent.mkdir(parents=True, exist_ok=True)
    append_line(path, line)
