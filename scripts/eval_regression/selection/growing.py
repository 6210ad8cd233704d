"""Writing new cases into a target's suite."""

import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from eval_regression.errors import InputError
from eval_regression.files import update_file
from eval_regression.selection.choices import repository_path
from eval_regression.suite import keys
from eval_regression.suite.appending import Entry, lacking, new_suite, with_cases
from eval_regression.suite.discover import find_suites
from eval_regression.suite.fields import read_top
from eval_regression.suite.load import load_suite
from eval_regression.suite.model import Format, NoCases
from eval_regression.tree import DiskTree
from eval_regression.versions.targets import Target

_WORDS_IN_A_NAME = 5


def suite_to_grow(top: Path, target: Target, evals: str | None = None) -> str:
    """The path in the repository of the file that takes new cases. It may not exist yet.

    Only evals.json and its dialects can say all that a new case needs, so other formats get one beside them.
    """
    tree, usual = DiskTree(top), target.usual_suite
    beside = posixpath.join(posixpath.dirname(usual), f"more-{posixpath.basename(usual)}")
    if evals:
        candidates = [repository_path(top, Path(evals))]
    else:
        candidates = [*sorted(find_suites(tree, target.path), key=lambda path: path != usual), usual, beside]
    if path := next((path for path in candidates if _takes_cases(tree, path)), None):
        return path
    raise InputError(f'{candidates[-1]}: cases cannot be added there; name a file with an "evals" list with --evals')


def add_cases(top: Path, path: str, target: Target, entries: Sequence[Entry]) -> list[Entry]:
    """Add those that the suite lacks, and return them."""
    file = (top / path).resolve()
    if not file.is_relative_to(top):
        raise InputError(f"{path} is a link that leads out of the repository; remove it")
    added = list(entries)

    def grown(content: bytes) -> bytes:
        if re.fullmatch(rb"(\xef\xbb\xbf)?\s*(\{\s*\})?\s*", content):
            return new_suite(path, target.name, added)
        added[:] = lacking(content, path, entries)
        skill = "" if target.is_plugin or target.form else target.name
        return with_cases(content, path, added, skill) if added else content

    update_file(file, grown)
    return added


def name_for(text: str) -> str:
    """A case's name from the first words of a text."""
    return "-".join(re.findall(r"\w+", text.lower())[:_WORDS_IN_A_NAME])[:60] or "case"


def _takes_cases(tree: DiskTree, path: str) -> bool:
    if not tree.is_file(path):
        return not (tree.root / path).exists()
    with suppress(NoCases):
        is_list = any(key in read_top(tree, path).values for key in keys.LIST)
        return is_list and load_suite(tree, path).format is Format.EVALS_JSON
    return True
