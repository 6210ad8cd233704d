"""The files that trials read although nothing names them. They widen the reach from then on."""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from eval_regression.codec import decode, encode
from eval_regression.files import write_atomically
from eval_regression.workspace.cache import TrialCache


@dataclass(frozen=True, order=True)
class Read:
    skill: str
    file: str
    """Both are paths in the repository."""
    staged: bool
    """Trials get it anyway, with the skill's plugin."""


def reads_file(workspace: Path) -> Path:
    return TrialCache(workspace).folder / "reads.json"


def saved_reads(file: Path) -> tuple[Read, ...]:
    with suppress(OSError, ValueError, RecursionError):
        return decode(tuple[Read, ...], json.loads(file.read_bytes()))
    return ()


def add_reads(workspace: Path, reads: Collection[Read]) -> None:
    file = reads_file(workspace)
    if not (known := set(saved_reads(file))).issuperset(reads):
        write_atomically(file, json.dumps(encode(sorted({*known, *reads}))))
