"""`corpus check`."""

import argparse

from eval_regression.cli.console import say, say_json
from eval_regression.cli.corpus.selection import add_paths, select
from eval_regression.corpus.check import check_corpus, check_ratchet
from eval_regression.errors import Exit, InputError
from eval_regression.text import counted, one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    parser.add_argument("--strict-ids", action="store_true", help="require lowercase-hyphen ids in every suite")
    parser.add_argument("--modified-from", metavar="REF", help="also require evals of the skills modified since REF")


def execute(options: argparse.Namespace) -> int:
    with select(options.paths) as selection:
        catalog, ratchet = selection.catalog, []
        if options.modified_from is None:
            scope = selection.scope()
            if not (catalog.paths or catalog.index):
                raise InputError(f"{selection.root}: no suite is there; add one, such as evals/evals.json in a skill")
        else:
            repository = selection.git()
            scope = selection.scope(or_skills=True)
            ratchet = list(check_ratchet(repository.tree(options.modified_from), repository.working_tree(), scope))
        problems = check_corpus(catalog, scope, options.strict_ids) + ratchet
        paths = catalog.within(scope)
        cases = sum(len(catalog.cases(path)) for path in paths)
    failures = sum(problem.fails for problem in problems)
    if options.json:
        listed = [problem.to_json() for problem in problems]
        say_json({"format": 1, "ok": not failures, "suites": len(paths), "cases": cases, "problems": listed})
    else:
        required = counted(len(catalog.required), "required tag")
        size = f"{counted(len(paths), 'suite')}, {counted(cases, 'case')}, {required}"
        say(f"{counted(failures, 'problem') if failures else 'OK'}: {size}.")
        for problem in problems:
            say(f"{'error' if problem.fails else 'warning'} [{problem.kind}] {one_line(problem.message)}")
    return Exit.FAILED if failures else Exit.OK
