"""What the files that a trial used say about other versions, on which it did not run."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from eval_regression.codec import digest
from eval_regression.edit.changes import files_in_reach
from eval_regression.edit.programs import is_among_entries, is_invocable
from eval_regression.edit.references import SCRIPTS
from eval_regression.files import PROSE
from eval_regression.trial import Seen, ToolCall, Trial
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.version import Version

_UNSENT = re.compile(rb"\A---.*?\n---|<!--.*?-->", re.DOTALL)


def reads_beyond_reach(version: Version, skill: str | None, trial: Trial) -> dict[str, str]:
    """By path in the staged folder, what `held_at` gives. A file that is not there may be one that we did not stage."""
    calls = trial.transcript.calls if version.files and not version.checkout else ()
    paths = {*used_files(version, trial.seen), *(path for call in calls or () for path in _paths(call, version, skill))}
    return {path: held_at(version, path) for path in sorted(paths and paths - files_in_reach(version, skill))}


def used_files(version: Version, seen: Seen) -> list[str]:
    """Those that a trial ran, or of which it saw more than the description."""
    last = {path: max(lines, default=0) for path, lines in seen.lines.items() if path in version.files}
    return [*seen.ran, *(path for path in last if last[path] > read_frontmatter(version.files[path].content).length)]


def hidden_changes(old: Version, new: Version) -> dict[str, int] | None:
    """By changed file, the first line that may differ. None if the edit can act unread, as a setting can."""
    if replace(old, files=new.files, also=new.also) != new:
        return None
    starts = {}
    for path in {*old.files, *new.files}:
        if (before := old.files.get(path)) == (after := new.files.get(path)):
            continue
        was, now = (read_frontmatter(each.content if each else b"") for each in (before, after))
        is_blank = before is None or after is None or not re.sub(_UNSENT, b"", before.content).strip()
        loads_by_itself = is_blank and bool(new.checkout)
        is_listed_anew = (is_invocable(path) or is_among_entries(path)) and (is_blank or not now.value("description"))
        if was != now or loads_by_itself or is_listed_anew or not path.endswith((*PROSE, *SCRIPTS)):
            return None
        starts[path] = was.length + 1
    return starts


def cannot_have_seen(trial: Trial, changes: Mapping[str, int]) -> bool:
    """Given the old version's trial, and `hidden_changes`."""
    unread = all(max(trial.seen.lines.get(path, ()), default=0) < start for path, start in changes.items())
    return trial.finished and trial.seen.complete and unread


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
