"""What no agent is given: suites, wherever they lie, our own results, and the files that git ignores."""

import os
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from eval_regression.collecting import by_key
from eval_regression.suite.discover import owners_of
from eval_regression.suite.layout import PROJECT, ancestors, eval_folders, is_plugin, is_skill
from eval_regression.tree import DiskTree, Tree, per_tree
from eval_regression.versions.git import git_search, run_git

NEVER_STAGED = re.compile(
    r"\.eval\.ya?ml$|evals/history\.jsonl$|-workspace/iteration-|\.eval-workspace/|^\.claude/eval-regression"
    r"|^eval-ledger\.yaml$"
)


def is_withheld(tree: Tree, path: str) -> bool:
    """A link must not smuggle a suite in, so the real path counts too."""
    paths = {path, tree.resolve(path) or path}
    return any(NEVER_STAGED.search(at) or _is_usual(tree, at) or owners_of(tree, at) is not None for at in paths)


@per_tree
def _is_usual(tree: Tree, path: str) -> bool:
    above = list(ancestors(path))
    return bool(above) and (_is_usual(tree, above[0]) or any(path in _usual_places(tree, each) for each in above))


@per_tree
def _usual_places(tree: Tree, folder: str) -> set[str]:
    """A target's `evals` folder is withheld even with no suite in it, because results give answers away too."""
    is_target = folder == PROJECT or is_skill(tree, folder) or is_plugin(tree, folder)
    return {posixpath.join(folder, "evals.json"), *eval_folders(tree, folder)} if is_target else set()


class WorkingFolder(DiskTree):
    def __init__(self, root: Path, listed: Tree | None = None) -> None:
        """Git is not asked again about the files that it has `listed`."""
        super().__init__(root)
        self._listed = listed

    def unignored(self, paths: Iterable[str]) -> list[str]:
        files = {path: (self.root / path).resolve() for path in paths}
        unlisted = (file for path, file in files.items() if not (self._listed and self._listed.is_file(path)))
        unknown = by_key((_repository_of(file), file) for file in unlisted)
        # Outside git, only the listing has read the .gitignore files.
        ignored = set(unknown.get(None, ()) if self._listed else ())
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
