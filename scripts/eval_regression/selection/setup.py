"""Everything that a job takes from the repository, frozen at its start."""

import posixpath
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from eval_regression.corpus.catalog import Catalog
from eval_regression.corpus.changes import Change
from eval_regression.corpus.diff import diff_catalogs
from eval_regression.corpus.ledger import Acceptance, read_acceptances, reason_for
from eval_regression.edit.breaks import find_breaks
from eval_regression.edit.changes import same_in_reach
from eval_regression.edit.coverage import DESCRIBING
from eval_regression.edit.findings import Break, Untested, Why
from eval_regression.edit.freezing import content_hash, edited_version, without
from eval_regression.edit.parts import Edit
from eval_regression.edit.reached import Reached, RepositoryEdit, tests_choosing
from eval_regression.engine.identity import full_case_hash
from eval_regression.files import parse_json
from eval_regression.messages import InputError, counted
from eval_regression.results.decisions import case_entry
from eval_regression.results.record import RunCounts, Side
from eval_regression.runners.claude.sandbox import with_sandbox
from eval_regression.runners.project_copy import with_code
from eval_regression.selection.choices import Choices, default_workspace, find_target, resolve_target
from eval_regression.selection.suites import choose_cases, gather_suites
from eval_regression.suite.cases import without_commands
from eval_regression.suite.discover import UNREAD, find_skills, find_suites, unread_suites
from eval_regression.suite.layout import COMMAND, PLUGIN_FILE, PROJECT, SKILL_FILE, ancestors, is_skill
from eval_regression.suite.model import Case, MockTool, NoCases
from eval_regression.tree import is_within, relative
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.git import GitTree
from eval_regression.versions.targets import Target
from eval_regression.versions.version import Version, is_server_file


def beyond_any_target(edit: RepositoryEdit, version: Version | None = None) -> Iterator[Untested]:
    """What no version holds. Given one, the servers and submodules are only those that it may use."""
    yield from (Why.REMOVED.of(called(each.path)) for each in edit.removed)
    yield from edit.dangling
    yield from edit.relisted
    submodules = (path for path in edit.differing if path in edit.before.submodules or path in edit.now.submodules)
    yield from (Why.SUBMODULE.of(path) for path in submodules if version is None or _may_use(version, path))
    above = {"", *ancestors(version.root if version else "")}
    servers = (path for path in edit.changed if is_server_file(path) and posixpath.dirname(path) in above)
    yield from map(Why.SERVER.of, sorted({*servers, *edit.served}))
    yield from _named_among_the_evals(edit)
    yield from (Why.NO_EVALS.of(each.path) for each in edit.folded if each.form == COMMAND)


def beside_the_target(
    edit: RepositoryEdit, chosen: Target, own: Edit, suites: Collection[str], stands_in: bool
) -> list[Untested]:
    """The rest of the edit, when one target runs. A plugin or project that `stands_in` covers parts without a suite."""

    def is_covered(other: Reached) -> bool:
        path, root = other.target.path, other.target.root
        if root == chosen.root and answered.issuperset(other.reasons) and not _has_own_edits(other):
            return True  # it stands for all of the plugin, as the chosen one does
        if theirs := find_suites(edit.now, path):
            return (root == chosen.root or is_within(path, chosen.path)) and set(theirs) <= set(suites)
        return stands_in and chosen.path == chosen.root and is_within(path, chosen.path)

    answered = {file.path for file in own.changed_files if file.behavioural}
    others = [each.target.path for each in edit.reached if each.target != chosen and not is_covered(each)]
    whys = {at: Why.NOT_THE_TARGET if edit.drafting or find_suites(edit.now, at) else Why.NO_EVALS for at in others}
    found = [why.of(called(path)) for path, why in whys.items()]
    if chosen.path != chosen.root:  # where the plugin has a suite, it is selected in place of its skills
        edited = {each for path in own.changed for each in ancestors(path)} & set(own.new.skills)
        paths = map(own.new.repository_path, sorted(edited - {own.new.target, ""}))
        found += [Why.NOT_THE_TARGET.of(path) for path in paths if not (is_within(path, chosen.path) or path in others)]
    return [*found, *beyond_any_target(edit, own.new)]


def neighbours(edit: RepositoryEdit, chosen: Target, own: Edit) -> Iterator[Untested]:
    """Outside a plugin, a trial has one skill alone, so it cannot show a description taking another's requests."""
    settings = {key for part in own.own if part.hunk.path == SKILL_FILE for key in part.settings or ()}
    is_alone = chosen.root and chosen.file == posixpath.join(chosen.root, SKILL_FILE)
    if is_alone and own.old.files and settings.intersection(DESCRIBING):
        others = (path for path in edit.now.children(posixpath.dirname(chosen.path)) if path != chosen.path)
        if any(is_skill(edit.now, path) and tests_choosing(edit.now, path) for path in others):
            yield Why.NEIGHBOURS.of(f"the trigger cases of the skills beside {chosen.name}")


def _may_use(version: Version, path: str) -> bool:
    name = posixpath.basename(path).encode(errors="replace")
    return is_within(path, version.root) or any(name in file.content for file in version.files.values())


def _named_among_the_evals(edit: RepositoryEdit) -> Iterator[Untested]:
    for path in sorted(set(edit.differing) - set(edit.changed)):
        skill = next((folder for folder in ancestors(path) if is_skill(edit.now, folder)), None)
        text = b"" if skill is None or not path.endswith(".md") else edit.now.text(posixpath.join(skill, SKILL_FILE))
        if relative(path, skill or "").encode(errors="replace") in text:
            yield Why.AMONG_THE_EVALS.of(path)


def _has_own_edits(other: Reached) -> bool:
    return other.target.path != other.target.root and any(is_within(path, other.target.path) for path in other.reasons)


def called(path: str) -> str:
    return "project (CLAUDE.md and what it loads)" if path == PROJECT else path or "."


_ONLY_FOR_PLUGINS = "`claude plugin eval` runs a case folder only on a skill or a plugin; write it in evals.json"


@dataclass(frozen=True)
class Setup:
    choices: Choices
    top: str
    """The repository, on disk."""
    workspace: str
    target: Target
    old: Version
    new: Version
    sides: tuple[Side, Side]
    cases: tuple[Case, ...]
    """The chosen ones, with those that must be skipped."""
    suites: tuple[str, ...]
    base: str | None = None
    suite_changes: tuple[Change, ...] = ()
    notes: tuple[str, ...] = ()
    partial: bool = False
    """--case, --tag or --evals left out cases of the target's own."""
    untested: tuple[Untested, ...] = ()
    breaks: tuple[Break, ...] = ()
    accepted: tuple[Acceptance, ...] = ()
    other_runs: RunCounts = field(default_factory=RunCounts)
    """Those of the drafted cases that were dropped."""
    mocks: tuple[MockTool, ...] = ()
    """Those that the suite gives to all of its cases, and so to drafted ones."""

    @cached_property
    def edit(self) -> Edit:
        return Edit(self.old, self.new)

    @property
    def runnable(self) -> list[Case]:
        return [case for case in self.cases if not case.skip_reason]

    def accepts(self, case: Case) -> tuple[bool, ...]:
        """For each assertion and then for finishing, whether the ledger accepts a drop."""
        if not self.accepted:
            return ()
        entry = partial(case_entry, case, full_case_hash(case), base=self.sides[0].content_hash)
        texts = [*(each.text for each in case.assertions), ""]
        return tuple(bool(reason_for(self.accepted, entry(text))) for text in texts)

    @property
    def unchanged(self) -> bool:
        return same_in_reach(self.old, self.new, self.cases) and not self.choices.old_model

    @property
    def needs_trials(self) -> bool:
        return not (self.unchanged or self.breaks)


def set_up_comparison(choices: Choices) -> Setup:
    """The working tree against the base commit. A plugin brings only the suites that the edit can affect."""
    with choices.open_edit() as edit:
        return set_up_alone(choices, edit)


def set_up_alone(choices: Choices, edit: RepositoryEdit) -> Setup:
    target = find_target(edit, choices)
    setup = set_up_target(choices, edit, target)
    if setup.unchanged and not choices.base and not setup.suite_changes:
        edit.repository.refuse_idle_gate()
    if choices.old_model:
        return _comparing_models(setup, choices.old_model)
    is_drafted = choices.draft and target.is_plugin  # a project's drafts leave out its skills, agents and commands
    stands_in = bool(is_drafted or choices.evals or find_suites(edit.now, target.path))
    beside = beside_the_target(edit, target, setup.edit, setup.suites, stands_in)
    return replace(setup, untested=(*setup.untested, *beside), notes=(*setup.notes, *edit.notes))


def set_up_target(choices: Choices, edit: RepositoryEdit, target: Target) -> Setup:
    setup = _in_the_repository(_set_up(choices, edit.now, target, *edit.versions(target)), edit)
    scope = [target.path if choices.target else target.root, *setup.suites]
    near = {*scope, *edit.near_suites}
    changes = diff_catalogs(Catalog(edit.before, near), Catalog(edit.now, near), scope)
    paths = [target.path, *(each.path for each in setup.edit.changed_files)]
    files = {target.usual_suite, *(case.file for case in setup.cases)}
    accepted = tuple(each for each in read_acceptances(edit.repository, edit.base, paths) if each.suite in files)
    setup = replace(setup, base=edit.base, suite_changes=tuple(changes), accepted=accepted)
    if choices.old_model:
        return setup
    old, commit = setup.old, edit.base[:7]
    absent = "" if old.files else f"{commit} has no version of {target.name}, so it is compared with no skill."
    side = Side(_label(old, commit), content_hash(edit.before, old.root)) if old.files else setup.sides[0]
    notes = (*setup.notes, *filter(None, [absent, choices.base and edit.repository.base_warning(choices.base)]))
    untested = (*neighbours(edit, target, setup.edit), *setup.untested) if setup.needs_trials else ()
    return replace(setup, sides=(side, setup.sides[1]), notes=notes, untested=untested)


def set_up_one_version(choices: Choices) -> Setup:
    """The working tree with all of its suites. The old version is no skill at all."""
    with choices.open_tree() as now:
        repository = now.repository
        target = resolve_target(now, repository.root, choices.target, has_suite=bool(choices.evals))
        setup = _set_up(choices, now, target, None, edited_version(now, target))
        if target.root != PROJECT:
            return setup
        edit = RepositoryEdit(repository.commit("HEAD"), repository.tree("HEAD"), now)
        coded = _in_the_repository(replace(setup, old=edit.versions(target)[0]), edit)
        return replace(coded, old=replace(coded.new, files={}))


def _in_the_repository(setup: Setup, edit: RepositoryEdit) -> Setup:
    """The project, its agents and its commands work on the working tree's code."""
    if setup.target.root != PROJECT:
        return setup
    old, new = with_code(setup.old, setup.new, edit.before, edit.now, setup.suites)
    return replace(setup, old=old, new=new)


def _set_up(choices: Choices, now: GitTree, target: Target, old: Version | None, new: Version) -> Setup:
    top, breaks = now.repository.root, () if old is None or choices.old_model else find_breaks(old, new)
    if {target.name, target.path, target.root, new.name} & set(map(posixpath.normpath, choices.sandboxed)):
        choices = replace(choices, runner=replace(choices.runner, sandbox=True))
    choices = replace(choices, runner=with_sandbox(choices.runner, new, old or new))
    if PLUGIN_FILE in new.files and not breaks:  # any runner: nobody could install this version
        parse_json(new.files[PLUGIN_FILE].content, new.repository_path(PLUGIN_FILE))
    edit = None if old is None or choices.old_model or (choices.wide and target.is_plugin) else (old, new)
    try:
        suites = gather_suites(top, now, target, choices.evals, edit)
    except NoCases:
        if not (breaks or choices.draft):
            raise
        suites = []
    one_version = old is None
    old = old or replace(new, files={})
    sides = (Side("no skill", old.digest), Side(_label(new, "working tree"), content_hash(now, target.root)))
    evals = {path for suite in suites for path in suite.files}
    old, new = without(old, evals), without(new, evals)
    paths = tuple(dict.fromkeys(each.suite.path for each in suites))
    cases = choose_cases(suites, new, choices.cases, choices.tags, choices.depth) if suites else ()
    if target.form:
        cases = tuple(replace(case, obstacle=_ONLY_FOR_PLUGINS) if case.folder else case for case in cases)
    cases = cases if choices.runner.scaffold else tuple(map(without_commands, cases))
    owners = [target.path, *(find_skills(now, target.path) if target.is_plugin else ())]
    unused = {path for owner in owners for path in find_suites(now, owner)} - set(paths)
    notes = [warning for each in suites for warning in each.suite.warnings]
    unhonoured = [Untested(f"part of case {case.name}", why) for case in cases for why in case.unhonoured]
    unhonoured += [Untested(path, UNREAD) for path in unread_suites(now, target.path)]
    every = choose_cases(suites, new, (), (), None) if suites and (choices.cases or choices.tags) else ()
    chosen = {case.id for case in cases}
    left_out = [Why.LEFT_OUT.of(f"case {case.name}", "--case or --tag") for case in every if case.id not in chosen]
    left_out += unhonoured
    if one_version:  # score and mutate have no list of what is untested
        notes += [f"Not run: {each.subject}: {each.reason}." for each in unhonoured]
    if choices.evals:
        left_out += [Why.LEFT_OUT.of(path, "--evals") for path in sorted(unused)]
    elif unused:
        notes.append(f"Not run: {counted(len(unused), 'suite')} of skills that the edit does not reach.")
    workspace = Path(choices.workspace).resolve() if choices.workspace else default_workspace(top, target)
    return Setup(
        choices=choices,
        top=str(top),
        workspace=str(workspace),
        target=target,
        old=old,
        new=new,
        sides=sides,
        cases=cases,
        suites=paths,
        notes=tuple(notes),
        partial=bool(choices.cases or choices.tags or (choices.evals and unused)),
        untested=tuple(left_out),
        breaks=breaks,
        mocks=suites[0].suite.mocks if suites and not target.is_plugin else (),
    )


def _comparing_models(setup: Setup, old_model: str) -> Setup:
    new_model = setup.choices.runner.model
    if new_model is None:
        raise InputError("--old-model needs a model to compare with; add --model")
    if setup.choices.base:
        raise InputError("--old-model compares two models on the working tree's version; drop --base")
    for folder, text in setup.new.skills.items():
        pinned = read_frontmatter(text).value("model")
        if pinned not in ("", "inherit") and setup.new.target in ("", folder):
            file = setup.new.repository_path(posixpath.join(folder, SKILL_FILE))
            raise InputError(f"{file}: `model: {pinned}` overrides both models; remove that line to compare them")
    content = setup.sides[1].content_hash
    edited = ["Both models ran the working tree's version, uncommitted edits included."] if setup.edit.changed else []
    old, new = replace(setup.new, model=old_model), replace(setup.new, model=new_model)
    sides = Side(old_model, content), Side(new_model, content)
    return replace(setup, old=old, new=new, sides=sides, notes=(*setup.notes, *edited))


def _label(version: Version, place: str) -> str:
    number = version.declared_version
    return f"v{number.removeprefix('v')} ({place})" if number else place
