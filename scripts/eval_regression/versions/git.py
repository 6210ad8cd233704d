"""Reading a git repository. Nothing here writes to its index, refs or objects."""

import json
import os
import posixpath
import re
import subprocess
from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

from eval_regression.errors import InputError
from eval_regression.tree import File, Tree, inside

_REGULAR, _EXECUTABLE, _LINK, _SUBMODULE, _DELETED = "100644", "100755", "120000", "160000", "000000"
_SET_FOR_HOOKS = re.compile(r"GIT_(DIR|COMMON_DIR|(IMPLICIT_)?WORK_TREE|INDEX_FILE|PREFIX|OBJECT_DIRECTORY)")
_MAX_LINKS = 40


def without_repository(environment: Mapping[str, str]) -> dict[str, str]:
    """Less the variables that git sets for a hook. With them, git in any folder would act on the hook's repository."""
    return {name: value for name, value in environment.items() if not _SET_FOR_HOOKS.fullmatch(name)}


def find_root(start: Path) -> Path | None:
    """The top of the working tree that holds the folder `start`, if any does."""
    done = _git(start, "rev-parse", "--show-toplevel")
    if b"dubious ownership" in done.stderr:
        raise InputError(os.fsdecode(done.stderr).strip())
    return Path(os.fsdecode(done.stdout).rstrip("\n")).resolve() if done.returncode == 0 else None


@dataclass(frozen=True)
class GitEntry:
    mode: str
    blob: str | None
    """None for a file that is only on disk so far."""


class Repository:
    """Use it in a `with` block: its trees read through two git processes, however many files they hold."""

    def __init__(self, start: Path) -> None:
        root = find_root(start)
        if root is None:
            raise InputError(f"{start} is not in a git repository; run `git init` and commit the version to keep")
        self.root = root
        self._cleanup = ExitStack()

    def __enter__(self) -> "Repository":
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def git(self, *arguments: str) -> str:
        """The output of a read-only git command."""
        done = _git(self.root, *arguments)
        if done.returncode:
            raise InputError(f"git {arguments[0]} failed in {self.root}: {os.fsdecode(done.stderr).strip()}")
        return os.fsdecode(done.stdout)

    def find_commit(self, ref: str) -> str | None:
        done = _git(self.root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        return done.stdout.decode().strip() if done.returncode == 0 else None

    def commit(self, ref: str) -> str:
        """The id of the commit that `ref` names."""
        if commit := self.find_commit(ref):
            return commit
        if self.find_commit("HEAD") is None:
            raise InputError(f"{self.root} has no commit yet; commit the version to compare against, then edit")
        self._refuse_shallow(f"{ref!r} is not in this shallow clone")
        raise InputError(f"{ref!r} is not a commit in {self.root}; name a branch, tag or commit that `git log` shows")

    def merge_base(self, ref: str) -> str:
        """A CI checkout has only the branch that it builds, so `main` may stand for `origin/main`."""
        commit = self.find_commit(ref) or self.find_commit(f"origin/{ref}") or self.commit(ref)
        if found := _git(self.root, "merge-base", commit, "HEAD").stdout.decode().strip():
            return found
        self._refuse_shallow(f"this shallow clone ends before HEAD and {ref!r} meet")
        raise InputError(f"HEAD and {ref!r} share no history; name the branch that this one started from")

    def refuse_idle_gate(self) -> None:
        """For a gate that was given no base: in CI, with nothing uncommitted, it would always be green."""
        in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
        if in_ci and not self.git("status", "--porcelain", "--untracked-files=no"):
            raise InputError("CI is set and nothing differs from HEAD, so this can never fail; pass --base origin/main")

    def tree(self, ref: str) -> "GitTree":
        """Exactly what a commit holds."""
        entries = {}
        for record in self._records("ls-tree", "-r", "-z", self.commit(ref)):
            details, path = record.split("\t", 1)
            mode, _, blob = details.split()
            entries[path] = GitEntry(mode, blob)
        return GitTree(self, entries)

    def working_tree(self) -> "GitTree":
        """What `git add --all` and a commit would hold: ignored files left out, line ends converted."""
        entries = {}
        for record in self._records("ls-files", "--stage", "-v", "-z"):
            details, path = record.split("\t", 1)
            tag, mode, blob, _ = details.split()
            # Git does not look at a file marked assume-unchanged or skip-worktree, but Claude Code would load it.
            unwatched = (tag.islower() or tag == "S") and (self.root / path).is_file()
            entries[path] = GitEntry(mode, None if unwatched else blob)
        edits = self._records("diff-files", "--raw", "-z")
        for details, path in zip(edits[::2], edits[1::2], strict=True):
            entries[path] = GitEntry(details.split()[1], None)
        for path in self._records("ls-files", "--others", "--exclude-standard", "-z"):
            # Not a repository of its own, nor one of the device files that Claude Code's sandbox lays over dotfiles.
            if (self.root / path).is_file() or (self.root / path).is_symlink():
                entries[path] = GitEntry(_mode_on_disk(self.root / path), None)
        return GitTree(self, entries)

    def read_blob(self, blob: str, limit: int) -> bytes | None:
        """The object's bytes, or None if there are more than `limit`."""
        requests, replies = self._reader
        header = _ask(requests, replies, blob).split()
        if len(header) != 3:
            raise InputError(f"{self.root}: git cannot read object {blob}; run `git fetch` or `git fsck`")
        size = int(header[2])
        if size > limit:
            del self._reader  # the rest of its reply is never read
            return None
        content = replies.read(size)
        replies.read(1)
        return content

    def store_file(self, path: str) -> str:
        """Put a working file through git's filters into a temporary store, and return its blob id."""
        if blob := _ask(*self._writer, json.dumps(path, ensure_ascii=False)):
            return blob
        raise InputError(f"{path}: git cannot read this file; check its permissions")

    def _refuse_shallow(self, problem: str) -> None:
        if self.git("rev-parse", "--is-shallow-repository").strip() == "true":
            raise InputError(f"{problem}; run `git fetch --unshallow`, or set `fetch-depth: 0` on actions/checkout")

    def _records(self, *arguments: str) -> list[str]:
        return self.git(*arguments).split("\0")[:-1]

    @cached_property
    def _reader(self) -> tuple[IO[bytes], IO[bytes]]:
        return self._converse("cat-file", "--batch")

    @cached_property
    def _writer(self) -> tuple[IO[bytes], IO[bytes]]:
        return self._converse("hash-object", "-w", "--stdin-paths")

    @cached_property
    def _temporary_store(self) -> dict[str, str]:
        import tempfile

        objects = self.root / self.git("rev-parse", "--git-path", "objects").rstrip("\n")
        return {
            "GIT_OBJECT_DIRECTORY": self._cleanup.enter_context(tempfile.TemporaryDirectory()),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": json.dumps(str(objects), ensure_ascii=False),
        }

    def _converse(self, *arguments: str) -> tuple[IO[bytes], IO[bytes]]:
        process = subprocess.Popen(
            ["git", "-c", "core.safecrlf=false", *arguments],
            cwd=self.root,
            env={**without_repository(os.environ), **self._temporary_store, "GIT_FLUSH": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._cleanup.enter_context(process)
        assert process.stdin and process.stdout
        return process.stdin, process.stdout


class GitTree(Tree):
    """A commit, or the working tree as git sees it. Submodules are left out."""

    def __init__(self, repository: Repository, entries: dict[str, GitEntry]) -> None:
        self._repository = repository
        self.entries = {path: entry for path, entry in entries.items() if entry.mode not in (_SUBMODULE, _DELETED)}
        self._folders: dict[str, set[str]] = defaultdict(set, {"": set()})
        for path in self.entries:
            while path:
                path, _, name = path.rpartition("/")
                if name in self._folders[path]:
                    break
                self._folders[path].add(name)

    def resolve(self, path: str) -> str | None:
        normal = inside(path)
        for _ in range(_MAX_LINKS):
            if normal is None:
                return None
            if normal in self._folders or (normal in self.entries and self.entries[normal].mode != _LINK):
                return normal
            link = normal
            while link and link not in self.entries:
                link = posixpath.dirname(link)
            if not link or self.entries[link].mode != _LINK:
                return None
            normal = inside(posixpath.join(posixpath.dirname(link), self._link_target(link)) + normal[len(link) :])
        return None

    def _names(self, resolved: str) -> list[str] | None:
        return sorted(self._folders[resolved]) if resolved in self._folders else None

    def _file(self, resolved: str, limit: int) -> File | None:
        entry = self.entries[resolved]
        if entry.blob is None and (self._repository.root / resolved).stat().st_size > limit:
            return None
        content = self._repository.read_blob(entry.blob or self._repository.store_file(resolved), limit)
        return None if content is None else File(content, entry.mode == _EXECUTABLE)

    def _link_target(self, link: str) -> str:
        if blob := self.entries[link].blob:
            return os.fsdecode(self._repository.read_blob(blob, limit=4096) or b"/")
        return (self._repository.root / link).readlink().as_posix()


def _mode_on_disk(path: Path) -> str:
    if path.is_symlink():
        return _LINK
    return _EXECUTABLE if path.stat().st_mode & 0o100 else _REGULAR


def _ask(requests: IO[bytes], replies: IO[bytes], line: str) -> str:
    requests.write(os.fsencode(line) + b"\n")
    requests.flush()
    return replies.readline().decode().strip()


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    try:
        command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
        return subprocess.run(
            command, env=without_repository(os.environ), stdin=subprocess.DEVNULL, capture_output=True
        )
    except FileNotFoundError:
        raise InputError("git is not on PATH; install it") from None
