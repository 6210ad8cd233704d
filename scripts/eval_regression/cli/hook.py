"""What the pre-commit hook runs: the checks that need no model. Its arguments are the files being committed."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from eval_regression.cli.console import run_command, say
from eval_regression.corpus.catalog import Catalog
from eval_regression.edit.breaks import find_breaks
from eval_regression.edit.reached import RepositoryEdit
from eval_regression.messages import Exit, InputError, one_line
from eval_regression.reports.wording import located
from eval_regression.suite.layout import and_above
from eval_regression.suite.load import load_suite
from eval_regression.versions.git import GitTree, Repository
from eval_regression.workflows.suites.validation import guard, understand_suite


def main(files: Sequence[str]) -> int:
    return run_command(lambda: _check(files))


def _check(files: Sequence[str]) -> Exit:
    with Repository(Path.cwd()) as repository:
        edit = RepositoryEdit("", _before(repository), repository.staged_tree())
        now = Catalog(edit.now)
        faults = guard(Catalog(edit.before), now).faults
        breaks = (each for target in edit.targets for each in find_breaks(*edit.versions(target)))
        errors = [*(message for _, message in faults), *dict.fromkeys(map(located, breaks))]
        warnings = [f"{each.subject}: {each.reason}" for each in edit.dangling]
        above = and_above(*files)
        suites = {path for path in now.paths if above & {path, now.subject(path)}}
        for suite in sorted(suites - {path for path, _ in faults}):
            try:
                warnings += understand_suite(edit.now, load_suite(edit.now, suite)).warnings
            except InputError as error:
                errors.append(str(error))
    for warning in warnings:
        say(f"warning: {one_line(warning)}")
    for message in errors:
        say(f"error: {one_line(message)}")
    return Exit.FAILED if errors else Exit.OK


def _before(repository: Repository) -> GitTree:
    if repository.find_commit("HEAD") is None:
        return GitTree(repository, {}, ())
    return repository.tree(repository.merge_base(os.environ.get("PRE_COMMIT_FROM_REF") or "HEAD"))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
