"""An edit as hunks that can be undone one by one.

Ranges hold indexes into `split_lines`, from 0.
"""

import os
import re
import tempfile
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from enum import Enum
from itertools import pairwise, zip_longest
from pathlib import Path

from eval_regression.collecting import by_key
from eval_regression.files import PROSE, is_binary
from eval_regression.tree import File, is_within
from eval_regression.versions.git import git_output
from eval_regression.versions.version import Version, write_files

_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_FRONTMATTER = re.compile(rb"(\xef\xbb\xbf)?---\s*")
_HEADING = re.compile(rb"(\xef\xbb\xbf)? {0,3}#{1,6}\s")
_LIST_ITEM = re.compile(rb"\s*([-*+]|\d{1,9}[.)])\s")
_FENCE = re.compile(rb"\s*(?:(?:[-*+]|\d{1,9}[.)])\s+)?(`{3,}(?!.*`)|~{3,})")
_MOST_PAIRINGS = 40_000
"""Beyond this, the paragraphs of a rewritten block are paired in order instead of by their words."""


class Kind(Enum):
    LINES = "lines"
    FILE = "file"
    """All of a deleted, binary or empty file."""
    MODE = "mode"


@dataclass(frozen=True)
class Hunk:
    path: str
    """In the staged folder."""
    kind: Kind
    old: range = range(0)
    new: range = range(0)
    """Empty for a deletion, and then placed where the lines were."""


def split_lines(content: bytes) -> list[bytes]:
    """Lines as git counts them, with their ends."""
    return _LINE.findall(content)


def blocks(lines: Sequence[bytes]) -> list[range]:
    """A Markdown file's frontmatter, headings, paragraphs and list items, each with the blank lines after it.

    The ranges cover every line. A code fence stays whole, with the text that leads up to it.
    """
    starts: list[int] = []
    closing: re.Pattern[bytes] | None = None
    ended = True
    for number, line in enumerate(lines):
        if closing:
            closing, ended = (None, True) if closing.fullmatch(line) else (closing, False)
        elif not line.strip():
            ended = True
        elif number == 0 and _FRONTMATTER.fullmatch(line) and any(map(_FRONTMATTER.fullmatch, lines[1:])):
            starts.append(0)
            closing = _FRONTMATTER
        else:
            fence, heading = _FENCE.match(line), _HEADING.match(line)
            if heading or _LIST_ITEM.match(line) or (ended and not (starts and _continues(line, lines[starts[-1]]))):
                starts.append(number)
            closing = re.compile(rb"\s*%s+\s*" % fence[1]) if fence else None
            ended = bool(heading)
    return _cut(range(len(lines)), starts[1:])


def undo(old: Version, new: Version, hunks: Iterable[Hunk]) -> Version:
    """The new version with these hunks taken back."""
    files = dict(new.files)
    for path, undone in by_key((hunk.path, hunk) for hunk in hunks).items():
        file = _undone_file(old.files.get(path), new.files.get(path), undone)
        if file is None:
            files.pop(path, None)
            continue
        if path not in new.files:  # a folder may have taken this file's place, or a file its folder's
            files = {name: kept for name, kept in files.items() if not (is_within(name, path) or is_within(path, name))}
        files[path] = file
    return replace(new, files=files)


def patch(current: Version, wanted: Version) -> bytes:
    """What `git apply`, at the top of the repository, needs to turn the one version into the other."""
    with tempfile.TemporaryDirectory() as folder:
        for side, version, other in (("a", current, wanted), ("b", wanted, current)):
            changed = {path: file for path, file in version.files.items() if other.files.get(path) != file}
            write_files(Path(folder, side), {current.repository_path(path): file for path, file in changed.items()})
        options = ("--no-index", "--binary", "--no-prefix", "--no-renames", "--no-color", "--no-ext-diff")
        return os.fsencode(git_output(Path(folder), "diff", *options, "a", "b", passing=(0, 1), plain=True))


def _continues(line: bytes, opening: bytes) -> bool:
    """Whether a line after a gap still belongs to the block that began with `opening`."""
    if _HEADING.match(opening) or _FRONTMATTER.fullmatch(opening):
        return False
    return bool(_FENCE.match(line) or (line[:1].isspace() and _LIST_ITEM.match(opening)))


def file_hunks(path: str, before: File | None, after: File | None) -> Iterator[Hunk]:
    """Changed prose is split by paragraph or list item."""
    if before and after and before.executable != after.executable:
        yield Hunk(path, Kind.MODE)
    was, now = (file.content if file else None for file in (before, after))
    if was == now:
        return
    if now is None or (was is None and not now) or is_binary(now) or is_binary(was or b""):
        yield Hunk(path, Kind.FILE)
        return
    old, new = split_lines(was or b""), split_lines(now)
    prose = path.lower().endswith(PROSE)
    old_starts, new_starts = ([block.start for block in blocks(lines)] if prose else [] for lines in (old, new))
    for change, *ends in SequenceMatcher(None, old, new).get_opcodes():
        if change != "equal":
            removed, added = range(*ends[:2]), range(*ends[2:])
            old_at, new_at = removed.start, added.start
            pieces = _pieces(old, _cut(removed, old_starts)), _pieces(new, _cut(added, new_starts))
            for gone, came in _paired(*pieces):
                yield Hunk(path, Kind.LINES, range(old_at, old_at + len(gone)), range(new_at, new_at + len(came)))
                old_at, new_at = old_at + len(gone), new_at + len(came)


def _cut(whole: range, starts: list[int]) -> list[range]:
    edges = [whole.start, *starts[bisect_right(starts, whole.start) : bisect_left(starts, whole.stop)], whole.stop]
    return [range(*ends) for ends in pairwise(edges)] if whole else []


def _pieces(lines: list[bytes], parts: list[range]) -> list[list[bytes]]:
    """The lines of each part. A gap at the start is no piece of its own."""
    pieces = [lines[part.start : part.stop] for part in parts]
    if len(pieces) > 1 and not b"".join(pieces[0]).strip():
        pieces[:2] = [pieces[0] + pieces[1]]
    return pieces


def _paired(old: list[list[bytes]], new: list[list[bytes]]) -> list[tuple[list[bytes], list[bytes]]]:
    """Match each old piece with its rewrite, or with nothing, so that the pairs share the most words."""
    if len(old) * len(new) > _MOST_PAIRINGS:
        return list(zip_longest(old, new, fillvalue=[]))
    was, now = ([set(re.findall(rb"[\w\x80-\xff]+", b"".join(piece).lower())) for piece in side] for side in (old, new))
    best = [[0.0] * (len(new) + 1) for _ in range(len(old) + 1)]
    for i in reversed(range(len(old))):
        for j in reversed(range(len(new))):
            likeness = (len(was[i] & now[j]) + 0.01) / (len(was[i] | now[j]) + 1)
            best[i][j] = max(best[i + 1][j + 1] + likeness, best[i + 1][j], best[i][j + 1])
    pairs: list[tuple[list[bytes], list[bytes]]] = []
    i = j = 0
    while i < len(old) and j < len(new):
        drop, add = best[i][j] == best[i + 1][j], best[i][j] == best[i][j + 1]
        takes_old, takes_new = drop or not add, not drop
        pairs.append((old[i] if takes_old else [], new[j] if takes_new else []))
        i, j = i + takes_old, j + takes_new
    return [*pairs, *zip_longest(old[i:], new[j:], fillvalue=[])]


def _undone_file(before: File | None, after: File | None, hunks: list[Hunk]) -> File | None:
    kinds = {hunk.kind for hunk in hunks}
    if after is None or (before is None and Kind.FILE in kinds):
        return before
    was = before or File(b"")
    content = was.content if Kind.FILE in kinds else _undone_lines(was.content, after.content, hunks)
    if before is None and not content:
        return None
    return File(content, was.executable if Kind.MODE in kinds else after.executable)


def _undone_lines(was: bytes, now: bytes, hunks: list[Hunk]) -> bytes:
    old, lines = split_lines(was), split_lines(now)
    for hunk in sorted(hunks, key=lambda hunk: (hunk.new.start, hunk.new.stop, hunk.old.start), reverse=True):
        lines[hunk.new.start : hunk.new.stop] = old[hunk.old.start : hunk.old.stop]
    # A last line without its newline may no longer be the last.
    return b"".join([*(line if line.endswith(b"\n") else line + b"\n" for line in lines[:-1]), *lines[-1:]])
