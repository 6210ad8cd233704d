"""What the trend asks of git: where a record belongs in a repository's history."""

from pathlib import Path

from eval_regression.edit.changes import affected_skills, same_in_reach
from eval_regression.edit.freezing import committed_version, content_hash, edited_version, snapshot
from eval_regression.errors import InputError
from eval_regression.suite.layout import PROJECT
from eval_regression.versions.git import GitTree, Repository
from eval_regression.versions.targets import Target, target_at
from eval_regression.versions.version import Version

_MAIN_BRANCHES = ("main", "origin/main", "origin/HEAD", "master", "origin/master")


class Checkout:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.head = repository.find_commit("HEAD")
        self._ancestries: dict[str, list[str]] = {}
        self._trees: dict[str | None, GitTree] = {}
        self._targets: dict[str, Target | None] = {}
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

    def is_dirty(self, *ignored: Path) -> bool:
        """Whether any file is edited or new, apart from these files and folders."""
        root = self.repository.root
        inside = [path.relative_to(root) for path in map(Path.resolve, ignored) if root in path.parents]
        excluded = [f":(exclude,literal){path.as_posix()}" for path in inside]
        return bool(self.repository.git("status", "--porcelain", "--untracked-files=all", "--", ".", *excluded))

    def fork(self, commit: str) -> str | None:
        """Where HEAD left the history of `commit`."""
        ours = set(self.ancestry(self.head)) if self.head else set()
        return next((each for each in self.ancestry(commit) if each in ours), None)

    def target(self, path: str) -> Target | None:
        if path not in self._targets:
            self._targets[path] = target_at(self.tree(), self.repository.root, path)
        return self._targets[path]

    def only_history_changed(self, commit: str, folder: Path) -> bool:
        """Whether the histories in this folder are all that HEAD changed since the commit."""
        names = self.repository.git("diff", "--name-only", "--no-renames", "-z", commit, "HEAD", "--").split("\0")[:-1]
        paths = [self.repository.root / name for name in names]
        return bool(paths) and all(
            path.parent.resolve() == folder.resolve() and path.name.endswith((".jsonl", ".lock")) for path in paths
        )

    def version(self, target: Target, commit: str | None = None) -> Version:
        """The target in a commit, wherever it was then, or else in the working tree."""
        now = self.tree()
        return committed_version(self.tree(commit), now, target) if commit else edited_version(now, target)

    def affected(self, target: Target, commit: str) -> set[str]:
        """What of the target the edits since a commit can change: skills' folders, and "" for its root."""
        old, new = self.version(target, commit), self.version(target)
        if same_in_reach(old, new, ()):
            return set()
        return {new.target} if new.target else {"", *affected_skills(old, new)}

    def ancestry(self, commit: str) -> list[str]:
        """The commit and its ancestors, nearest first."""
        if commit not in self._ancestries:
            self._ancestries[commit] = self.repository.git("rev-list", "--date-order", commit, "--").split()
        return self._ancestries[commit]

    def content(self, root: str, commit: str | None = None) -> str | None:
        """The hash of the target at `root` in a commit, or else in the working tree; None if it is not there."""
        if (commit, root) not in self._hashes:
            tree = self.tree(commit)
            self._hashes[commit, root] = (
                content_hash(tree, root) if root == PROJECT or tree.resolve(root) is not None else None
            )
        return self._hashes[commit, root]

    def holds(self, root: str, folder: Path) -> bool:
        """Whether any file in the folder is part of the target at `root`."""
        version, folder = snapshot(self.tree(), root, name=""), folder.resolve()
        return any(folder == (self.repository.root / version.repository_path(path)).parent for path in version.files)

    def tree(self, commit: str | None = None) -> GitTree:
        """That of a commit, or else the working tree."""
        if commit not in self._trees:
            self._trees = {key: tree for key, tree in self._trees.items() if key is None}  # a tree can be large
            self._trees[commit] = self.repository.tree(commit) if commit else self.repository.working_tree()
        return self._trees[commit]
