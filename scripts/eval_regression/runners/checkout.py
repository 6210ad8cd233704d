"""The copy of the repository in which a project's trial runs. It has one commit, and no link to the real one."""

import glob
import json
import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from eval_regression import limits
from eval_regression.codec import digest
from eval_regression.config import read_config
from eval_regression.edit.freezing import including
from eval_regression.errors import InputError
from eval_regression.runners.dependencies import Loan, installed
from eval_regression.suite.layout import ancestors
from eval_regression.tree import File, is_within, tree_path
from eval_regression.versions.git import GitTree, changed_paths, git_output
from eval_regression.versions.version import Checkout, Version, Versions, write_files
from eval_regression.versions.withheld import is_withheld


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
    """The files are part of its one commit, so that `git status` gives no version away."""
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
    return git_output(at, *arguments, plain=plain, **how).rstrip("\n")
