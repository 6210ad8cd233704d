"""The copy of the repository in which a project's trial runs, and the installed dependencies that it borrows."""

import glob
import json
import os
import posixpath
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from eval_regression import limits
from eval_regression.codec import digest
from eval_regression.config import read_config
from eval_regression.edit.freezing import including
from eval_regression.limits import MIB
from eval_regression.messages import InputError
from eval_regression.suite.layout import ancestors
from eval_regression.tree import File, is_within, tree_path
from eval_regression.trial import Transcript
from eval_regression.versions.git import GitTree, changed_paths, git_output
from eval_regression.versions.version import Checkout, Version, Versions, write_files
from eval_regression.versions.withheld import is_withheld

_USUAL = ("node_modules", "bower_components", "vendor", "deps", "Pods", "__pypackages__")
_UPPER_LEVEL = re.compile(r"\.?bin|Scripts|@.+|[Ll]ib|(python|pypy)?\d[\d.]*t?|site-packages|composer")
_POINTER = re.compile(r".*/(\.?bin|Scripts)/[^/]+|.*(\.(pth|egg-link|cfg|php)|editable[^/]*\.py)")
"""The files that may say where the code is, or work that out from their own place."""
_CACHE = re.compile(r"__pycache__|\.(cache|tmp|vite.*)")  # tools write to these, so each trial starts its own
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV", "CONDA_PREFIX")
_EDITABLE_FILES = [f"{lib}/*-packages/{name}" for lib in ("lib/py*", "Lib") for name in ("*.pth", "_*editable*.py")]
_EDITABLE = re.compile(r"'([\w.]+)'[:,] '((?:/|\w:)[^']+)'|^((?:/|\w:).+)", re.MULTILINE)
"""A module and its path, as in the import hooks of setuptools and Hatch, or a line of a .pth file."""
_NO_PROGRAM = re.compile(r"command not found: ([\w.+-]+)|: ([\w.+-]+): (?:command )?not found")
_NO_PACKAGE = re.compile(r"(?:Cannot find (?:module|package) '|No module named '?)([\w@][\w./@-]*)")
_NO_FILE = re.compile(r"No such file|ENOENT|Cannot find module|not found|does not exist")
_NO_NETWORK = re.compile(r"deny network-outbound|EAI_AGAIN|failure in name resolution|Could not resolve host")
_INSTALL = "install it, list its folder under `dependencies:` in the config file, or give the case a `setup`"
_LIST = "list it under `dependencies:` in the config file, or have the case's `setup` make it"
_MOVE = "an editable install leads to yours, so keep the virtual environment inside the repository"
_LONGEST_LINE = 500


def installed(root: Path, untracked: Iterable[str], listed: Iterable[str]) -> tuple[str, ...]:
    """The `listed` paths, and the untracked ones that hold dependencies. A virtual environment may have any name."""
    usual = (path for path in untracked if posixpath.basename(path) in _USUAL or (root / path / "pyvenv.cfg").is_file())
    found = {path for path in usual if (root / path).is_dir()} | {path for path in listed if (root / path).exists()}
    return tuple(sorted(path for path in found if found.isdisjoint(ancestors(path))))


@dataclass(frozen=True)
class Loan:
    """A trial gets the upper levels of `node_modules` or `.venv` as its own, and links to the packages below them.

    One link would not do: workspace links, editable installs and the scripts in `bin` must point at the trial's code.
    """

    root: Path = Path()
    """The user's repository, or a folder that the job has prepared."""
    folders: tuple[str, ...] = ()
    """Relative to it."""
    elsewhere: tuple[Path, ...] = ()
    """Those outside the repository, which only need to be readable."""

    @staticmethod
    def of(checkout: Checkout) -> "Loan":
        return Loan(Path(checkout.repository), checkout.dependencies, tuple(map(Path, checkout.elsewhere)))

    @property
    def linked(self) -> list[Path]:
        return [(self.root / folder).resolve() for folder in self.folders]

    @property
    def paths(self) -> list[Path]:
        return [*self.linked, *(path.resolve() for path in self.elsewhere)]

    def contents(self) -> Iterator[str]:
        pending = [self.root / folder for folder in self.folders]
        for path in pending:  # it grows as we go
            yield tree_path(path, self.root)
            if path.is_dir() and (tree_path(path, self.root) in self.folders or _is_upper_level(path)):
                pending += sorted(each for each in path.iterdir() if not _CACHE.fullmatch(each.name))

    def lend(self, work: Path, *, copied: bool = False) -> None:
        """Have them `copied` where nothing would stop a command from writing through a link."""

        def is_linked(path: Path) -> bool:
            return not (copied or (_is_upper_level(path) if path.is_dir() else _is_pointer(path)))

        mirror = Mirror(self.root, work, lambda path: bool(_CACHE.fullmatch(path.name)), is_linked)
        for folder, source in zip(self.folders, self.linked, strict=True):
            (work / folder).parent.mkdir(parents=True, exist_ok=True)
            (mirror.folder if source.is_dir() else mirror.entry)(source, work / folder)


@dataclass(frozen=True)
class Mirror:
    """Copies files from below `old` to below `new`, and makes what points at the one point at the other."""

    old: Path
    new: Path
    is_left_out: Callable[[Path], bool]
    is_linked: Callable[[Path], bool] = lambda _: False

    def folder(self, source: Path, copy: Path) -> None:
        copy.mkdir(exist_ok=True)
        for each in source.iterdir():
            if not self.is_left_out(each):
                self.entry(each, copy / each.name)

    def entry(self, source: Path, copy: Path) -> None:
        if source.is_symlink():
            copy.symlink_to(self._target(source, copy), source.is_dir())
        elif self.is_linked(source):
            copy.symlink_to(source, source.is_dir())
        elif source.is_dir():
            self.folder(source, copy)
        elif source.is_file() and source.stat().st_size > MIB:
            shutil.copy2(source, copy)
        elif source.is_file():
            content, old, new = source.read_bytes(), bytes(self.old), bytes(self.new)
            if old in content and b"\0" not in content:
                content = re.sub(re.escape(old) + rb"(?![\w.-])", lambda _: new, content)
            copy.write_bytes(content)
            shutil.copystat(source, copy)

    def _target(self, link: Path, copy: Path) -> Path:
        written = link.readlink()
        target = os.path.normpath(link.parent / written)
        if not Path(target).is_relative_to(self.old):
            return Path(os.path.realpath(link))  # the sandbox may hide the links on the way there
        target = moved(target, self.old, self.new)
        return written if os.path.normpath(copy.parent / written) == target else Path(target)


def moved(path: str, old: Path, new: Path) -> str:
    return str(new / Path(path).relative_to(old)) if Path(path).is_relative_to(old) else path


def search_paths(environment: Mapping[str, str], checkout: Checkout | None, work: Path) -> dict[str, str]:
    """The variables that must change, so that a program in a project's copy finds the copy's code, not the user's."""
    if not checkout:
        return {}
    repository, changed = Path(checkout.repository), {"UV_NO_SYNC": "1"}  # `uv run` would install the project again
    editable = [folder for _, folder in editable_installs(environment, checkout) if folder]
    for name in _SEARCH_PATHS:
        places = environment[name].split(os.pathsep) if environment.get(name) else []
        places += editable if name == "PYTHONPATH" else ()  # Python looks here before it asks what is installed
        if (ours := [moved(place, repository, work) for place in places]) != places:
            changed[name] = os.pathsep.join(dict.fromkeys([*ours, *places] if name == "PATH" else ours))
    return changed


def editable_installs(environment: Mapping[str, str], checkout: Checkout) -> Iterator[tuple[str, str]]:
    """The code that an outside Python environment points at, each with the search path that finds it, if any does."""
    homes = {*(Path(each).parent for each in os.get_exec_path(environment)), *map(Path, checkout.elsewhere)}
    homes |= {Path(environment[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if environment.get(name)}
    outside = (home for home in homes if not home.resolve().is_relative_to(checkout.repository))
    for file in sorted(file for home in outside for name in _EDITABLE_FILES for file in home.glob(name)):
        text = file.read_text(errors="replace") if os.access(file, os.R_OK) else ""
        for module, named, bare in _EDITABLE.findall(text):
            code = Path((named or bare).removesuffix("__init__.py")).resolve()
            if code.is_relative_to(checkout.repository):
                path, whole = tree_path(code, Path(checkout.repository)), code.as_posix()
                whole, ending = (whole.removesuffix(".py"), f"/{module}".replace(".", "/")) if module else (whole, "")
                is_found = whole.endswith(ending) and not any(is_within(path, each) for each in checkout.ignored)
                yield path, whole.removesuffix(ending) if is_found else ""


def _is_upper_level(folder: Path) -> bool:
    return bool(_UPPER_LEVEL.fullmatch(folder.name)) and not folder.is_symlink()


def _is_pointer(file: Path) -> bool:
    return bool(_POINTER.fullmatch(file.as_posix())) and file.stat().st_size <= MIB


def missing(transcript: Transcript, work: Path, checkout: Checkout | None) -> tuple[str, ...]:
    """Each with its remedy. Where both versions lack the same, the case says nothing about the edit."""
    outputs = [(call.input.get("command", ""), call.result) for call in transcript.calls or () if call.name == "Bash"]
    ignored, may_have_run = set(checkout.ignored if checkout else ()), transcript.calls is None or bool(outputs)
    installs = editable_installs(os.environ, checkout) if checkout and (may_have_run or transcript.commands) else ()
    found = [f"its own copy of {code}; {_MOVE}" for code, folder in installs if not folder]
    for number, (command, output) in enumerate(outputs, 1):
        # An agent that tries `python`, and then goes on with `python3`, lacks nothing.
        guessed = str(command).split() if number < len(outputs) else ()
        found += _lacks(output.replace(f"{work}/", ""), ignored, guessed)
    for each in transcript.commands.values():
        found += _lacks(f"{each.stdout}\n{each.stderr}".replace(f"{work}/", ""), ignored, ()) if each.code else ()
    return tuple(dict.fromkeys(found))


def _lacks(output: str, ignored: Collection[str], guessed: Collection[str]) -> Iterator[str]:
    for line in (line[:_LONGEST_LINE] for line in output.splitlines()):
        named = (path.removeprefix("./") for path in re.findall(r"[\w./@-]+", line) if _NO_FILE.search(line))
        if file := next((each for path in named for each in (path, *ancestors(path)) if each in ignored), None):
            yield f"{file}, which git ignores; {_LIST}"
        elif (program := _NO_PROGRAM.search(line)) and (name := program[1] or program[2]) not in guessed:
            yield f"the program {name}; {_INSTALL}"
        elif package := _NO_PACKAGE.search(line):
            yield f"the package {package[1]}; {_INSTALL}"
        elif _NO_NETWORK.search(line):
            yield "the network; fetch what it needs in the case's `setup`"
        elif "Read-only file system" in line:
            yield "the right to write outside the trial's folder; --allow-tools Bash gives it, with no sandbox"


def with_code(old: Version, new: Version, before: GitTree, now: GitTree, suites: Collection[str]) -> Versions:
    """Both get the working tree's code. A file that either reaches belongs to both, as each of the trees has it."""
    own = {*old.keys, *new.keys}
    old, new = including(old, before, own), including(new, now, own)
    checkout = replace(_frozen(now, own, suites), own=new.in_the_repository)
    return replace(old, checkout=checkout), replace(new, checkout=checkout)


def _frozen(now: GitTree, own: Collection[str], suites: Collection[str]) -> Checkout:
    root, commit = now.repository.root, now.repository.commit("HEAD")
    head, ignored, (listed, elsewhere) = now.repository.tree(commit), now.repository.ignored(), _listed(now)
    untracked = {folder for path in now.unseen for folder in ancestors(path) if not head.is_dir(folder)}
    folders = installed(root, {*ignored, *untracked}, listed)
    above = {folder for path in own for folder in ancestors(path)}
    sparse = {path for path in now.unseen if not os.path.lexists(root / path)}  # git may not even have their blobs
    apart = tuple(f"{path}/" for path in (*suites, *folders))

    def is_left_out(path: str) -> bool:
        if path in now.links and (path in above or now.resolve(path) is None):
            return True  # what is written through such a link could land anywhere
        return path in own or path in sparse or f"{path}/".startswith(apart) or is_withheld(now, path)

    code = {path for path in now.paths if not is_left_out(path)}
    edited = code.intersection(changed_paths(head, now))
    links = {path: now.link_target(path) for path in edited if path in now.links}
    if sum((root / path).stat().st_size for path in edited - links.keys()) > limits.VERSION_BYTES:
        size = limits.VERSION_BYTES // limits.MIB
        raise InputError(f"{root}: its uncommitted files hold more than {size} MiB; commit them or ignore them")
    entries = [(path, *(now.identity(path) or ())) for path in sorted(code)]
    return Checkout(
        str(root),
        commit,
        without=tuple(path for path in head.paths if path not in code or path in edited),
        digest=digest(entries, *sorted(links.items()), *Loan(root, folders).contents(), *elsewhere),
        edited={path: now.file(path, limits.VERSION_BYTES) for path in edited - links.keys()},
        links=links,
        filtered=tuple(sorted((code & now.filtered) - edited - set(now.links))),
        dependencies=folders,
        elsewhere=elsewhere,
        ignored=tuple(path for path in ignored if path not in folders),
    )


def _listed(now: GitTree) -> tuple[list[str], tuple[str, ...]]:
    """What the config file calls dependencies: inside the repository, and elsewhere."""
    root, config = now.repository.root, read_config(now.repository.root)
    patterns = config.values.get("dependencies") or []
    patterns = [patterns] if isinstance(patterns, str) else patterns
    if not isinstance(patterns, list) or not all(isinstance(each, str) for each in patterns):
        raise InputError(f"{config.file}: dependencies: expected a list of paths, such as [build/generated]")
    matches = (glob.glob(os.path.expanduser(each), root_dir=root) for each in patterns)  # noqa: PTH111, PTH207
    paths = sorted({Path(os.path.normpath(root / path)) for found in matches for path in found})
    inside = [tree_path(path, root) for path in paths if path.is_relative_to(root)]
    for path in inside:
        if now.resolve(path) is not None or is_withheld(now, path) or is_within(path, ".git"):
            raise InputError(f"{config.file}: dependencies: {path or '.'} is not installed; list only what git ignores")
    return inside, tuple(str(path) for path in paths if not path.is_relative_to(root))


def make_copy(checkout: Checkout, files: Mapping[str, File], folder: Path) -> None:
    """It has no link to the real one. The files are in its one commit, so `git status` gives no version away."""
    real = Path(checkout.repository)
    about = git_output(real, "rev-parse", "--git-path", "objects", "--show-object-format")
    objects, hashing = about.removesuffix("\n").rsplit("\n", 1)
    git = partial(_git, folder, GIT_ALTERNATE_OBJECT_DIRECTORIES=json.dumps(str(real / objects), ensure_ascii=False))
    folder.mkdir(parents=True)
    git("init", "--quiet", "--template=", "--initial-branch=main", f"--object-format={hashing}")
    git("read-tree", checkout.commit)
    if checkout.filtered:  # only the user's repository knows these filters, so the copy holds what they give
        write = ("checkout-index", f"--prefix={folder}/", "-z", "--stdin")
        _git(real, *write, paths=checkout.filtered, plain=False, GIT_INDEX_FILE=str(folder / ".git/index"))
    write_files(folder, {**checkout.edited, **files})
    for path, target in checkout.links.items():
        if not any(is_within(each, path) for each in files):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).symlink_to(target)
    commit = _commit(git, checkout.without, {*checkout.filtered, *checkout.edited, *checkout.links, *files})
    with ThreadPoolExecutor(1) as beside:
        pack = ("pack-objects", "--quiet", "--revs", "--window=0", "--compression=1", ".git/objects/pack/pack")
        packing = beside.submit(git, *pack, given=f"{commit}\n")
        git("checkout-index", "--all", "--force", "--index")
        packing.result()
    excluded = "".join(re.sub(r"([][*? ])", r"\\\1", f"/{path}\n") for path in checkout.dependencies)
    write_files(folder, {".git/info/exclude": File(os.fsencode(excluded))})


def swap_files(folder: Path, before: Mapping[str, File], after: Mapping[str, File]) -> None:
    changed = {path: file for path, file in after.items() if before.get(path) != file}
    gone = before.keys() - after.keys()
    for path in (*gone, *changed):
        (folder / path).unlink(missing_ok=True)
    write_files(folder, changed)
    _commit(partial(_git, folder), gone, changed)


def git_state(folder: Path) -> list[str]:
    """Changes with each commit, branch and staged file."""
    questions = (("rev-parse", "--all", "HEAD"), ("ls-files", "--stage"))
    return [_git(folder, *each) for each in questions] if (folder / ".git").exists() else []


def ignored_among(folder: Path, paths: Collection[str]) -> set[str]:
    """By the folder's .gitignore files. Its own .git is not used: an agent could have set it up to run a program."""
    if not paths:
        return set()
    with tempfile.TemporaryDirectory() as empty:
        _git(Path(empty), "init", "--quiet", "--bare", "--template=")
        ask = (f"--git-dir={empty}", "--work-tree=.", "check-ignore", "-z", "--stdin")
        found = _git(folder, *ask, paths=[f"./{path}" for path in paths], passing=(0, 1))
    return {path.removeprefix("./") for path in found.split("\0")}


def _commit(git: Callable[..., str], removed: Iterable[str], added: Iterable[str]) -> str:
    git("update-index", "--force-remove", "-z", "--stdin", paths=removed)
    git("update-index", "--add", "--replace", "-z", "--stdin", paths=added)
    commit = git("commit-tree", "-m", "Current state", git("write-tree"))
    git("-c", "core.logAllRefUpdates=false", "-c", f"core.hooksPath={os.devnull}", "update-ref", "HEAD", commit)
    return commit


def _git(at: Path, *arguments: str, paths: Iterable[str] = (), plain: bool = True, **how: Any) -> str:
    how.setdefault("given", "".join(f"{path}\0" for path in paths))
    try:
        return git_output(at, *arguments, plain=plain, **how).rstrip("\n")
    except InputError as error:
        raise InputError(f"could not copy the repository for a trial ({error}); run `git fsck` in it") from None
