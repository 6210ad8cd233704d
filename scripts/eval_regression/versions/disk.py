"""The files on disk, of which git says whether they are the project's or private."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from eval_regression.tree import DiskTree, Tree
from eval_regression.versions.git import git_search, run_git


class WorkingFolder(DiskTree):
    def __init__(self, root: Path, listed: Tree | None = None) -> None:
        """Git is not asked again about the files that it has `listed`."""
        super().__init__(root)
        self._listed = listed

    def unignored(self, paths: Iterable[str]) -> list[str]:
        files = {path: (self.root / path).resolve() for path in paths}
        unknown = defaultdict(list)
        for path, file in files.items():
            if not (self._listed and self._listed.is_file(path)):
                unknown[_repository_of(file)].append(file)
        # Outside git, only the listing has read the .gitignore files.
        ignored = set(unknown[None] if self._listed else ())
        for top in filter(None, unknown):
            asked = "\0".join(map(str, unknown[top]))
            ignored.update(map(Path, git_search(top, "check-ignore", "-z", "--stdin", given=asked)))
        return [path for path, file in files.items() if file not in ignored]


def is_tracked(file: Path) -> bool:
    """Whether the file, or the one that it links to, is in the index of the repository that holds it."""
    file = Path(os.path.realpath(file))
    top = _repository_of(file)
    return top is not None and not run_git(top, "ls-files", "--error-unmatch", "--", f":(literal){file}").returncode


def _repository_of(file: Path) -> Path | None:
    """The nearest one, which may be a submodule."""
    return next((folder for folder in file.parents if os.path.exists(folder / ".git")), None)  # noqa: PTH110
