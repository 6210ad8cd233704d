"""What the user asked for, and which repository and target that means."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from eval_regression.codec import UNHASHED
from eval_regression.edit.reached import RepositoryEdit
from eval_regression.engine.spending import Budget
from eval_regression.errors import InputError
from eval_regression.runners.base import RunnerOptions
from eval_regression.selection.changed import edit_since
from eval_regression.selection.lookup import NoTarget, resolve_target
from eval_regression.suite.layout import PLUGIN_FILE, PROJECT
from eval_regression.suite.model import Depth
from eval_regression.tree import is_within
from eval_regression.versions.git import Repository
from eval_regression.versions.targets import Target


@dataclass(frozen=True)
class Choices:
    """What the user asked for, whatever the job."""

    target: str | None = None
    base: str | None = None
    evals: str | None = None
    cases: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    depth: Depth | None = None
    workspace: str | None = None
    old_model: str | None = None
    fresh: bool = False
    in_steps: bool = False
    runner: RunnerOptions = field(default_factory=RunnerOptions)
    budget: Budget = field(default_factory=Budget, metadata={UNHASHED: True})
    draft: bool = False
    """A model adds cases, so the target needs no suite."""
    draft_cases: int | None = None
    intent: str | None = None
    refactor: bool = False
    wide: bool = False
    sandboxed: tuple[str, ...] = ()
    """The targets, by name or path, for which the config file switches the sandbox on."""
    replay: tuple[str, ...] = field(default=(), metadata={UNHASHED: True})
    """The flags with which another command asks for the same trials."""
    again: tuple[str, ...] = field(default=(), metadata={UNHASHED: True})
    """Those, and the flags that say what was meant and how the trials are weighed."""
    here: str = field(default=".", metadata={UNHASHED: True})
    """The folder in which the command was given."""

    def is_at(self, folder: Path) -> bool:
        return Path(self.here).resolve() == folder


@contextmanager
def chosen_edit(choices: Choices) -> Iterator[RepositoryEdit]:
    with Repository(starting_folder(choices.target)) as repository:
        base = repository.commit(choices.base or "HEAD")
        yield edit_since(repository, base, choices.workspace, wide=choices.wide, drafting=choices.draft)


def starting_folder(target: str | None) -> Path:
    """Where to look for the repository: at the target if that is a path, or else here."""
    if target is None or not os.path.exists(target):  # noqa: PTH110 (Path.exists raises on a very long name)
        return Path.cwd()
    return Path(target) if Path(target).is_dir() else Path(target).parent


def plain_top(target: str | None) -> Path:
    """Outside git, the folder that stands for the repository: the target's plugin, or whatever holds its skills/."""
    start = starting_folder(target).resolve()
    plugin = next((folder for folder in (start, *start.parents) if (folder / PLUGIN_FILE).is_file()), None)
    return plugin or next((folder.parent for folder in (start, start.parent) if folder.name == "skills"), start)


def edits_several(edit: RepositoryEdit, choices: Choices) -> bool:
    """Whether a command that names nothing means whatever the edit reaches, and not one target."""
    if choices.target or choices.old_model or choices.evals or choices.cases or choices.tags:
        return False
    targets = [each for each in edit.targets if not each.form or choices.draft or each in edit.testable]
    only_the_project = edit.targets and all(each.root == PROJECT for each in edit.targets)
    is_one = len(targets) < 2 and (targets or not only_the_project)
    if is_one and (edit.targets or not edit.changed):
        return False
    try:
        here = resolve_target(edit.now, edit.repository.root, None)
    except NoTarget:
        return True
    at_the_top = choices.is_at(edit.repository.root) and not is_one
    return at_the_top or (here.is_plugin and sum(is_within(each.path, here.path) for each in targets) > 1)


def find_target(edit: RepositoryEdit, choices: Choices) -> Target:
    """Above several skills, no argument means the one that was edited, so that it shares that skill's cache."""
    try:
        target = resolve_target(edit.now, edit.repository.root, choices.target, has_suite=bool(choices.evals))
    except NoTarget:
        testable = [each for each in edit.targets if not each.form or each in edit.testable]
        match _edited(edit, testable or edit.targets):
            case []:
                raise
            case [only]:
                return only
            case several:
                raise InputError(
                    f"several targets changed ({', '.join(t.name for t in several)}); name one, or add --changed"
                ) from None
    if choices.target or choices.old_model or choices.cases or choices.tags:
        return target
    match edit.targets:
        case [only] if only.form and choices.is_at(edit.repository.root) and not choices.evals:
            return only if only.root != target.root or only in edit.testable else target
    if not target.is_plugin:
        return target
    inside = _edited(edit, [each for each in edit.targets if each.root == target.root])
    return inside[0] if len(inside) == 1 and inside[0] in edit.testable else target


def _edited(edit: RepositoryEdit, targets: list[Target]) -> list[Target]:
    """Without those that only point at a file of the others."""
    return [each for each in targets if any(is_within(path, each.path) for path in edit.changed)] or targets
