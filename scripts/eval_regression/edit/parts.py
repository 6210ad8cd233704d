"""The edit: the parts in which two versions differ. Selection, drafting, blame and the reports all read this list."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from eval_regression.codec import digest
from eval_regression.edit.changes import files_that_matter
from eval_regression.edit.hunks import Hunk, Kind, file_hunks, split_lines, undo
from eval_regression.edit.programs import is_invocable
from eval_regression.files import PROSE, decoded, is_binary
from eval_regression.suite.layout import PLUGIN_FILE, SKILL_FILE, ancestors
from eval_regression.tree import File, is_within
from eval_regression.versions.frontmatter import Frontmatter, read_frontmatter
from eval_regression.versions.manifests import is_settings_file, skills_of, working_settings
from eval_regression.versions.version import ChangedFile, Version

_CREDITS = {"version", "license", "author", "metadata", "compatibility"}
"""Claude Code does nothing with these keys of a frontmatter."""


@dataclass(frozen=True)
class Part:
    """A paragraph or list item, some settings, a stretch of a script, or a whole file."""

    id: str
    """Made from its file and its texts, so it is the same wherever and whenever the same edit is compared."""
    file: str
    """In the repository."""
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
        """Its own parts, less those in a neighbour."""
        return [part for part in self.own if not self.is_neighbours(part.hunk.path)]

    @cached_property
    def changed(self) -> list[str]:
        """The files that differ, by their key in the new version."""
        old, new = self._old_files, self.new.files
        return sorted(path for path in {*old, *new} if old.get(path) != new.get(path))

    @cached_property
    def skills(self) -> set[str]:
        """Their folders in the new version."""
        return set(skills_of(self.new))

    def is_neighbours(self, path: str) -> bool:
        """Whether the path lies in another skill of the target's plugin, which is a target itself."""
        target, holders = self.new.target, self.skills.intersection((path, *ancestors(path)))
        return any(not (is_within(each, target) or is_within(target, each)) for each in holders)

    def is_reference(self, path: str) -> bool:
        """Claude Code loads nothing by itself from a skill's folder but its SKILL.md, whatever the rest is called."""
        holders = self.skills.intersection(ancestors(path)) - ({""} if PLUGIN_FILE in self.new.files else set())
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
        """The old and the new file under a key of the new version."""
        return self._old_files.get(path), self.new.files.get(path)

    def former(self, path: str) -> str:
        """The old version's key for a file."""
        return self._formers.get(path, path)

    def skill_of(self, part: Part) -> str | None:
        """The folder of the skill in whose cases the part would show; None if that is the whole plugin."""
        holders = (folder for folder in self.skills if is_within(part.hunk.path, folder))
        return self.new.target or max(holders, key=len, default=None)

    def undoing(self, parts: Iterable[Part]) -> Version:
        """The new version with these parts taken back."""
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
        return {
            posixpath.join(after, path[len(before) :].lstrip("/")).rstrip("/"): path
            for before, after in moves.items()
            for path in self.old.files
            if is_within(path, before) and not path.startswith("../")
        }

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


def _in_header(
    hunk: Hunk, headers: Sequence[Frontmatter], was: Sequence[bytes], now: Sequence[bytes]
) -> tuple[str, ...] | None:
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
