"""The folders in which one trial happens."""

import os
import posixpath
import re
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from eval_regression import limits
from eval_regression.errors import InputError
from eval_regression.runners.base import Fault, RunnerOptions
from eval_regression.runners.checkout import Templates, ignored_among, in_the_repository, loan_of, make_copy
from eval_regression.runners.dependencies import Loan, missing, search_paths
from eval_regression.runners.permissions import harmless, is_confined
from eval_regression.runners.process import Finished
from eval_regression.suite.layout import AGENT, COMMAND
from eval_regression.suite.model import Case
from eval_regression.suite.patterns import matches_glob
from eval_regression.tree import DiskTree, File, MemoryTree, Tree
from eval_regression.trial import CommandOutcome, Transcript
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.git import Repository
from eval_regression.versions.manifests import skill_text
from eval_regression.versions.version import Checkout, Version, write_files

STOP_AT_THE_DECISION = (
    "Stop at your first routing decision or significant choice of action, and do not carry the task out. "
    "Under `## Routing Decision`, give your reasoning, your decision and all that you would tell the user. "
    "Under `## Tool Calls (planned)`, list the tools and skills that you would use next, and why."
)
_KEPT = 100_000
"""Characters from the end of a command's output."""
IN_A_PROJECT = re.compile(r"(^|/)\.[\w-]+/skills/")

Source = Callable[[], AbstractContextManager[Tree]]


@dataclass(frozen=True)
class Start:
    """The folder as the agent found it."""

    paths: frozenset[str]
    contents: Mapping[str, bytes]
    """Of the files that checks may read."""
    time: int | None = None
    """By the file system's clock. A file that is older is unchanged, which saves reading a whole project."""
    given: Mapping[str, File] = field(default_factory=dict)
    source: Source = lambda: nullcontext(MemoryTree({}))
    """Where the files that are not `given` came from."""
    borrowed: Collection[str] = ()
    """The folders of dependencies, which are not looked at."""

    @staticmethod
    def of(files: Mapping[str, File]) -> "Start":
        return Start(frozenset(files), {path: file.content for path, file in files.items()})

    @staticmethod
    def as_it_is(
        folder: Path, case: Case, given: Mapping[str, File], source: Source, borrowed: Collection[str] = ()
    ) -> "Start":
        tree, paths = DiskTree(folder), frozenset(_files(folder, borrowed))
        globs = case.checked_paths
        checked = (path for path in (sorted(paths) if globs else ()) if any(matches_glob(glob, path) for glob in globs))
        contents = {path: tree.read(path) for path in checked if tree.is_file(path)}
        return Start(paths, contents, _next_tick(folder.with_name("clock")), given, source, borrowed)

    def is_untouched(self, folder: Path, path: str) -> bool:
        return self.time is not None and path in self.paths and _changed_at(folder / path) < self.time

    def originals(self, paths: Collection[str]) -> dict[str, bytes]:
        """What these files held, so that a report can show what the agent changed in them."""
        known = {path: file.content for path, file in self.given.items()} | dict(self.contents)
        if others := self.paths.intersection(paths) - known.keys():
            with self.source() as tree, suppress(InputError):  # too large to show
                known |= {path: tree.read(path) for path in others if tree.is_file(path)}
        return {path: known[path] for path in paths if path in known}


def with_changes(
    transcript: Transcript,
    folder: Path,
    start: Start,
    by_products: Callable[[Collection[str]], set[str]] = lambda _: set(),
) -> Transcript:
    tree, present = DiskTree(folder), set(_files(folder, start.borrowed))
    present -= by_products(present)
    written = {}
    room = limits.OUTPUT_BYTES + sum(map(len, start.contents.values()))
    touched = (path for path in sorted(present) if not start.is_untouched(folder, path))
    for path in (file for each in touched for file in ([each] if tree.is_file(each) else tree.walk(each))):
        room -= (folder / path).stat().st_size
        if room < 0:
            raise Fault(f"the agent wrote more than {limits.OUTPUT_BYTES // limits.MIB} MiB of files; ask it for less")
        if (content := (folder / path).read_bytes()) != start.contents.get(path):
            written[path] = content
    prepared = None if start.time is None else start.contents
    deleted, originals = tuple(sorted(start.paths - present)), start.originals(written)
    return replace(transcript, files=written, deleted=deleted, prepared=prepared, originals=originals)


def _files(folder: Path, left_out: Collection[str], prefix: str = "") -> Iterator[str]:
    """Every file and link, without a call to `stat` for each."""
    with os.scandir(folder) if folder.is_dir() else nullcontext(()) as entries:
        for entry in entries:
            if entry.name == ".git" or prefix + entry.name in left_out:
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _files(Path(entry.path), left_out, f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name


def _changed_at(path: Path) -> int:
    status = path.lstat()
    return max(status.st_mtime_ns, status.st_ctime_ns)


def _next_tick(marker: Path) -> int:
    """That clock moves in steps, so wait for one: all that was written before is then strictly older."""
    marker.touch()
    before = _changed_at(marker)
    while (now := _changed_at(marker)) == before:
        time.sleep(0.001)
        marker.touch()
    return now


@dataclass(frozen=True)
class Shell:
    """Runs the commands of a job's cases."""

    run: Callable[[str, "TrialFolder"], Finished]
    """For a check."""
    templates: Templates


@dataclass(frozen=True)
class TrialFolder:
    work: Path
    """Where the agent runs."""
    staged: Path
    """The version."""
    case: Case
    shell: Shell
    start: Start
    loan: Loan
    checkout: Checkout | None

    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        """What must change in the environment of a program that works here."""
        return search_paths(environment, Path(self.checkout.repository), self.work) if self.checkout else {}

    def inspected(self, transcript: Transcript, *, finished: bool) -> Transcript:
        """Add what the agent changed and, if it finished, what the case's commands make of that."""
        transcript = with_changes(transcript, self.work, self.start, self._by_products)
        ran = {command: self.shell.run(command, self) for command in self.case.check_commands if finished}
        outcomes = {
            command: CommandOutcome(None if each.timed_out else each.code, each.stdout[-_KEPT:], each.stderr[-_KEPT:])
            for command, each in ran.items()
        }
        transcript = replace(transcript, commands=outcomes)
        ignored = set(self.checkout.ignored if self.checkout else ())
        return replace(transcript, missing=missing(transcript, self.work, ignored))

    def _by_products(self, paths: Collection[str]) -> set[str]:
        """What a project's builds and tests leave behind is no output, unless a check asks for it."""
        new = [path for path in paths if path not in self.start.paths] if self.checkout else []
        globs = self.case.checked_paths
        return {path for path in ignored_among(self.work, new) if not any(matches_glob(each, path) for each in globs)}


@contextmanager
def trial_folder(version: Version, case: Case, shell: Shell, options: RunnerOptions) -> Iterator[TrialFolder]:
    """A working folder with the case's fixtures, and a copy of the version, both outside the repository."""
    with tempfile.TemporaryDirectory(prefix="trial-", ignore_cleanup_errors=True) as name:
        work, checkout = Path(name).resolve() / "work", version.checkout
        if checkout:
            start, loan = _lay_out_project(version, checkout, case, work, shell.templates, options)
        else:
            start, loan = _lay_out_beside_a_skill(version, case, work, shell.templates), Loan()
        staged = work if checkout else version.stage(work.with_name("skill"))
        yield TrialFolder(work, staged, case, shell, start, loan, checkout)


def _lay_out_project(
    version: Version, checkout: Checkout, case: Case, work: Path, templates: Templates, options: RunnerOptions
) -> tuple[Start, Loan]:
    files = harmless(in_the_repository(version) | fixtures_of(case), options)
    if case.setup:
        working = harmless({**checkout.own, **fixtures_of(case)}, options)
        loan = templates.start_project(checkout, case, working, files, work)
        source = partial(_opened, loan.root)
    else:
        make_copy(checkout, files, work)
        loan = loan_of(checkout) if is_confined(version, options) else templates.spare(checkout)
        files, source = {**checkout.edited, **files}, partial(_opened, Path(checkout.repository), checkout.commit)
    loan.lend(work)
    return Start.as_it_is(work, case, files, source, loan.folders), loan


def _lay_out_beside_a_skill(version: Version, case: Case, work: Path, templates: Templates) -> Start:
    """In real use, a project's skill lies below the working folder, and its text may say so."""
    files = in_the_repository(version) if IN_A_PROJECT.search(version.root) else {}
    if not case.setup:
        write_files(work, files | fixtures_of(case))
        return Start.of(files | fixtures_of(case))
    source = partial(_opened, templates.start(case, fixtures_of(case), work))
    files = {path: file for path, file in files.items() if not (work / path).exists()}
    write_files(work, files)
    return Start.as_it_is(work, case, files, source)


@contextmanager
def _opened(folder: Path, commit: str = "") -> Iterator[Tree]:
    with Repository(folder) if commit else nullcontext() as repository:
        yield repository.tree(commit) if repository else DiskTree(folder)


def fixtures_of(case: Case) -> dict[str, File]:
    return {fixture.path: fixture.file for fixture in case.fixtures}


def skill_to_use(version: Version, case: Case) -> str | None:
    """The folder of the skill that the agent is told to use, if the case wants that and this version has it."""
    if case.skill is None or case.tests_triggering:
        return None
    folder = version.target or version.renamed.get(case.skill, case.skill)
    return None if skill_text(version, folder) is None else folder


def entry_name(version: Version, form: str) -> str | None:
    """What Claude Code calls the target without its plugin's prefix, if it has that form and this version has it."""
    if version.form != form or version.target not in version.files:
        return None
    stem = version.target.removesuffix(".md")
    if form == AGENT:
        return read_frontmatter(version.files[version.target].content).value("name") or posixpath.basename(stem)
    return (
        stem.removeprefix("commands/").replace("/", ":") if stem.startswith("commands/") else posixpath.basename(stem)
    )


def as_a_command(version: Version, case: Case) -> Case:
    """A command's case is typed as `/NAME PROMPT`."""
    name = entry_name(version, COMMAND)
    return replace(case, prompt=f"/{name} {case.prompt}") if name and not case.slash_command else case
