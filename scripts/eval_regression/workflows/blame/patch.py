"""The patch that undoes the culprits, unless applying it would fail or do harm."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from eval_regression.credentials import Mask
from eval_regression.selection.setup import Setup
from eval_regression.versions.git import Repository
from eval_regression.versions.hunks import Hunk, patch, undo
from eval_regression.versions.version import Version


class NoPatch(Exception):
    """Its text is the reason."""


def undoing_patch(setup: Setup, guilty: Iterable[Hunk]) -> bytes:
    new, mended = setup.new, undo(setup.old, setup.new, guilty)
    paths = sorted(path for path in {*new.files, *mended.files} if new.files.get(path) != mended.files.get(path))
    places = {path: _on_disk(Path(setup.top), new.repository_path(path)) for path in paths}
    _refuse_new_links(setup, places)
    text = patch(_placed(new, places), _placed(mended, places))
    if Mask()(text) != text:
        raise NoPatch("it would hold a credential from the environment, and would not apply with that masked")
    return text


def _on_disk(top: Path, path: str) -> str:
    """Where the file really is: git patches nothing through a link."""
    return Path(os.path.relpath((top / path).resolve(), top)).as_posix()


def _refuse_new_links(setup: Setup, places: Mapping[str, str]) -> None:
    """Behind a link that the edit added or turned lies a file whose own past is not the old version's."""
    linked = {path: place for path, place in places.items() if place != setup.new.repository_path(path)}
    if not linked:
        return
    with Repository(Path(setup.top)) as repository:
        before = repository.tree(setup.base or "HEAD")
        for path, place in linked.items():
            was = before.resolve(setup.old.repository_path(path))
            if was != place and (was or before.resolve(place)):
                link = setup.new.repository_path(path)
                raise NoPatch(f"the edit made {link} lead to {place}, and a patch would change that file, not the link")


def _placed(version: Version, places: Mapping[str, str]) -> Version:
    return Version(version.name, "", {places[path]: file for path, file in version.files.items() if path in places})
