"""`init --from`: the cases of a `run --draft` go into the suite as they are."""

from dataclasses import replace
from pathlib import Path

from eval_regression.errors import InputError
from eval_regression.selection.choices import starting_folder
from eval_regression.selection.growing import add_cases, suite_to_grow
from eval_regression.selection.lookup import resolve_target
from eval_regression.suite.load import load_suite
from eval_regression.suite.model import NoCases
from eval_regression.tree import DiskTree
from eval_regression.versions.git import Repository
from eval_regression.workflows.answer import Answer
from eval_regression.workflows.init.report import InitResult, init_answer
from eval_regression.workspace.cache import saved_drafts


def keep_drafts(iteration: Path, named: str | None, evals: str | None, *, write: bool) -> Answer:
    path, entries = saved_drafts(iteration)
    with Repository(starting_folder(named)) as repository:
        top, tree = repository.root, repository.working_tree()
        target = resolve_target(tree, top, str(top / path))
        if named and resolve_target(tree, top, named) != target:
            raise InputError(f"{iteration}: its cases were drafted for {target.name}; leave out {named}")
    suite = suite_to_grow(top, target, evals)
    present = _prompts(top, suite)
    fresh = [entry for entry in entries if entry["prompt"] not in present]
    if fresh and write:
        fresh = add_cases(top, suite, target, fresh)
    notes = ["The suite already has the prompts of the other cases."] if len(fresh) < len(entries) else []
    answer = init_answer(InitResult(target, suite, fresh, notes=notes))
    return answer if write else replace(answer, text=f"Would add {len(fresh)} of its cases to {suite}.")


def _prompts(top: Path, suite: str) -> set[str]:
    try:
        return {case.prompt for case in load_suite(DiskTree(top), suite).cases} if (top / suite).exists() else set()
    except NoCases:
        return set()
