"""The edit: the parts in which two versions differ. Selection, drafting, blame and the reports all read this list."""

import posixpath
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from enum import Enum
from functools import cached_property
from itertools import pairwise, zip_longest

from eval_regression.codec import digest
from eval_regression.collecting import by_key
from eval_regression.edit.changes import files_that_matter
from eval_regression.edit.programs import is_invocable
from eval_regression.files import PROSE, decoded, is_binary
from eval_regression.suite.layout import PLUGIN_FILE, SKILL_FILE, ancestors, and_above
from eval_regression.tree import File, RepoPath, StagedPath, is_within, relative
from eval_regression.versions.frontmatter import Frontmatter, read_frontmatter
from eval_regression.versions.version import ChangedFile, Version, is_settings_file, working_settings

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
    """A change that can be undone by itself. Its ranges hold indexes into `split_lines`, from 0."""

    path: StagedPath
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


def _continues(line: bytes, opening: bytes) -> bool:
    if _HEADING.match(opening) or _FRONTMATTER.fullmatch(opening):
        return False
    return bool(_FENCE.match(line) or (line[:1].isspace() and _LIST_ITEM.match(opening)))


def file_hunks(path: str, before: File | None, after: File | None) -> Iterator[Hunk]:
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


_CREDITS = {"version", "license", "author", "metadata", "compatibility"}
"""Claude Code does nothing with these keys of a frontmatter."""


@dataclass(frozen=True)
class Part:
    """A paragraph or list item, some settings, a stretch of a script, or a whole file."""

    id: str
    """Made from its file and its texts, so it is the same wherever and whenever the same edit is compared."""
    file: RepoPath
    start: int
    """Lines of the new version, from 1 and inclusive. For a deletion, the line at which the text is missing."""
    end: int
    removed: str
    added: str
    hunk: Hunk
    settings: tuple[str, ...] | None = None
    """The keys whose values it changes, if it lies in a frontmatter or a file of settings. `hooks` is such a key."""

    @property
    def is_cosmetic(self) -> bool:
        """Whether it changes only blank lines, the mode of a text, the layout of settings, or a version number."""
        if self.settings is not None:
            return not self.settings
        was, now = ([line.rstrip() for line in text.split("\n") if line.strip()] for text in (self.removed, self.added))
        is_same = self.hunk.kind is Kind.MODE or (self.hunk.kind is Kind.LINES and was == now)
        return is_same and self.file.endswith(PROSE)


@dataclass(frozen=True)
class Edit:
    """Of one target. A skill that has moved is compared with what it was before the move."""

    old: Version
    new: Version

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """In all that a trial is given, by file and line."""
        return tuple(part for path in self.changed for part in self._parts_in(path))

    @cached_property
    def own(self) -> tuple[Part, ...]:
        """Those that can change what the agent does for this target. A verdict must account for each of them."""
        paths = (path for path in self.changed if path in self._mattering)
        return tuple(part for path in paths for part in self._parts_in(path) if not part.is_cosmetic)

    @cached_property
    def answered_for(self) -> list[Part]:
        return [part for part in self.own if not self.is_neighbours(part.hunk.path)]

    @cached_property
    def changed(self) -> list[str]:
        """The files that differ, by their key in the new version."""
        old, new = self._old_files, self.new.files
        return sorted(path for path in {*old, *new} if old.get(path) != new.get(path))

    def is_neighbours(self, path: str) -> bool:
        """Whether the path lies in another skill of the target's plugin, which is a target itself."""
        target, holders = self.new.target, self.new.skills.keys() & and_above(path)
        return any(not (is_within(each, target) or is_within(target, each)) for each in holders)

    def is_reference(self, path: str) -> bool:
        """Claude Code loads nothing by itself from a skill's folder but its SKILL.md, whatever the rest is called."""
        holders = (self.new.skills.keys() & ancestors(path)) - ({""} if PLUGIN_FILE in self.new.files else set())
        return any(path != posixpath.join(folder, SKILL_FILE) for folder in holders)

    @cached_property
    def changed_files(self) -> tuple[ChangedFile, ...]:
        def listed(path: str) -> ChangedFile:
            old, new = self.files(path)
            change = "added" if old is None else "deleted" if new is None else "modified"
            return ChangedFile(self._in_repository(path), change, path in behavioural)

        behavioural = {part.hunk.path for part in self.own}
        return tuple(map(listed, self.changed))

    def files(self, path: str) -> tuple[File | None, File | None]:
        return self._old_files.get(path), self.new.files.get(path)

    def former(self, path: str) -> str:
        return self._formers.get(path, path)

    def undoing(self, parts: Iterable[Part]) -> Version:
        return undo(replace(self.old, files=self._old_files), self.new, (part.hunk for part in parts))

    def _in_repository(self, path: str) -> str:
        return self.new.repository_path(path) if path in self.new.files else self.old.repository_path(self.former(path))

    @cached_property
    def _mattering(self) -> set[str]:
        gone = {self.former(path): path for path in self.changed if path not in self.new.files}
        return files_that_matter(self.new, self.changed) | {gone[path] for path in files_that_matter(self.old, gone)}

    @cached_property
    def _formers(self) -> dict[str, str]:
        pairs = {**self.old.renamed, self.new.target: self.old.target}.items()
        moves = {before: after for after, before in pairs if before != after}
        own = [path for path in self.old.files if not path.startswith("../")]
        moved = ((path, before) for before in moves for path in own if is_within(path, before))
        return {posixpath.join(moves[before], relative(path, before)).rstrip("/"): path for path, before in moved}

    @cached_property
    def _old_files(self) -> Mapping[str, File]:
        today = {before: after for after, before in self._formers.items()}
        return {today.get(path, path): file for path, file in self.old.files.items()} if today else self.old.files

    def _parts_in(self, path: str) -> Iterator[Part]:
        file, (old, new) = self._in_repository(path), self.files(path)
        was, now = (split_lines(each.content if each else b"") for each in (old, new))
        has_header = (is_invocable(path) or ".claude/rules/" in file) and not self.is_reference(path)
        headers = [read_frontmatter(b"".join(lines)) for lines in (was, now) if has_header and file.endswith(".md")]
        json_keys = _in_json(file, old, new)
        repeats: Counter[str] = Counter()
        for hunk in file_hunks(path, old, new):
            if hunk.kind is Kind.LINES:
                removed, added = _text(was[at] for at in hunk.old), _text(now[at] for at in hunk.new)
            else:
                removed, added = _whole(old, hunk.kind), _whole(new, hunk.kind)
            written = [at + 1 for at in hunk.new if now[at].strip()] or [min(hunk.new.start + 1, len(now)) or 1]
            repeats[name := digest(file, removed, added, (old, new) if hunk.kind is Kind.FILE else None)] += 1
            id_ = f"p{digest(name, repeats[name])[:9]}"
            settings = _in_header(hunk, headers, was, now) if headers else json_keys
            yield Part(id_, file, written[0], written[-1], removed, added, hunk, settings)


def _in_json(file: str, old: File | None, new: File | None) -> tuple[str, ...] | None:
    if not (new and is_settings_file(file)):
        return None
    before, after = working_settings(old.content if old else b""), working_settings(new.content)
    return tuple(key for key in before | after if before.get(key) != after.get(key)) if after else None


def _in_header(hunk: Hunk, headers: list[Frontmatter], was: list[bytes], now: list[bytes]) -> tuple[str, ...] | None:
    old, new = headers
    if hunk.kind is not Kind.LINES or (hunk.old.start >= old.length and hunk.new.start >= new.length):
        return None
    sides = ((old, was, hunk.old), (new, now, hunk.new))
    written = [(header, at + 1) for header, lines, span in sides for at in span if lines[at].strip()]
    keys = {header.key_at(line) for header, line in written if line <= header.length}
    if not (old.length and new.length):  # one line can undo the whole header
        keys = {*old.settings, *new.settings}
    changed = tuple(sorted(key for key in keys - _CREDITS if old.meaning(key) != new.meaning(key)))
    return None if not changed and any(line > header.length for header, line in written) else changed


def _whole(file: File | None, kind: Kind) -> str:
    if file is None:
        return ""
    if kind is Kind.MODE:
        return "(executable)" if file.executable else "(not executable)"
    return "(binary file)" if is_binary(file.content) else _text([file.content]) or "(empty file)"


def _text(lines: Iterable[bytes]) -> str:
    return decoded(b"".join(lines)).strip("\n")
