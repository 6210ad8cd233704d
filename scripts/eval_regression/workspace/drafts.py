"""What drafters wrote: kept beside the cached trials, and in the iteration that ran it."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eval_regression.codec import decode, encode
from eval_regression.errors import InputError
from eval_regression.files import json_text, parse_json, write_atomically
from eval_regression.workspace.cache import TrialCache

ITERATION_FILE = "drafted-cases.json"
_FORMAT = 1


@dataclass(frozen=True)
class Drafted:
    asked: tuple[str, ...] = ()
    """The ids of the rules that the drafter was told to aim at."""
    cases: tuple[Mapping[str, Any], ...] = ()
    count: int = 0
    """The most cases that it was asked for."""


class DraftCache:
    """Neither --fresh nor pruning empties it, so that nobody can draft again until the result is green."""

    def __init__(self, workspace: Path, key: str) -> None:
        self._path = TrialCache(workspace).folder / "drafts" / f"{key}.json"

    def get(self) -> Drafted | None:
        with suppress(FileNotFoundError, ValueError, RecursionError):
            return decode(Drafted, json.loads(self._path.read_bytes()))
        return None

    def put(self, drafted: Drafted) -> None:
        write_atomically(self._path, json.dumps(encode(drafted)))


def save_drafts(iteration: Path, target: str, entries: Sequence[Mapping[str, Any]]) -> None:
    write_atomically(iteration / ITERATION_FILE, json_text({"format": _FORMAT, "target": target, "evals": entries}))


def saved_drafts(iteration: Path) -> tuple[str, list[Any]]:
    """The target's path in the repository, and the cases."""
    file = iteration / ITERATION_FILE
    if not file.is_file():
        raise InputError(f"{iteration}: holds no drafted case; give the folder that `run --draft` printed")
    match parse_json(file.read_bytes(), str(file)):
        case {"format": 1, "target": str(target), "evals": list(entries)}:
            return target, entries
    raise InputError(f"{file}: is damaged, or from a later release; run `run --draft` again, which is free")
