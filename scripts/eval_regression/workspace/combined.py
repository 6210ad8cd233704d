"""The iteration of a plan. It names the iterations of its targets, and holds what none of them does."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from eval_regression.codec import decode, encode
from eval_regression.errors import InputError
from eval_regression.files import write_atomically
from eval_regression.results.combined import Combined
from eval_regression.workspace.read import Listing

COMBINED_FILE = "changed.json"
_LINK_FILE = ".plan"
_FORMAT = 1
_KEPT = ("base", "outside", "unreached", "notes", "spent")


def combined_record(combined: Combined, folder: Path) -> dict[str, Any]:
    iterations = [Path(os.path.relpath(each.folder, folder)).as_posix() for each in combined.targets if each.folder]
    return {"format": _FORMAT, "iterations": iterations, **{name: encode(getattr(combined, name)) for name in _KEPT}}


def link_to_plan(iteration: Path, plan: Path) -> None:
    write_atomically(iteration / _LINK_FILE, Path(os.path.relpath(plan, iteration)).as_posix())


def plan_of(iteration: Path) -> Path | None:
    """The plan that a target's iteration was part of, while all of that still exists."""
    with suppress(OSError, InputError, ValueError):
        plan = (iteration / (iteration / _LINK_FILE).read_text("utf-8")).resolve()
        parts = read_combined(plan)[1]
        return plan if iteration.resolve() in parts and all(map(Path.is_dir, parts)) else None
    return None


def read_combined(folder: Path) -> tuple[Combined, list[Path]]:
    """Without its targets, and the folders to read those from."""
    match document := Listing.of(folder).json(COMBINED_FILE):
        case {"format": 1, "iterations": list(names)}:
            try:
                combined = decode(Combined, {**document, "targets": []})
                return replace(combined, folder=folder), [(folder / name).resolve() for name in names]
            except (TypeError, ValueError):
                pass
    raise InputError(f"{folder / COMBINED_FILE} is damaged, or from a later release; run the comparison again")
