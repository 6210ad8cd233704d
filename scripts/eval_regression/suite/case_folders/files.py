"""Finding the cases in a suite's folder, and the files that each one needs."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from eval_regression import limits
from eval_regression.errors import InputError
from eval_regression.suite.layout import ancestors, eval_folders, is_plugin, is_skill
from eval_regression.tree import File, Tree, is_within, relative

_DEFINITIONS = ("prompt.md", "case.yaml")
_NEVER_CASES = {"mocks", "node_modules", "results"}
_INPUTS = {"files", "fixtures", "inputs", "outputs"}
_AFTER_A_SLASH = re.compile(r"/(\.?\w[\w.+@-]*)")


def case_paths(tree: Tree, folder: str, _above: tuple[str | None, ...] = ()) -> Iterator[str]:
    """Every case at or below the folder, in order. What is inside a case is not another case."""
    if _is_case(tree, folder):
        yield folder
        return
    # An evals.json beside the cases keeps its inputs here too, and they may well hold a prompt.md.
    if _above and (posixpath.basename(folder) in _INPUTS or is_skill(tree, folder) or is_plugin(tree, folder)):
        return
    seen = (*_above, tree.resolve(folder))
    for child in tree.children(folder):
        if posixpath.basename(child) not in _NEVER_CASES and tree.is_dir(child) and tree.resolve(child) not in seen:
            yield from case_paths(tree, child, seen)


class SuiteFiles:
    """Reads each file once, however many cases share it."""

    def __init__(self, tree: Tree, suite: str) -> None:
        self._tree = tree
        self._suite = suite
        self._read: dict[str, File] = {}
        self._bytes = 0

    def of_case(self, case: str, scaffold: str | None) -> dict[str, File]:
        """Its own files, the mocks above it, and what its scaffold names, directly or through another script."""
        groups = [folder for folder in ancestors(case) if is_within(folder, self._suite)]
        folders = [case, *(f"{group}/mocks" for group in groups)]
        files = {path: self._file(path) for folder in folders for path in self._tree.walk(folder)}
        if scaffold is None or scaffold not in files:
            return files
        scripts, seen = [scaffold], {case, *groups}
        while scripts:
            names = _AFTER_A_SLASH.findall(files[scripts.pop()].content.decode(errors="replace"))
            for entry in sorted({f"{group}/{name}" for group in groups for name in names} - seen):
                seen.add(entry)
                added = self._load(self._tree.walk(entry) if self._tree.is_dir(entry) else [entry])
                scripts += [path for path, file in added.items() if _is_script(path, file)]
                files.update(added)
        return files

    def of_plugin(self, plugin: str) -> dict[str, File]:
        """Its files, less its evals."""
        evals = [self._suite, *eval_folders(self._tree, plugin)]
        return self._load(
            path
            for path in self._tree.walk(plugin)
            if not any(is_within(path, folder) for folder in evals) and "/evals/" not in relative(path, plugin)
        )

    def _load(self, paths: Iterable[str]) -> dict[str, File]:
        return {path: self._file(path) for path in paths if self._tree.is_file(path)}

    def _file(self, path: str) -> File:
        if path not in self._read:
            self._read[path] = self._tree.file(path, limits.FIXTURE_BYTES)
            self._bytes += len(self._read[path].content)
        if self._bytes > limits.FIXTURE_BYTES:
            limit = limits.FIXTURE_BYTES // limits.MIB
            raise InputError(f"{self._suite}: its files pass {limit} MiB at {path}; have a scaffold create large ones")
        return self._read[path]


def _is_case(tree: Tree, folder: str) -> bool:
    return any(tree.is_file(posixpath.join(folder, name)) for name in _DEFINITIONS)


def _is_script(path: str, file: File) -> bool:
    return path.endswith((".sh", ".bash")) or file.content.startswith(b"#!")
