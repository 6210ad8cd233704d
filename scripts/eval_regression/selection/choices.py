"""What the user asked for, and which repository and target that means."""

import os
import posixpath
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from glob import escape
from pathlib import Path
from typing import Any

from eval_regression.codec import UNHASHED
from eval_regression.collecting import by_key
from eval_regression.corpus.catalog import Catalog
from eval_regression.corpus.diff import orphaned_suites
from eval_regression.edit.reach import reach
from eval_regression.edit.reached import RepositoryEdit
from eval_regression.engine.spending import Budget
from eval_regression.messages import InputError
from eval_regression.runners.base import RunnerOptions
from eval_regression.suite.discover import find_suites
from eval_regression.suite.layout import PLUGIN_FILE, PROJECT, SKILL_FILE, ancestors, subjects_named
from eval_regression.suite.model import Depth
from eval_regression.tree import Tree, is_within, tree_path
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.git import GitTree, Repository
from eval_regression.versions.targets import THE_PROJECT, Target, all_targets, is_offered, target_at, targets_among
from eval_regression.workspace.cache import folder_name, saved_reads

_SCANNED = {".claude", "skills", "commands", "agents"}
_USUAL_PLACES = ("plugins/{}", "plugins/*/{}", "skills/{}", ".claude/skills/{}")


class NoTarget(InputError):
    """The working directory is not inside a skill or a plugin."""


def resolve_target(tree: GitTree, top: Path, argument: str | None, *, has_suite: bool = False) -> Target:
    """By path or name, or else here. Any Markdown file can be a flat skill if the user says that it `has_suite`."""
    if argument is None:
        return _target_here(tree, top)
    if Path(argument).exists():
        path = repository_path(top, Path(argument))
        target = target_at(tree, top, path.removesuffix(SKILL_FILE).rstrip("/"))
        if target and (not target.flat or is_offered(tree, target) or find_suites(tree, path)):
            return target
        if path in reach(tree, PROJECT, PROJECT, {}):
            return THE_PROJECT
        if target and (has_suite or {"name", "description"} <= read_frontmatter(tree.text(path)).settings.keys()):
            return target
    matches = _named(tree, top, argument)
    if len(matches) > 1:
        paths = ", ".join(match.path or "." for match in matches)
        raise InputError(f"{argument!r} names several targets ({paths}); give the path of one")
    if matches:
        return matches[0]
    if Path(argument).is_file():
        problem = "is no skill, agent or command, and no part of the project's configuration that git sees"
        raise InputError(f"{argument} {problem}; name one of those, or use `run --changed` to test whatever reads it")
    if Path(argument).exists():
        remedy = "name a skill's or plugin's folder, and check that .gitignore does not hide it"
        raise InputError(f"{argument}: git sees no {SKILL_FILE} or {PLUGIN_FILE} there; {remedy}")
    raise InputError(f"no target is called {argument!r} in {top}; give a path or a name{_choices(tree, top)}")


def repository_path(top: Path, path: Path) -> str:
    real = path.resolve()
    if not real.is_relative_to(top):
        raise InputError(f"{path} is outside the repository {top}; name something inside it")
    return tree_path(real, top)


def _target_here(tree: GitTree, top: Path) -> Target:
    here = repository_path(top, Path.cwd())
    for folder in (here, *ancestors(here)):
        if target := target_at(tree, top, folder):
            return target
    every = all_targets(tree, top)
    skills = [each for each in every if not each.form]
    if len(skills) == 1 or (THE_PROJECT in every and not skills):
        return skills[0] if skills else THE_PROJECT
    raise NoTarget(f"{Path.cwd()} is not inside a skill or plugin; name one{_choices(tree, top)}")


def _named(tree: GitTree, top: Path, name: str) -> list[Target]:
    """Skills and plugins go before the project, its agents and its commands."""
    if len(named := targets_among(tree, top, subjects_named(tree, name))) == 1 and named[0].name == name:
        return named  # by far the commonest, and quick in a large repository
    every = all_targets(tree, top)
    others = [each for each in every if each.form and name.removeprefix("/") in (each.name, _declared_name(tree, each))]
    return _skills_named(tree, [each for each in every if not each.form], name) or others


def _skills_named(tree: Tree, targets: list[Target], name: str) -> list[Target]:
    for place in _USUAL_PLACES:
        if found := [each for each in targets if fnmatchcase(each.path, place.format(escape(name)))]:
            return found
    found = [each for each in targets if name.rstrip("/") in (each.name, each.path)]
    return found or [each for each in targets if _declared_name(tree, each) == name]


def _declared_name(tree: Tree, target: Target) -> str | None:
    file = target.path if target.form else posixpath.join(target.path, SKILL_FILE)
    return read_frontmatter(tree.read(file)).value("name") if tree.is_file(file) else None


def _choices(tree: GitTree, top: Path) -> str:
    names = [target.name for target in all_targets(tree, top)]
    return f", such as {', '.join(names[:8])}" if names else f" (this repository has no {SKILL_FILE})"


def recall_reads(now: GitTree, before: GitTree | None, workspace: str | None) -> None:
    """A file that is staged anyway counts only when the edit changes it. Until then the cache keys stay as they are."""
    top = now.repository.root
    beside = {folder for manifest in now.ending(PLUGIN_FILE) for folder in ancestors(manifest)} | {""}
    workspaces = [Path(workspace)] if workspace else list(top.glob(".eval-workspace/*"))
    workspaces += [each for folder in beside for each in (top / folder).glob("*-workspace")]
    reads = sorted({read for each in workspaces for read in saved_reads(each)})
    due = (it for it in reads if not it.staged or (before and before.identity(it.file) != now.identity(it.file)))
    now.read_in_trials = by_key((read.skill, read.file) for read in due)


def edit_since(repository: Repository, base: str, workspace: str | None = None, **how: bool) -> RepositoryEdit:
    repository.fetch_changed_blobs(base)
    before, now = repository.tree(base), repository.working_tree()
    recall_reads(now, before, workspace)
    return RepositoryEdit(base, before, now, **how)


def refuse_orphans(edit: RepositoryEdit) -> None:
    """A target that is gone cannot be listed, and a list without it would pass the gate."""
    if all(edit.now.is_file(path) or not path.endswith((".md", PLUGIN_FILE)) for path in edit.changed):
        return
    if orphans := orphaned_suites(Catalog(edit.before), Catalog(edit.now)):
        raise InputError(f"{orphans[0].suite}: {orphans[0].detail} {orphans[0].action}")


def base_of_event(repository: Repository, event: Mapping[str, Any], pull_request_base: str | None) -> str:
    """The ref that a change started from, by the payload of the GitHub event that reports it."""
    if pull_request_base:
        return f"origin/{pull_request_base}"
    default = event.get("repository", {}).get("default_branch", "main")
    match event:
        case {"merge_group": {"base_sha": str(commit)}}:
            return commit
        case {"before": str(commit), "ref": ref} if ref == f"refs/heads/{default}" and commit.strip("0"):
            if repository.find_commit(commit) and not event.get("forced"):
                return commit
            # After a force push, no branch holds that commit. The change starts with the first one that was pushed.
            return f"{next((each['id'] for each in event.get('commits') or ()), 'HEAD')}^"
    return f"origin/{default}"


def gate_base(repository: Repository, ref: str) -> str:
    """The merge base, unless it leaves the action nothing to compare."""
    base = repository.merge_base(ref)
    if base == repository.commit("HEAD") and not repository.git("status", "--porcelain"):
        remedy = "run on `pull_request`, or set the `base` input to an earlier commit"
        raise InputError(f"{ref!r} already holds the commit that is checked out, so this could never fail; {remedy}")
    return base


@dataclass(frozen=True)
class Choices:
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

    def is_at(self, folder: Path) -> bool:
        return Path(self.here).resolve() == folder

    @contextmanager
    def open_edit(self) -> Iterator[RepositoryEdit]:
        with Repository(starting_folder(self.target)) as repository:
            base = repository.commit(self.base or "HEAD")
            yield edit_since(repository, base, self.workspace, wide=self.wide, drafting=self.draft)

    @contextmanager
    def open_tree(self) -> Iterator[GitTree]:
        """The working tree, or outside git the folder that stands for one."""
        with Repository(starting_folder(self.target), plain_top(self.target)) as repository:
            recall_reads(now := repository.working_tree(), None, self.workspace)
            yield now


def starting_folder(target: str | None) -> Path:
    if target is None or not os.path.exists(target):  # noqa: PTH110 (Path.exists raises on a very long name)
        return Path.cwd()
    return Path(target) if Path(target).is_dir() else Path(target).parent


def plain_top(target: str | None) -> Path:
    """Outside git, the folder that stands for the repository: the target's plugin, or whatever holds its skills/."""
    start = starting_folder(target).resolve()
    plugin = next((folder for folder in (start, *start.parents) if (folder / PLUGIN_FILE).is_file()), None)
    return plugin or next((folder.parent for folder in (start, start.parent) if folder.name == "skills"), start)


def default_workspace(top: Path, target: Target) -> Path:
    """Beside the plugin, unless that is outside the repository or where Claude Code would load its snapshots."""
    parent = posixpath.dirname(target.root)
    if target.form or not target.root or _SCANNED & set(parent.split("/")) or (top / parent / PLUGIN_FILE).exists():
        workspace = top / ".eval-workspace" / folder_name(target.name)
    else:
        workspace = top / parent / f"{posixpath.basename(target.root).removesuffix('.md')}-workspace"
    if not workspace.resolve().is_relative_to(top):
        raise InputError(f"{workspace} is a link out of the repository; remove it, or pass --workspace")
    return workspace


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
                names = ", ".join(each.name for each in several)
                raise InputError(f"several targets changed ({names}); name one, or add --changed") from None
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
