"""The iteration of a plan. It names the iterations of its targets, and holds what none of them does."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from eval_regression.codec import decode, encode
from eval_regression.errors import InputError
from eval_regression.results.combined import Combined
from eval_regression.workspace.listing import Listing

COMBINED_FILE = "changed.json"
_FORMAT = 1
_KEPT = ("base", "outside", "unreached", "notes", "spent")


def combined_record(combined: Combined, folder: Path) -> dict[str, Any]:
    iterations = [Path(os.path.relpath(each.folder, folder)).as_posix() for each in combined.targets if each.folder]
    return {"format": _FORMAT, "iterations": iterations, **{name: encode(getattr(combined, name)) for name in _KEPT}}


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
