"""A version: the frozen files that a trial's agent is given."""

import hashlib
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from eval_regression.tree import File


@dataclass(frozen=True)
class Version:
    """A commit, the working tree, no skill at all (no files), or an edit with parts undone. It holds no evals."""

    name: str
    """The staged folder's name. It is the same for all versions of a target, so it gives nothing away."""
    root: str
    """The plugin's or lone skill's folder in the repository, or the file of a flat skill."""
    files: Mapping[str, File]
    """By their path in the staged folder, where a flat skill is SKILL.md."""
    target: str = ""
    """The target's path in the staged folder: empty, or that of a skill inside its plugin."""
    flat: bool = False
    renamed: Mapping[str, str] = field(default_factory=dict)
    """For each skill of a plugin that has since moved: today's folder, and the one that it has in this version."""
    model: str | None = None
    """Replaces the run's model, to compare two models."""

    @cached_property
    def digest(self) -> str:
        """Identifies the content, wherever it came from."""
        digest = hashlib.sha256()
        for path, file in sorted(self.files.items()):
            digest.update(f"{path!a} {file.executable} {len(file.content)}\n".encode())
            digest.update(file.content)
        return digest.hexdigest()[:32]

    def repository_path(self, path: str) -> str:
        return self.root if self.flat else posixpath.join(self.root, path)

    def stage(self, parent: Path) -> Path:
        """Write the files to a new folder in `parent`, and return that folder."""
        folder = parent / self.name
        write_files(folder, self.files)
        return folder


def write_files(folder: Path, files: Mapping[str, File]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, file in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.content)
        if file.executable:
            path.chmod(0o755)
