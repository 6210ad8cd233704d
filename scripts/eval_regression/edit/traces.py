"""The files that a trial read beyond its reach."""

import posixpath
import re
from collections.abc import Iterator

from eval_regression.codec import digest
from eval_regression.edit.changes import files_in_reach
from eval_regression.suite.model import Case
from eval_regression.trial import Seen, ToolCall, Transcript
from eval_regression.versions.version import Version


def reads_beyond_reach(version: Version, skill: str | None, transcript: Transcript) -> dict[str, str]:
    """By path in the staged folder, what `held_at` gives. A file that is not there may be one that we did not stage."""
    if not (transcript.calls and version.files) or version.checkout:
        return {}
    paths = {path for call in transcript.calls for path in _paths(call, version, skill)}
    return {path: held_at(version, path) for path in sorted(paths - files_in_reach(version, skill))}


def seen_beyond_reach(version: Version, case: Case, seen: Seen) -> dict[str, str]:
    """Likewise, for the files of which a trial saw any part, such as the description of another skill."""
    paths = {*seen.lines, *seen.ran}
    return {path: held_at(version, path) for path in sorted(paths and paths - files_in_reach(version, case.skill))}


def held_at(version: Version, path: str) -> str:
    return digest(version.files[path]) if path in version.files else ""


def _paths(call: ToolCall, version: Version, skill: str | None) -> Iterator[str]:
    texts = [*map(str, call.input.values()), call.result if call.name == "Grep" else ""]
    staged = re.escape(f"/skill/{version.place}/")
    for text in (text.replace("\\", "/") for text in texts):
        whole = re.findall(rf"^[^\n]*{staged}([^\n]+)$", text)  # a path by itself may hold spaces
        yield from map(posixpath.normpath, [*whole, *re.findall(rf"{staged}([^\s\"'`:;|)]+)", text)])
        if (path := posixpath.normpath(posixpath.join(skill or "", text))) in version.files and text.startswith("../"):
            yield path
