"""What the trend asks of git: where a record belongs in a repository's history."""

from pathlib import Path

from eval_regression.errors import InputError
from eval_regression.versions.git import GitTree, Repository
from eval_regression.versions.snapshot import content_hash, snapshot

_MAIN_BRANCHES = ("main", "origin/main", "origin/HEAD", "master", "origin/master")
_VERSIONS_SEARCHED = 100


class Checkout:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.head = repository.find_commit("HEAD")
        self._ancestries: dict[str, list[str]] = {}
        self._trees: dict[str | None, GitTree] = {}
        self._hashes: dict[tuple[str | None, str], str | None] = {}

    def main_branch(self) -> str:
        """`main`, or what stands for it in a CI checkout or an older repository."""
        for name in _MAIN_BRANCHES:
            if self.repository.find_commit(name):
                return name
        raise InputError(
            f"{self.repository.root} has no main branch to compare with; name a ref with --vs, "
            "or in CI fetch it with `fetch-depth: 0` on actions/checkout"
        )

    def is_dirty(self, history: Path) -> bool:
        """Whether a tracked file is edited. Untracked ones are often just the result being recorded."""
        root, history = self.repository.root, history.resolve()
        ignored = [f":(exclude,literal){history.relative_to(root).as_posix()}"] if root in history.parents else []
        return bool(self.repository.git("status", "--porcelain", "--untracked-files=no", "--", ".", *ignored))

    def ancestry(self, commit: str) -> list[str]:
        """The commit and its ancestors, nearest first."""
        if commit not in self._ancestries:
            self._ancestries[commit] = self.repository.git("rev-list", "--date-order", commit, "--").split()
        return self._ancestries[commit]

    def edits(self, commit: str, root: str) -> list[str]:
        """The latest commits, up to this one, that changed anything in `root`."""
        limit = f"--max-count={_VERSIONS_SEARCHED}"
        return self.repository.git("rev-list", limit, commit, "--", f":(literal){root or '.'}").split()

    def content(self, root: str, commit: str | None = None) -> str | None:
        """The hash of the target at `root` in a commit, or else in the working tree; None if it is not there."""
        if (commit, root) not in self._hashes:
            tree = self._tree(commit)
            self._hashes[commit, root] = None if tree.resolve(root) is None else content_hash(tree, root)
        return self._hashes[commit, root]

    def holds(self, root: str, folder: Path) -> bool:
        """Whether any file in the folder is part of the target at `root`."""
        version, folder = snapshot(self._tree(None), root, name=""), folder.resolve()
        return any(folder == (self.repository.root / version.repository_path(path)).parent for path in version.files)

    def _tree(self, commit: str | None) -> GitTree:
        if commit not in self._trees:
            self._trees = {key: tree for key, tree in self._trees.items() if key is None}  # a tree can be large
            self._trees[commit] = self.repository.tree(commit) if commit else self.repository.working_tree()
        return self._trees[commit]
