"""A version: the frozen files that a trial's agent is given."""

import hashlib
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from eval_regression.files import write_file
from eval_regression.suite.layout import SKILL_FILE
from eval_regression.tree import File


@dataclass(frozen=True)
class Checkout:
    """The code around a project's configuration. Every version of one job has the same."""

    repository: str
    """On disk."""
    commit: str
    without: tuple[str, ...]
    """The commit's suites, the files for which a version has its own, and those that the working tree has changed."""
    digest: str
    """Of the code and the names of the installed packages."""
    edited: Mapping[str, File] = field(default_factory=dict)
    links: Mapping[str, str] = field(default_factory=dict)
    """With `edited`, what the working tree has changed."""
    filtered: tuple[str, ...] = ()
    """The commit's files that git stores through a filter."""
    own: Mapping[str, File] = field(default_factory=dict)
    """The working tree's version, on which set-up commands run."""
    dependencies: tuple[str, ...] = ()
    elsewhere: tuple[str, ...] = ()
    """The dependencies outside the repository."""
    ignored: tuple[str, ...] = ()
    """The other ignored files and folders, which no trial gets."""


@dataclass(frozen=True)
class Version:
    """A commit, the working tree, no skill at all (no files), or an edit with parts undone. It holds no evals."""

    name: str
    """The staged folder's name. It is the same for all versions of a target, so it gives nothing away."""
    root: str
    """The plugin's or lone skill's folder in the repository, or the file of a flat skill."""
    files: Mapping[str, File]
    """By their path in the staged folder, where a flat skill is SKILL.md. What it names outside starts with `../`."""
    target: str = ""
    """The target's path in the staged folder: empty, or that of a skill inside its plugin."""
    flat: bool = False
    renamed: Mapping[str, str] = field(default_factory=dict)
    """For each skill of a plugin that has since moved: today's folder, and the one that it has in this version."""
    model: str | None = None
    """Replaces the run's model, to compare two models."""
    also: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """What its skills read although no text names it; see `edit/reach.py`."""
    form: str = ""
    """That of its target."""
    checkout: Checkout | None = None
    """With one, its trials run in a copy of the repository."""

    @cached_property
    def digest(self) -> str:
        """Identifies the content, wherever it came from."""
        digest = hashlib.sha256()
        for path, file in sorted(self.files.items()):
            digest.update(f"{path!a} {file.executable} {len(file.content)}\n".encode())
            digest.update(file.content)
        return digest.hexdigest()[:32]

    def repository_path(self, path: str) -> str:
        if self.flat and path == SKILL_FILE:
            return self.root
        return posixpath.normpath(posixpath.join(self.root, ".." if self.flat else "", path)) if path else self.root

    @cached_property
    def keys(self) -> dict[str, str]:
        """By its path in the repository, each file's path in the staged folder."""
        return {self.repository_path(path): path for path in self.files}

    @cached_property
    def in_the_repository(self) -> dict[str, File]:
        return {path: self.files[key] for path, key in self.keys.items()}

    @cached_property
    def place(self) -> str:
        """Where to stage it. With files outside its folder, it lies as deep as it does in the repository."""
        if not any(path.startswith("../") for path in self.files):
            return self.name
        above = posixpath.dirname(self.root)
        return posixpath.join("top", posixpath.dirname(above) if self.flat else above, self.name)

    def readable(self, staged: Path) -> Path:
        """The folder that holds all of the staged files."""
        return staged if self.place == self.name else staged.parents[self.place.count("/")]

    def stage(self, parent: Path) -> Path:
        """Write the files to a new folder in `parent`, and return that folder."""
        folder = parent / self.place
        write_files(folder, self.files)
        return folder


@dataclass(frozen=True)
class ChangedFile:
    path: str
    """In the repository."""
    change: str
    """`added`, `deleted` or `modified`."""
    behavioural: bool


def spellings(content: str | None) -> set[str | None]:
    """A content hash, and what earlier releases stored for the same version."""
    return {content, content and content.partition("+")[0]}


def write_files(folder: Path, files: Mapping[str, File]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, file in files.items():
        write_file(folder / name, file.content)
        if file.executable:
            (folder / name).chmod(0o755)
