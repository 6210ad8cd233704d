"""The folders in which one trial happens."""

import os
import re
import shutil
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from eval_regression import limits
from eval_regression.codec import digest
from eval_regression.messages import InputError, one_line
from eval_regression.runners import project_copy
from eval_regression.runners.base import Fault, RunnerOptions
from eval_regression.runners.permissions import harmless, is_confined
from eval_regression.runners.process import Finished, run_process
from eval_regression.runners.project_copy import Loan, Mirror
from eval_regression.suite.layout import COMMAND
from eval_regression.suite.model import Case
from eval_regression.suite.patterns import matches_glob
from eval_regression.tree import DiskTree, File, Tree
from eval_regression.trial import CommandOutcome, Transcript
from eval_regression.versions.git import Repository
from eval_regression.versions.version import Checkout, Version, write_files

STOP_AT_THE_DECISION = (
    "Stop at your first routing decision or significant choice of action, and do not carry the task out. "
    "Under `## Routing Decision`, give your reasoning, your decision and all that you would tell the user. "
    "Under `## Tool Calls (planned)`, list the tools and skills that you would use next, and why."
)
_KEPT = 100_000  # characters from the end of a command's output
_TOO_MUCH = "the agent wrote more than {} MiB of files; ask it for less"
IN_A_PROJECT = re.compile(r"(^|/)\.[\w-]+/skills/")


@dataclass(frozen=True)
class Start:
    work: Path
    given: Mapping[str, File]
    loan: Loan = field(default_factory=Loan)
    """Its folders are not looked at. The files that are not `given` came from its root, or from `checkout`."""
    checkout: Checkout | None = None
    paths: frozenset[str] = frozenset()
    contents: Mapping[str, bytes] = field(default_factory=dict)
    """Of the files that checks may read."""
    time: int | None = None
    """By the file system's clock. A file that is older is unchanged, which saves reading a whole project."""

    @staticmethod
    def of(work: Path, files: Mapping[str, File]) -> "Start":
        return Start(work, files, paths=frozenset(files), contents={path: each.content for path, each in files.items()})

    def as_it_is(self, case: Case) -> "Start":
        tree, paths = DiskTree(self.work), frozenset(_files(self.work, self.loan.folders))
        contents = {path: tree.read(path) for path in _checked(case, paths) if tree.is_file(path)}
        return replace(self, paths=paths, contents=contents, time=_next_tick(self.work.with_name("clock")))

    def with_changes(self, transcript: Transcript, project_case: Case | None = None) -> Transcript:
        """What a project's builds and tests leave behind is no output, unless a check of its case asks for it."""
        work, tree, present = self.work, DiskTree(self.work), set(_files(self.work, self.loan.folders))
        if project_case:
            by_products = project_copy.ignored_among(work, present - self.paths)
            present -= by_products.difference(_checked(project_case, by_products))
        untouched = {path for path in present & self.paths if self.time and _changed_at(work / path) < self.time}
        written, room = {}, limits.OUTPUT_BYTES + sum(map(len, self.contents.values()))
        for each in sorted(present - untouched):
            for path in [each] if tree.is_file(each) else tree.walk(each):
                if (room := room - (work / path).stat().st_size) < 0:
                    raise Fault(_TOO_MUCH.format(limits.OUTPUT_BYTES // limits.MIB))
                if (content := (work / path).read_bytes()) != self.contents.get(path):
                    written[path] = content
        deleted, prepared = tuple(sorted(self.paths - present)), None if self.time is None else self.contents
        return replace(transcript, files=written, deleted=deleted, prepared=prepared, originals=self._before(written))

    def _before(self, paths: Collection[str]) -> dict[str, bytes]:
        """What these files held, so that a report can show what the agent changed in them."""
        known = {path: file.content for path, file in self.given.items()} | dict(self.contents)
        if others := self.paths.intersection(paths) - known.keys():
            with ExitStack() as stack, suppress(InputError):  # too large to show
                tree: Tree = DiskTree(self.loan.root)
                if self.checkout:
                    tree = stack.enter_context(Repository(Path(self.checkout.repository))).tree(self.checkout.commit)
                known |= {path: tree.read(path) for path in others if tree.is_file(path)}
        return {path: known[path] for path in paths if path in known}


def _checked(case: Case, paths: Collection[str]) -> list[str]:
    return sorted({path for glob in case.checked_paths for path in paths if matches_glob(glob, path)})


def _files(folder: Path, left_out: Collection[str], prefix: str = "") -> Iterator[str]:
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
class _Template:
    """A folder that a job prepares once. It is the root of the `loan`."""

    loan: Loan
    problem: str
    has_history: bool = False  # its set-up commands committed, branched or staged something


@dataclass(eq=False)
class Shell:
    """Runs the commands of a job's cases. Set-up commands always run as the user, and only once."""

    timeout: float
    confined: Callable[[str, "TrialFolder"], Finished] | None = None
    """Runs a check's command in a sandbox."""
    _templates: dict[str, _Template] = field(default_factory=dict)
    _locks: dict[str, threading.Lock] = field(default_factory=dict)

    def check(self, command: str, folder: "TrialFolder") -> CommandOutcome:
        done = self.confined(command, folder) if self.confined else self._run(command, folder.checkout, folder.work)
        return CommandOutcome(None if done.timed_out else done.code, done.stdout[-_KEPT:], done.stderr[-_KEPT:])

    def template(self, case: Case, checkout: Checkout | None, files: Mapping[str, File]) -> _Template:
        """What the case's set-up commands make of these files and, in a project, of its code and dependencies."""
        key = digest(case.setup, checkout and checkout.digest, files)
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._templates:
                folder = Path(tempfile.mkdtemp(prefix="start-")).resolve()
                weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
                self._templates[key] = self._build(case, checkout, files, folder / "work")
        if problem := self._templates[key].problem:
            raise Fault(f"{case.file}: case {case.id}: {problem}")
        return self._templates[key]

    def _build(self, case: Case, checkout: Checkout | None, files: Mapping[str, File], work: Path) -> _Template:
        if not checkout:
            write_files(work, files)
            return _Template(Loan(work), self._set_up(case, None, work))
        project_copy.make_copy(checkout, files, work)
        (loan := Loan.of(checkout)).lend(work, copied=True)
        before, problem = project_copy.git_state(work), self._set_up(case, checkout, work)
        with Repository(work, plain=work) as copy:
            loan = replace(loan, root=work, folders=project_copy.installed(work, copy.ignored(), loan.folders))
        return _Template(loan, problem, project_copy.git_state(work) != before)

    def _set_up(self, case: Case, checkout: Checkout | None, work: Path) -> str:
        for command in case.setup:
            if (done := self._run(command, checkout, work)).code or done.timed_out:
                reason = "it took too long" if done.timed_out else one_line(done.stderr[-300:]) or f"exit {done.code}"
                return f"`{command}` failed ({reason}); mend that set-up command"
        return ""

    def _run(self, command: str, checkout: Checkout | None, work: Path) -> Finished:
        environment = os.environ | project_copy.search_paths(os.environ, checkout, work)
        return run_process(command, cwd=work, env=environment, timeout=self.timeout)


@dataclass(frozen=True)
class TrialFolder:
    work: Path
    staged: Path
    case: Case
    shell: Shell
    start: Start
    loan: Loan
    checkout: Checkout | None

    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        return project_copy.search_paths(environment, self.checkout, self.work)

    def inspected(self, transcript: Transcript, *, finished: bool) -> Transcript:
        """Add what the agent changed and, if it finished, what the case's commands make of that."""
        transcript = self.start.with_changes(transcript, self.case if self.checkout else None)
        outcomes = {command: self.shell.check(command, self) for command in self.case.check_commands if finished}
        transcript = replace(transcript, commands=outcomes)
        return replace(transcript, missing=project_copy.missing(transcript, self.work, self.checkout))


@contextmanager
def trial_folder(version: Version, case: Case, shell: Shell, options: RunnerOptions) -> Iterator[TrialFolder]:
    """A working folder with the case's fixtures, and a copy of the version, both outside the repository."""
    with tempfile.TemporaryDirectory(prefix="trial-", ignore_cleanup_errors=True) as name:
        work, checkout = Path(name).resolve() / "work", version.checkout
        if checkout:
            staged, start = work, _lay_out_project(version, checkout, case, work, shell, options)
        else:
            start = _lay_out_beside_a_skill(version, case, work, shell)
            staged = version.stage(work.with_name("skill"))
        yield TrialFolder(work, staged, case, shell, start, start.loan, checkout)


def _lay_out_project(
    version: Version, checkout: Checkout, case: Case, work: Path, shell: Shell, options: RunnerOptions
) -> Start:
    files = harmless(version.in_the_repository | case.input_files, options)
    if case.setup:
        working = harmless({**checkout.own, **case.input_files}, options)
        if shell.template(case, checkout, working).has_history:  # that history would give the other version away
            working = files
        start = Start(work, files, _copy(shell.template(case, checkout, working), work))
        if working != files:
            project_copy.swap_files(work, working, files)
    else:
        project_copy.make_copy(checkout, files, work)
        loan = Loan.of(checkout)
        if loan.folders and not is_confined(version, options):  # nothing keeps it from writing to the user's own
            loan = shell.template(case, checkout, checkout.own).loan
        start = Start(work, {**checkout.edited, **files}, loan, checkout)
    start.loan.lend(work)
    return start.as_it_is(case)


def _lay_out_beside_a_skill(version: Version, case: Case, work: Path, shell: Shell) -> Start:
    """In real use, a project's skill lies below the working folder, and its text may say so."""
    files = version.in_the_repository if IN_A_PROJECT.search(version.root) else {}
    if not case.setup:
        write_files(work, files | case.input_files)
        return Start.of(work, files | case.input_files)
    loan = _copy(shell.template(case, None, case.input_files), work)
    files = {path: file for path, file in files.items() if not (work / path).exists()}
    write_files(work, files)
    return Start(work, files, loan).as_it_is(case)


def _copy(template: _Template, work: Path) -> Loan:
    """With what lies beside it, such as a repository to push to, and less the dependencies, which it returns."""
    root = template.loan.root
    borrowed = {root / folder for folder in template.loan.folders}
    Mirror(root.parent, work.parent, borrowed.__contains__).folder(root.parent, work.parent)
    return template.loan


def as_a_command(version: Version, case: Case) -> Case:
    """A command's case is typed as `/NAME PROMPT`."""
    name = version.entry_name(COMMAND)
    return replace(case, prompt=f"/{name} {case.prompt}") if name and not case.slash_command else case
