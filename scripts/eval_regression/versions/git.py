"""Reading a git repository. Nothing here writes to its index or refs, and only a partial clone gains objects."""

import json
import os
import posixpath
import re
import subprocess
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import IO, Any, NamedTuple

from eval_regression.messages import InputError, counted, one_line
from eval_regression.tree import File, ListedTree, inside

_REGULAR, _EXECUTABLE, _LINK, _SUBMODULE, _DELETED = "100644", "100755", "120000", "160000", "000000"
_SET_FOR_HOOKS = re.compile(r"GIT_(DIR|COMMON_DIR|(IMPLICIT_)?WORK_TREE|INDEX_FILE|PREFIX|OBJECT_DIRECTORY)")
_FORK = re.compile(r"(?<=.)\.\.\.(HEAD)?$")
_REPORT = re.compile(
    r"##? .*\s+\*\*The check (passes|fails)"
    r'|<\?xml.*\s+<testsuites name="eval-regression"|\{[\s\S]*"driver": \{\s*"name": "eval-regression"'
)
"""How the files of --markdown, --junit and --sarif begin."""
_MAX_LINKS = 40
_NO_FILTER = ("unspecified", "unset", "set")
_DEVELOPER = {"NAME": "Developer", "EMAIL": "developer@example.invalid", "DATE": "2025-01-01T00:00:00Z"}
_PLAIN = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in _DEVELOPER.items()}
_PLAIN |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def without_repository(environment: Mapping[str, str]) -> dict[str, str]:
    """Less the variables that git sets for a hook. With them, git in any folder would act on the hook's repository."""
    return {name: value for name, value in environment.items() if not _SET_FOR_HOOKS.fullmatch(name)}


def find_root(start: Path) -> Path | None:
    return _locate(start)[0]


def _locate(start: Path) -> tuple[Path | None, Path, str | None]:
    """The top, the folder of the objects and the commit of HEAD, from one process."""
    done = run_git(start, "rev-parse", "--git-path", "objects", "--show-toplevel", "--verify", "-q", "HEAD^{commit}")
    if b"safe.directory" in done.stderr:  # the rest of this refusal is translated
        raise InputError(os.fsdecode(done.stderr).strip())
    folder, _, rest = os.fsdecode(done.stdout).partition("objects\n")  # a path may hold a line break
    lines = rest.split("\n")[:-1]
    head = lines.pop() if done.returncode == 0 else None  # before the first commit, git exits with 1
    top = Path("\n".join(lines)).resolve() if lines else None
    return top, (start / folder / "objects").resolve(), head


class GitEntry(NamedTuple):
    mode: str
    blob: str | None
    """None for a file that is only on disk so far."""


class Repository:
    """Use it in a `with` block: its trees read through two git processes, however many files they hold."""

    def __init__(self, start: Path, plain: Path | None = None) -> None:
        """Outside git, a `plain` folder is read as if it were a repository with no commit. Nothing is written to it."""
        root, self._objects, head = _locate(start)
        self._cleanup, self._variables = ExitStack(), dict[str, Any]()
        self._blobs: dict[str, bytes] = {}
        self._commits = {"HEAD": head, head or "HEAD": head}
        if root is None and plain:
            import tempfile

            root, history = plain, self._cleanup.enter_context(tempfile.TemporaryDirectory())
            run_git(Path(history), "init", "--quiet", "--bare", "--template=")
            self._variables = {"GIT_DIR": history, "GIT_WORK_TREE": str(root)}
            self._objects = Path(history, "objects")
        if root is None:
            raise InputError(f"{start} is not in a git repository; run `git init` and commit the version to keep")
        self.root = root

    def __enter__(self) -> "Repository":
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def git(self, *arguments: str, **variables: Any) -> str:
        return git_output(self.root, *arguments, **self._variables, **variables)

    def find_commit(self, ref: str) -> str | None:
        """A ref is looked up once, so a commit that is made meanwhile does not split a job between two."""
        if ref not in self._commits:
            done = run_git(self.root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
            commit = done.stdout.decode().strip() if done.returncode == 0 else None
            self._commits |= {ref: commit, commit or ref: commit}
        return self._commits[ref]

    def commit(self, ref: str) -> str:
        """The id of the commit that `ref` names. As in `git diff`, `main...` is where HEAD left `main`."""
        if _FORK.search(ref):
            return self.merge_base(ref)
        if commit := self.find_commit(ref):
            return commit
        if self.find_commit("HEAD") is None:
            raise InputError(f"{self.root} has no commit yet; commit the version to compare against, then edit")
        self._refuse_shallow(f"{ref!r} is not in this shallow clone")
        raise InputError(f"{ref!r} is not a commit in {self.root}; name a branch, tag or commit that `git log` shows")

    def merge_base(self, ref: str) -> str:
        """A CI checkout has only the branch that it builds, so `main` may stand for `origin/main`."""
        ref = _FORK.sub("", ref)
        commit = self.find_commit(ref) or self.find_commit(f"origin/{ref}") or self.commit(ref)
        if found := run_git(self.root, "merge-base", commit, "HEAD").stdout.decode().strip():
            return found
        self._refuse_shallow(f"this shallow clone ends before HEAD and {ref!r} meet")
        raise InputError(f"HEAD and {ref!r} share no history; name the branch that this one started from")

    def base_warning(self, ref: str) -> str | None:
        ahead = int(self.git("rev-list", "--count", self.commit(ref), "^HEAD", "--")) if self.find_commit("HEAD") else 0
        if not ahead:
            return None
        newer = f"its {counted(ahead, 'newer commit')} {'counts' if ahead == 1 else 'count'} as part of the edit"
        return f"{ref} is not an ancestor of HEAD, so {newer}. To leave that out, pass --base {ref}..."

    def refuse_idle_gate(self) -> None:
        """For a gate that was given no base: in CI, with nothing uncommitted, it would always be green."""
        in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
        if in_ci and not self.git("status", "--porcelain", "--untracked-files=no"):
            raise InputError("CI is set and nothing differs from HEAD, so this can never fail; pass --base origin/main")

    def fetch_changed_blobs(self, base: str) -> None:
        """A blobless clone would fetch them one at a time. A diff asks for them all at once."""
        if run_git(self.root, "config", "--get-regexp", r"^remote\..*\.promisor$").stdout:
            self.git("diff-index", "--shortstat", "--no-renames", base, "--")

    def tree(self, ref: str) -> "GitTree":
        listed = self._listed("ls-tree", "-r", commit := self.commit(ref))
        return GitTree(self, {path: GitEntry(mode, blob) for path, (mode, _, blob) in listed}, [commit])

    def working_tree(self) -> "GitTree":
        """What `git add --all` and a commit would hold, less our own untracked reports, which give the answers away."""
        entries, unseen, untracked = {}, [], []
        for record in self._records("ls-files", "--stage", "--others", "--exclude-standard", "-v", "-z"):
            if record.startswith("? "):
                untracked.append(record[2:])
                continue
            details, path = record.split("\t", 1)
            tag, mode, blob, _ = details.split()
            # Git does not look at a file marked assume-unchanged or skip-worktree, but Claude Code would load it.
            unwatched = (tag.islower() or tag == "S") and (self.root / path).is_file()
            entries[path] = GitEntry(mode, None if unwatched else blob)
            if tag != "H":
                unseen.append(path)
        edits = self._records("diff-files", "--raw", "-z")
        for details, path in zip(edits[::2], edits[1::2], strict=True):
            entries[path] = GitEntry(details.split()[1], None)
        for path in untracked:
            # Not a repository of its own, nor one of the device files that Claude Code's sandbox lays over dotfiles.
            if (file := self.root / path).is_symlink() or (file.is_file() and not _is_our_report(file)):
                entries[path] = GitEntry(_mode_on_disk(file), None)
                unseen.append(path)
        return GitTree(self, entries, (), unseen)

    def staged_tree(self) -> "GitTree":
        """What a commit would hold now. For `git commit -a`, git names an index of its own to the hook."""
        index = os.environ.get("GIT_INDEX_FILE")
        variables = {"GIT_INDEX_FILE": str(Path(index).absolute())} if index else {}
        listed = self._listed("ls-files", "--stage", **variables)
        return GitTree(self, {path: GitEntry(mode, blob) for path, (mode, blob, _) in listed}, ["--cached"])

    def ignored(self) -> list[str]:
        listed = self._records("ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z")
        return [path.rstrip("/") for path in listed]

    def filtered(self, paths: Iterable[str]) -> set[str]:
        """Those that git stores in another form than it checks out, as Git LFS and git-crypt have it do."""
        if not self._has_filters:
            return set()
        fields = self._records("check-attr", "-z", "--stdin", "filter", given="".join(f"{path}\0" for path in paths))
        return {path for path, name in zip(fields[::3], fields[2::3], strict=True) if name not in _NO_FILTER}

    def read_filtered(self, blob: str, path: str) -> bytes:
        """One process for each, since `cat-file --batch` would give the size from before the filter."""
        variables = {**self._variables, **self._temporary_store}
        done = run_git(self.root, "cat-file", "--filters", f"--path={path}", blob, **variables)
        if done.returncode:
            problem = one_line(os.fsdecode(done.stderr), 300)
            raise InputError(f"{path}: its git filter failed ({problem}); make `git checkout` of that file work")
        return done.stdout

    def read_blob(self, blob: str, limit: int) -> bytes | None:
        if len(known := self._blobs.get(blob, b"")) in range(1, limit + 1):
            return known
        requests, replies = self._reader
        header = _ask(requests, replies, blob).split()
        if len(header) != 3:
            remedy = "a partial clone must be able to reach its remote, and any other needs `git fsck`"
            raise InputError(f"{self.root}: git cannot read object {blob}; {remedy}")
        size = int(header[2])
        if size > limit:
            del self._reader  # the rest of its reply is never read
            return None
        content = replies.read(size)
        replies.read(1)
        self._blobs[blob] = content  # versions share most of their files, and so do the targets of one plugin
        return content

    def store_file(self, path: str) -> str:
        """Put a working file through git's filters into a temporary store, and return its blob id."""
        if blob := _ask(*self._writer, json.dumps(path, ensure_ascii=False)):
            return blob
        raise InputError(f"{path}: git cannot read this file; check its permissions")

    def _refuse_shallow(self, problem: str) -> None:
        if self.git("rev-parse", "--is-shallow-repository").strip() == "true":
            raise InputError(f"{problem}; run `git fetch --unshallow`, or set `fetch-depth: 0` on actions/checkout")

    def _records(self, *arguments: str, **options: str) -> list[str]:
        return self.git(*arguments, **options).split("\0")[:-1]

    def _listed(self, command: str, *arguments: str, **options: str) -> Iterator[tuple[str, list[str]]]:
        records = (record.split("\t", 1) for record in self._records(command, "-z", *arguments, **options))
        return ((path, details.split()) for details, path in records)

    @cached_property
    def _has_filters(self) -> bool:
        return bool(run_git(self.root, "config", "--get-regexp", r"^filter\.").stdout)

    @cached_property
    def _reader(self) -> tuple[IO[bytes], IO[bytes]]:
        return self._converse("cat-file", "--batch")

    @cached_property
    def _writer(self) -> tuple[IO[bytes], IO[bytes]]:
        return self._converse("hash-object", "-w", "--stdin-paths")

    @cached_property
    def _temporary_store(self) -> dict[str, str]:
        import tempfile

        own = self._cleanup.enter_context(tempfile.TemporaryDirectory())
        real = json.dumps(str(self._objects), ensure_ascii=False)
        return {"GIT_OBJECT_DIRECTORY": own, "GIT_ALTERNATE_OBJECT_DIRECTORIES": real}

    def _converse(self, *arguments: str) -> tuple[IO[bytes], IO[bytes]]:
        command = ["git", "-c", "core.safecrlf=false", *arguments]
        environment = {**without_repository(os.environ), **self._variables, **self._temporary_store, "GIT_FLUSH": "1"}
        process = subprocess.Popen(command, cwd=self.root, env=environment, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        self._cleanup.enter_context(process)
        assert process.stdin and process.stdout
        return process.stdin, process.stdout


class GitTree(ListedTree):
    """A commit, or the working tree as git sees it. Submodules are left out."""

    def __init__(
        self, repository: Repository, entries: dict[str, GitEntry], source: Sequence[str], unseen: Sequence[str] = ()
    ) -> None:
        self.repository = repository
        self._resolved: dict[str, str | None] = {}
        self._source = source
        """The arguments that make `git grep` search this tree."""
        self.unseen = unseen
        """The files that such a search may miss: untracked ones, and those that git was told not to look at."""
        self.entries = {path: entry for path, entry in entries.items() if entry.mode not in (_SUBMODULE, _DELETED)}
        self.submodules = {path: entry.blob for path, entry in entries.items() if entry.mode == _SUBMODULE}
        """The commit of each; None where the checkout has moved on or holds edits."""
        self.read_in_trials: Mapping[str, Sequence[str]] = {}
        """By skill, the files that its trials were seen to read although nothing names them."""
        super().__init__(self.entries, {path for path, entry in self.entries.items() if entry.mode == _LINK})

    @cached_property
    def filtered(self) -> set[str]:
        return self.repository.filtered(self.paths)

    @cached_property
    def as_stored(self) -> "GitTree":
        """With no filter undone, so that its content is the same whether or not a machine has the filter."""
        if not self.filtered:
            return self
        stored = GitTree(self.repository, self.entries, self._source, self.unseen)
        stored.filtered = set()
        return stored

    def mentioning(self, words: Iterable[str]) -> list[str]:
        patterns = (part for word in words for part in ("-e", word))
        options = ("-lzFi", "--text", "--no-color", "--no-recurse-submodules")
        found = git_search(self.repository.root, "grep", *options, *patterns, *self._source, "--")
        prefix = "".join(f"{commit}:" for commit in self._source if commit != "--cached")
        return [path.removeprefix(prefix) for path in found]

    def identity(self, path: str) -> GitEntry | None:
        """The mode and the blob of an entry, without following links."""
        entry = self.entries.get(path)
        if entry is None or entry.blob or entry.mode == _LINK:
            return entry
        self.entries[path] = GitEntry(entry.mode, self.repository.store_file(path))
        return self.entries[path]

    def resolve(self, path: str) -> str | None:
        if path not in self._resolved:
            self._resolved[path] = self._follow(path)
        return self._resolved[path]

    def _follow(self, path: str) -> str | None:
        normal = inside(path)
        for _ in range(_MAX_LINKS):
            if normal is None:
                return None
            if normal not in self.links and (normal in self.entries or self._is_folder(normal)):
                return normal
            link = normal if self.links else ""
            while link and link not in self.entries:
                link = posixpath.dirname(link)
            if not link or self.entries[link].mode != _LINK:
                return None
            normal = inside(posixpath.join(posixpath.dirname(link), self.link_target(link)) + normal[len(link) :])
        return None

    def _file(self, resolved: str, limit: int) -> File | None:
        entry = self.entries[resolved]
        if entry.blob is None and (self.repository.root / resolved).stat().st_size > limit:
            return None
        blob = entry.blob or self.repository.store_file(resolved)
        content = self.repository.read_blob(blob, limit)
        if content is not None and resolved in self.filtered:
            content = self.repository.read_filtered(blob, resolved)
        return None if content is None or len(content) > limit else File(content, entry.mode == _EXECUTABLE)

    def link_target(self, link: str) -> str:
        if blob := self.entries[link].blob:
            return os.fsdecode(self.repository.read_blob(blob, limit=4096) or b"/")
        return (self.repository.root / link).readlink().as_posix()


def changed_paths(before: GitTree, now: GitTree) -> list[str]:
    suspects = {path for path, _ in before.entries.items() ^ now.entries.items()}
    submodules = {path for path, _ in before.submodules.items() ^ now.submodules.items()}
    both = before.entries.keys() & suspects & now.entries.keys()
    return sorted(submodules | (suspects - {path for path in both if before.identity(path) == now.identity(path)}))


def _is_our_report(path: Path) -> bool:
    with suppress(OSError), path.open(encoding="utf-8", errors="replace") as file:
        return bool(_REPORT.match(file.read(400)))
    return False


def _mode_on_disk(path: Path) -> str:
    if path.is_symlink():
        return _LINK
    return _EXECUTABLE if path.stat().st_mode & 0o100 else _REGULAR


def _ask(requests: IO[bytes], replies: IO[bytes], line: str) -> str:
    requests.write(os.fsencode(line) + b"\n")
    requests.flush()
    return replies.readline().decode().strip()


def git_output(folder: Path, *arguments: str, passing: Container[int] = (0,), **how: Any) -> str:
    """A search passes with the exit code 1 too, which means that it found nothing."""
    if (done := run_git(folder, *arguments, **how)).returncode not in passing:
        raise InputError(f"git failed in {folder}: {one_line(os.fsdecode(done.stderr), 600)}")
    return os.fsdecode(done.stdout)


def git_search(folder: Path, *arguments: str, **how: Any) -> list[str]:
    return git_output(folder, *arguments, passing=(0, 1), **how).split("\0")[:-1]


def run_git(
    folder: Path, *arguments: str, given: str = "", plain: bool = False, **variables: str
) -> subprocess.CompletedProcess[bytes]:
    """A `plain` git has none of the user's settings, which could run hooks or filters, or ask for a signature."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment = (own | _PLAIN if plain else without_repository(os.environ)) | variables
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        return subprocess.run(command, env=environment, input=os.fsencode(given), capture_output=True)
    except FileNotFoundError:
        raise InputError("git is not on PATH; install it") from None
