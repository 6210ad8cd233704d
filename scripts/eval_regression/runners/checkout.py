"""The throwaway copy of the repository in which a project's trial runs.

It is a repository of its own, with one commit, no remote and no link to the real one.
"""

import json
import os
import subprocess
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from eval_regression.codec import digest
from eval_regression.edit.freezing import including
from eval_regression.errors import InputError
from eval_regression.suite.layout import ancestors
from eval_regression.text import one_line
from eval_regression.tree import File, is_within
from eval_regression.versions.git import GitTree
from eval_regression.versions.version import Checkout, Version, write_files
from eval_regression.versions.withheld import is_withheld

_NAME, _DATE = "Developer", "2025-01-01T00:00:00Z"
# The user's git settings could run hooks or filters, or ask for a signature.
_PLAIN_GIT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": _NAME for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "developer@example.invalid" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_DATE": _DATE for role in ("AUTHOR", "COMMITTER")},
}


def with_code(
    old: Version, new: Version, commit: str, before: GitTree, now: GitTree, suites: Collection[str]
) -> tuple[Version, Version]:
    """Both get the commit's code. A file that either reaches belongs to both, as each of the trees has it."""
    own = {version.repository_path(path) for version in (old, new) for path in version.files}
    above = {folder for path in own for folder in ancestors(path)}

    def is_left_out(path: str) -> bool:
        if path in before.links and (path in above or before.resolve(path) is None):
            return True  # what is written through such a link could land anywhere
        return path in own or is_withheld(before, path) or any(is_within(path, suite) for suite in suites)

    left_out = set(filter(is_left_out, before.paths))
    code = digest([(path, *before.entries[path]) for path in before.paths if path not in left_out])
    checkout = Checkout(str(before.repository.root), commit, tuple(sorted(left_out)), code)
    old, new = including(old, before, own), including(new, now, own)
    return replace(old, checkout=checkout), replace(new, checkout=checkout)


def make_copy(checkout: Checkout, files: Mapping[str, File], folder: Path) -> None:
    """The files are part of its one commit, so that `git status` gives no version away."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}

    def git(*arguments: str, given: str = "", at: Path = folder) -> str:
        done = subprocess.run(
            ["git", *arguments], cwd=at, env=environment, input=os.fsencode(given), capture_output=True
        )
        if done.returncode:
            problem = one_line(os.fsdecode(done.stderr), 300)
            raise InputError(f"could not copy {checkout.repository} ({problem}); run `git fetch` or `git fsck` there")
        return os.fsdecode(done.stdout).rstrip("\n")

    real = Path(checkout.repository)
    objects, hashing = git("rev-parse", "--git-path", "objects", "--show-object-format", at=real).rsplit("\n", 1)
    environment |= {
        **_PLAIN_GIT,
        "GIT_ALTERNATE_OBJECT_DIRECTORIES": json.dumps(str(real / objects), ensure_ascii=False),
    }
    write_files(folder, files)
    git("init", "--quiet", "--template=", "--initial-branch=main", f"--object-format={hashing}")
    git("read-tree", checkout.commit)
    git("update-index", "--force-remove", "-z", "--stdin", given="".join(f"{path}\0" for path in checkout.without))
    git("update-index", "--add", "--replace", "-z", "--stdin", given="".join(f"{path}\0" for path in files))
    commit = git("commit-tree", "-m", "Current state", git("write-tree"))
    git("update-ref", "HEAD", commit)
    with ThreadPoolExecutor(1) as beside:
        pack = ("pack-objects", "--quiet", "--revs", "--window=0", "--compression=1", ".git/objects/pack/pack")
        packing = beside.submit(git, *pack, given=f"{commit}\n")
        git("checkout-index", "--all", "--force", "--index")
        packing.result()
