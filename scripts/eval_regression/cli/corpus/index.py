"""`corpus index`."""

import argparse

from eval_regression.cli.console import note, say, say_json
from eval_regression.cli.corpus.selection import Selection, select
from eval_regression.corpus.check import dropped_tags, regenerate, write_index
from eval_regression.corpus.index import Index, render_matrix
from eval_regression.errors import Exit, InputError
from eval_regression.text import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = "suites to take in, besides those already indexed (default for a first index: the whole repository)"
    parser.add_argument("paths", nargs="*", metavar="PATH", help=text)
    parser.add_argument("--write", action="store_true", help="save the index and the matrix instead of showing them")


def execute(options: argparse.Namespace) -> int:
    with select(options.paths, lock=options.write) as selection:
        index = _regenerated(selection)
        written = write_index(index, selection.root, selection.catalog.index_path) if options.write else ()
    if options.json:
        say_json(index.to_json())
    elif written:
        cases = sum(len(suite.cases) for suite in index.suites.values())
        say(f"Wrote {' and '.join(written)}: {counted(len(index.suites), 'suite')}, {counted(cases, 'case')}.")
    else:
        say(render_matrix(index))
    return Exit.OK


def _regenerated(selection: Selection) -> Index:
    catalog = selection.catalog
    if catalog.index is None and (selection.root / catalog.index_path).exists():
        raise InputError(f"{catalog.index_path}: git ignores it, so its tags would be lost; add it or remove it")
    index = regenerate(catalog, selection.scope() if selection.given else ())
    if not index.suites:
        raise InputError(f"{selection.root}: there is no suite to index; add one, or name a folder that has one")
    if broken := [catalog.errors[path] for path in index.suites if path in catalog.errors]:
        raise broken[0]
    for loss in dropped_tags(catalog.index or Index(), index):
        note(f"warning: {loss}")
    return index
