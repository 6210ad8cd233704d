"""Would the evals catch it if a past fix were lost? The working tree against itself with that commit undone."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from eval_regression.credentials import Mask
from eval_regression.edit.changes import files_in_reach
from eval_regression.edit.freezing import committed_version, without
from eval_regression.edit.parts import Edit
from eval_regression.edit.rules import instruction_files
from eval_regression.engine.scheduler import Engine
from eval_regression.files import is_binary, json_text, write_atomically
from eval_regression.messages import Exit, InputError
from eval_regression.reports.rendering import render_markdown
from eval_regression.reports.save import result_json
from eval_regression.reports.summary import Answer
from eval_regression.results.record import CaseRecord, Side
from eval_regression.results.result import Result
from eval_regression.selection.choices import Choices
from eval_regression.selection.setup import set_up_one_version
from eval_regression.tree import File, is_within, relative
from eval_regression.verdict.evidence import Policy
from eval_regression.verdict.findings import Status, Verdict
from eval_regression.versions.git import Repository
from eval_regression.versions.version import Version, patch
from eval_regression.workflows.comparison.job import compare, decide_comparison
from eval_regression.workflows.job import OnOneTarget, Session
from eval_regression.workflows.mutation.search import Fate
from eval_regression.workspace.layout import MUTATION_FILE, MUTATION_REPORT_FILE

_OUTCOMES = {
    True: (Fate.KILLED, Exit.OK),
    False: (Fate.SURVIVED, Exit.FAILED),
    None: (Fate.UNTESTED, Exit.INCONCLUSIVE),
}
"""By whether the evals caught it."""
_BY_HAND = "undo it by hand, and compare with `eval-regression run`"
_VERSION_LINE = re.compile(rb"""\s*"?version"?:\s*["']?v?\d[\w.+-]*["']?,?\s*""")
"""A fix often raises the skill's version number, and so does every commit after it."""


class _Conflict(Exception):
    """A later edit changed what the commit wrote."""


@dataclass(frozen=True)
class Commit:
    id: str
    subject: str
    merge: bool = False
    """It is undone against its first parent, which takes back all that it merged."""

    @property
    def short(self) -> str:
        return self.id[:7]


@dataclass(frozen=True)
class Revert(OnOneTarget):
    """The old version has the fix, and the new version does not."""

    policy: Policy
    commit: Commit

    def measure(self, engine: Engine) -> list[CaseRecord]:
        return compare(engine, self.setup, self.policy)

    def conclude(self, measured: Sequence[CaseRecord], session: Session) -> Answer:
        """Nobody wrote the reverted version, so it goes into no history and is no comparison for blame to take up."""
        result = decide_comparison(self.setup, self.policy, measured, session)
        failing = [each for each in result.assertions if each.old.total and not each.old.passed]
        # A large suite nearly always has a failing assertion. In a case chosen as the guard, it may be the guard.
        hampered = result.header.partial and (failing or result.cases_having(Status.SKIPPED))
        missed = result.verdict is Verdict.SAFE and not hampered
        caught = True if result.verdict is Verdict.REGRESSED else False if missed else None
        undone = Mask()(patch(self.setup.old, self.setup.new).decode(errors="replace"))
        values = {"result": result, "commit": self.commit, "caught": caught, "failing": failing, "patch": undone}
        text = render_markdown("mutation-revert.md.j2", **values)
        document = self._document(result, caught)
        write_atomically(session.iteration.folder / MUTATION_REPORT_FILE, text)
        write_atomically(session.iteration.folder / MUTATION_FILE, json_text(document))
        return Answer(text, document, _OUTCOMES[None if session.paused else caught][1])

    def _document(self, result: Result, caught: bool | None) -> dict[str, Any]:
        """The comparison's own, in which `regressed` is the good news, with the undone parts as mutants."""
        ids = [each.case.id for each in result.cases_having(Status.REGRESSION)]
        fate = {"status": _OUTCOMES[caught][0].value, "killed_by": next(iter(ids), None)}
        spans = ((part.file, part.hunk.old.start + 1, part.hunk.old.stop) for part in self.setup.edit.parts)
        mutants = [{"file": file, "start": start, "end": max(start, end), **fate} for file, start, end in spans]
        revert = {"commit": self.commit.id, "subject": self.commit.subject, "caught": caught, "caught_by": ids}
        return result_json(result) | {"revert": revert, "mutants": mutants}


def set_up_revert(choices: Choices, policy: Policy, ref: str) -> Revert:
    """Take back what the commit changed for the agent. The evals stay as they are today."""
    setup = set_up_one_version(choices)
    target, current = setup.target, setup.new
    with Repository(Path(setup.top)) as repository:
        commit, parent = _read_commit(repository, ref)
        now = repository.working_tree()
        versions = (committed_version(repository.tree(each), now, target) for each in (parent, commit.id))
        before, after = _laid_out_as(current, [without(each, setup.suites) for each in versions])
        touched = repository.git("diff-tree", "-r", "--name-only", "-z", parent, commit.id).split("\0")
    if not _paths_that_matter(before, after):
        evals = (*setup.suites, posixpath.join(target.path, "evals"))
        only_evals = any(is_within(path, place) for path in touched for place in evals)
        what = "changes only the evals of" if only_evals else "changes nothing that the agent gets from"
        remedy = f"name the fix itself, from `git log -- {target.path or '.'}`"
        raise InputError(f"{commit.short} {what} {target.name}; {remedy}")
    if not any(is_within(path, before.target) for path in before.files):
        raise InputError(f"{commit.short} added {target.name}, so it is no fix to undo; name a later commit")
    reverted, left = _undo(commit, before, after, current)
    sides = setup.sides[1], Side(f"{commit.short} undone", reverted.digest)
    notes = (*setup.notes, *(f"{file} was left as it is, because it has changed since." for file in left))
    setup = replace(setup, old=current, new=reverted, sides=sides, notes=notes)
    return Revert(setup, policy, commit)


def _read_commit(repository: Repository, ref: str) -> tuple[Commit, str]:
    commit = repository.commit(ref)
    # Unlike `git log`, the object itself names the parents that a shallow clone has cut off.
    header, _, message = repository.git("cat-file", "commit", commit).partition("\n\n")
    parents = [line.split()[1] for line in header.split("\n") if line.startswith("parent ")]
    if not parents:
        raise InputError(f"{commit[:7]} is the first commit, so it is no fix to undo; name a later one")
    return Commit(commit, message.partition("\n")[0], len(parents) > 1), repository.commit(parents[0])


def _laid_out_as(current: Version, versions: Sequence[Version]) -> list[Version]:
    """If the skill has since moved within, into or out of a plugin, only its own files can be matched up."""
    if all(version.target == current.target for version in versions):
        return [replace(current, files=version.files) for version in versions]

    def own_files(version: Version) -> dict[str, File]:
        own = (path for path in version.files if is_within(path, version.target))
        return {posixpath.join(current.target, relative(path, version.target)): version.files[path] for path in own}

    return [replace(current, files=own_files(version)) for version in versions]


def _paths_that_matter(before: Version, after: Version) -> list[str]:
    """Not a changelog or a manifest's version, and not a skill that merely shares the plugin."""
    behavioural = {file.path for file in Edit(before, after).changed_files if file.behavioural}
    reached = {path for version in (before, after) for path in files_in_reach(version, after.target or None)}
    return [path for path in sorted(reached) if after.repository_path(path) in behavioural]


def _undo(commit: Commit, before: Version, after: Version, current: Version) -> tuple[Version, list[str]]:
    """Also the plugin's other files that later edits keep from being undone."""
    files: dict[str, File | None] = dict(current.files)
    conflicts = {}
    for path in _paths_that_matter(before, after):
        try:
            files[path] = _undone(before.files.get(path), after.files.get(path), current.files.get(path))
        except _Conflict as conflict:
            conflicts[path] = conflict
    version = replace(current, files={path: file for path, file in files.items() if file})
    own = [folder for folder in after.skills if is_within(folder, after.target)]
    instructions = instruction_files(after)
    for path, reason in conflicts.items():
        if version == current or path in instructions or any(is_within(path, folder) for folder in own):
            file = current.repository_path(path)
            raise InputError(f"{file}: cannot undo {commit.short}, because {reason}; {_BY_HAND}")
    if version == current:
        raise InputError(f"the working tree does not have the changes of {commit.short}; check out a branch that does")
    return version, list(map(current.repository_path, conflicts))


def _undone(before: File | None, after: File | None, now: File | None) -> File | None:
    if now == before:
        return now
    if now == after:
        return before
    if now is None:
        raise _Conflict("the file has since been deleted or renamed")
    if before is None or after is None or any(is_binary(file.content) for file in (before, after, now)):
        raise _Conflict("the file has changed again since")
    lines = _undone_lines(*(file.content.split(b"\n") for file in (before, after, now)))
    return File(b"\n".join(lines), now.executable if before.executable == after.executable else before.executable)


def _undone_lines(before: list[bytes], after: list[bytes], now: list[bytes]) -> list[bytes]:
    """Unlike `git revert`, this does not mind a later edit to the next line, which is usual in a list of rules."""
    matches = SequenceMatcher(None, after, now, autojunk=False).get_matching_blocks()
    moved = {match.a + step: match.b + step for match in matches for step in range(match.size)}
    lines = list(now)
    changes = SequenceMatcher(None, after, before, autojunk=False).get_opcodes()
    for change, start, stop, *old in reversed(changes):
        restored = before[slice(*old)]
        if change == "equal" or all(map(_VERSION_LINE.fullmatch, [*after[start:stop], *restored])):
            continue
        # Where the commit only deleted, its neighbours tell the place.
        place = moved.get(start, moved[start - 1] + 1 if start == stop and start - 1 in moved else None)
        if place is None or any(moved.get(line) != place + line - start for line in range(start, stop)):
            raise _Conflict(f"its change at line {start + 1} has been edited again since")
        if start < stop or now[max(0, place - len(restored)) : place] != restored:
            lines[place : place + stop - start] = restored
    return lines
