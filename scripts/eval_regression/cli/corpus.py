"""`eval-regression corpus` and its five actions."""

import argparse
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from eval_regression.cli.console import note, reply
from eval_regression.cli.parsing import describe
from eval_regression.config import CONFIG_FILES
from eval_regression.corpus import check
from eval_regression.corpus.catalog import INDEX_FILE, Catalog, Index
from eval_regression.corpus.changes import Change, Severity, render_changes
from eval_regression.corpus.diff import diff_catalogs, locate
from eval_regression.corpus.ledger import LEDGER_FILE, append_entry, parse_entry
from eval_regression.corpus.manifests import diff_runs, run_corpus
from eval_regression.files import locked
from eval_regression.messages import Exit, InputError, counted, one_line
from eval_regression.suite.discover import find_skills, find_suites
from eval_regression.tree import DiskTree, tree_path
from eval_regression.versions.git import Repository, find_root

_PATHS = "a suite, a skill or any folder above suites (default: the whole repository)"
_EXAMPLES = {"diff": "--base main", "retire": 'skills/release --case 3 --reason "The rule is gone" --replacement none'}


def add_corpus(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, dest="action", metavar="ACTION")

    def action(name: str, summary: str, paths: str = "") -> argparse.ArgumentParser:
        own = actions.add_parser(name, help=summary)
        describe(own, f"{summary}.", _EXAMPLES.get(name, ""))
        if paths:
            own.add_argument("paths", nargs="*", metavar="PATH", help=paths)
        return own

    paths = f"{_PATHS}; or OLD_DIR NEW_DIR, two folders from `corpus run`"
    add = action("diff", "classify how the evals changed", paths).add_argument
    add("--base", metavar="REF", help="the commit to compare the working tree with (default: HEAD)")
    add("--fail-on", choices=["regression", "material"], default="regression", help="the mildest class that exits 1")

    add = action("check", "check coverage, ids, fixtures and the index", _PATHS).add_argument
    add("--strict-ids", action="store_true", help="require lowercase-hyphen ids in every suite")
    add("--modified-from", metavar="REF", help="also require evals of the skills modified since REF")

    paths = "suites to take in, besides those already indexed (default for a first index: the whole repository)"
    add = action("index", "show or regenerate the coverage index and matrix", paths).add_argument
    add("--write", action="store_true", help="save the index and the matrix instead of showing them")

    add = action("run", "write a trial manifest for every case, with no model", _PATHS).add_argument
    out = os.environ.get("CORPUS_OUT_DIR") or None
    add("--out", metavar="DIR", type=Path, default=out, help="the folder for the manifests (default: $CORPUS_OUT_DIR)")

    retire = action("retire", "record a deliberate removal in the ledger")
    what, add = retire.add_mutually_exclusive_group(required=True), retire.add_argument
    what.add_argument("suite", nargs="?", metavar="SUITE", help="the suite's path, or its skill's folder")
    what.add_argument("--requirement", metavar="TAG", help="a tag that is no longer required")
    add("--case", metavar="ID", help="one case, instead of the whole suite")
    add("--assertion", metavar="TEXT", help="one assertion of that case: its id, or part of its text")
    add("--reason", required=True, help="why it goes")
    add("--replacement", required=True, help="a case's id, SUITE#ID, a suite's path, an assertion's text, or none")
    add("--base", metavar="REF", default="HEAD", help="a commit that still has it (default: HEAD)")

    for each in actions.choices.values():
        each.add_argument("--json", action="store_true", help="print one JSON document")


def execute_corpus(options: argparse.Namespace) -> int:
    return {"diff": _diff, "check": _check, "index": _index, "run": _run, "retire": _retire}[options.action](options)


@dataclass(frozen=True)
class _Selection:
    root: Path
    repository: Repository | None
    catalog: Catalog
    given: dict[str, str]  # each path as typed, and as a path in the repository

    def git(self) -> Repository:
        if self.repository is None:
            raise InputError(f"{self.root} is not in a git repository; run `git init` and commit the evals")
        return self.repository

    def scope(self, *earlier: Catalog, or_skills: bool = False) -> list[str]:
        """The given paths, and the suites of skills among them that lie elsewhere. With none given, everything."""
        catalogs, scope = (self.catalog, *earlier), []
        for typed, path in self.given.items():
            paths = [path, *(suite for each in catalogs for suite in find_suites(each.tree, path))]
            if not any(each.within(paths) or (or_skills and find_skills(each.tree, path)) for each in catalogs):
                raise InputError(f"{typed}: no suite is there, or git ignores it; name a suite or a folder above one")
            scope += paths
        return scope or [""]


@contextmanager
def _select(typed: Sequence[str], tolerant: bool = False, lock: bool = False) -> Iterator[_Selection]:
    """Unless `tolerant`, the config, index and ledger must be readable. `lock` keeps our other processes out."""
    paths = [Path(os.path.realpath(path)) for path in typed]
    start = next(filter(os.path.isdir, (paths[0], *paths[0].parents))) if paths else Path.cwd()
    with ExitStack() as stack:
        repository = stack.enter_context(Repository(start)) if find_root(start) else None
        folder = start.parent if start.name == "evals" else start
        root = repository.root if repository else Path.cwd() if folder.is_relative_to(Path.cwd()) else folder
        if outside := [name for name, path in zip(typed, paths, strict=True) if not path.is_relative_to(root)]:
            raise InputError(f"{outside[0]} is outside {root}; give paths in one repository")
        if lock:
            stack.enter_context(locked(root))
        catalog = Catalog(repository.working_tree() if repository else DiskTree(root))
        for name in (*CONFIG_FILES, LEDGER_FILE, catalog.settings.index_path or INDEX_FILE):
            if (root / name).is_file() and not catalog.tree.is_file(name):
                note(f"warning: {name} does not count, because git ignores it; add it with `git add --force`")
        if catalog.guard_errors and not tolerant:
            raise next(iter(catalog.guard_errors.values()))
        given = {name: tree_path(path, root) for name, path in zip(typed, paths, strict=True)}
        yield _Selection(root, repository, catalog, given)


def _diff(options: argparse.Namespace) -> int:
    manifests = (file for path in options.paths for file in Path(path).rglob("*.manifest.json"))
    if options.base is None and len(options.paths) == 2 and any(manifests):
        old, new = options.paths
        changes, compared = diff_runs(Path(old), Path(new)), f"Compared the manifests in {new} with those in {old}."
    else:
        changes, compared = _diff_working_tree(options)
    document = {"format": 1, "changes": [change.to_json() for change in changes]}
    reply(options.json, document, render_changes(changes, compared))
    return Exit.FAILED if any(change.severity.rank <= Severity(options.fail_on).rank for change in changes) else Exit.OK


def _diff_working_tree(options: argparse.Namespace) -> tuple[list[Change], str]:
    with _select(options.paths, tolerant=True) as selection:
        repository, base = selection.git(), options.base or "HEAD"
        old = Catalog(repository.tree(base))
        scope = selection.scope(old)
        suites = counted(len(selection.catalog.within(scope)), "suite")
        changes = diff_catalogs(old, selection.catalog, scope)
        if not options.base and not changes:
            repository.refuse_idle_gate()
        return changes, f"Compared {suites} in the working tree with {base}."


def _check(options: argparse.Namespace) -> int:
    with _select(options.paths) as selection:
        catalog, ratchet = selection.catalog, []
        if options.modified_from is None:
            scope = selection.scope()
            if not (catalog.paths or catalog.index):
                raise InputError(f"{selection.root}: no suite is there; add one, such as evals/evals.json in a skill")
        else:
            repository = selection.git()
            scope = selection.scope(or_skills=True)
            ratchet = list(
                check.check_ratchet(repository.tree(options.modified_from), repository.working_tree(), scope)
            )
        problems = check.check_corpus(catalog, scope, options.strict_ids) + ratchet
        paths = catalog.within(scope)
        cases = sum(len(catalog.cases(path)) for path in paths)
    failures = sum(problem.fails for problem in problems)
    listed, required = [problem.to_json() for problem in problems], counted(len(catalog.required), "required tag")
    size = f"{counted(len(paths), 'suite')}, {counted(cases, 'case')}, {required}"
    lines = [f"{'error' if each.fails else 'warning'} [{each.kind}] {one_line(each.message)}" for each in problems]
    text = "\n".join([f"{counted(failures, 'problem') if failures else 'OK'}: {size}.", *lines])
    document = {"format": 1, "ok": not failures, "suites": len(paths), "cases": cases, "problems": listed}
    reply(options.json, document, text)
    return Exit.FAILED if failures else Exit.OK


def _index(options: argparse.Namespace) -> int:
    with _select(options.paths, lock=options.write) as selection:
        catalog = selection.catalog
        if catalog.index is None and (selection.root / catalog.index_path).exists():
            raise InputError(f"{catalog.index_path}: git ignores it, so its tags would be lost; add it or remove it")
        index = check.regenerate(catalog, selection.scope() if selection.given else ())
        if not index.suites:
            raise InputError(f"{selection.root}: there is no suite to index; add one, or name a folder that has one")
        if broken := [catalog.errors[path] for path in index.suites if path in catalog.errors]:
            raise broken[0]
        for loss in check.dropped_tags(catalog.index or Index(), index):
            note(f"warning: {loss}")
        written = check.write_index(index, selection.root, catalog.index_path) if options.write else ()
    cases = counted(sum(len(suite.cases) for suite in index.suites.values()), "case")
    saved = f"Wrote {' and '.join(written)}: {counted(len(index.suites), 'suite')}, {cases}."
    reply(options.json, index.to_json(), saved if written else check.render_matrix(index))
    return Exit.OK


def _run(options: argparse.Namespace) -> int:
    if options.out is None:
        raise InputError("the manifests need a folder; pass --out DIR, or set CORPUS_OUT_DIR")
    with _select(options.paths, tolerant=True) as selection:
        catalog, scope = selection.catalog, selection.scope()
        if not catalog.paths:
            raise InputError(f"{selection.root}: no suite is there; add one, such as evals/evals.json in a skill")
        written = run_corpus(catalog, scope, options.out, selection.repository)
    broken = [str(catalog.errors[path]) for path in catalog.within(scope) if path in catalog.errors]
    for message in broken:
        note(f"error: {message}")
    text = f"Wrote {counted(written, 'manifest')} to {options.out}. No model ran, so they say nothing about quality."
    reply(options.json, {"format": 1, "out": str(options.out), "manifests": written, "errors": broken}, text)
    return Exit.FAILED if broken else Exit.OK


def _retire(options: argparse.Namespace) -> int:
    names = ("suite", "case", "assertion", "requirement", "reason", "replacement")
    given = {name: value for name in names if (value := getattr(options, name)) is not None}
    retired, record = parse_entry(given, "the entry")
    with _select([options.suite] if options.suite else []) as selection:
        old = Catalog(selection.git().tree(options.base))
        retired = locate(retired, record.replacement, selection.scope(old), old, selection.catalog)
    append_entry(selection.root, retired, record)
    document = {"format": 1, "ledger": LEDGER_FILE, "entry": {**asdict(retired), **asdict(record)}}
    reply(options.json, document, f"Recorded {retired} in {LEDGER_FILE}. Commit that file together with the removal.")
    return Exit.OK
