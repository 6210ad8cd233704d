"""`corpus run`."""

import argparse
import os
from pathlib import Path

from eval_regression.cli.console import note, say, say_json
from eval_regression.cli.corpus.selection import add_paths, select
from eval_regression.corpus.manifests import run_corpus
from eval_regression.errors import Exit, InputError
from eval_regression.text import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        default=os.environ.get("CORPUS_OUT_DIR") or None,
        help="the folder for the manifests (default: $CORPUS_OUT_DIR)",
    )


def execute(options: argparse.Namespace) -> int:
    if options.out is None:
        raise InputError("the manifests need a folder; pass --out DIR, or set CORPUS_OUT_DIR")
    with select(options.paths, tolerant=True) as selection:
        catalog, scope = selection.catalog, selection.scope()
        if not catalog.paths:
            raise InputError(f"{selection.root}: no suite is there; add one, such as evals/evals.json in a skill")
        written = run_corpus(catalog, scope, options.out, selection.repository)
    broken = [str(catalog.errors[path]) for path in catalog.within(scope) if path in catalog.errors]
    for message in broken:
        note(f"error: {message}")
    if options.json:
        say_json({"format": 1, "out": str(options.out), "manifests": written, "errors": broken})
    else:
        say(f"Wrote {counted(written, 'manifest')} to {options.out}. No model ran, so they say nothing about quality.")
    return Exit.FAILED if broken else Exit.OK
