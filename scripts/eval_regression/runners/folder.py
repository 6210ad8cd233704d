"""The folders in which one trial happens."""

import os
import posixpath
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from stat import S_ISREG

from eval_regression import limits
from eval_regression.runners.base import Fault, RunnerOptions
from eval_regression.runners.checkout import make_copy
from eval_regression.runners.process import Finished
from eval_regression.runners.staging import harmless
from eval_regression.suite.layout import AGENT, COMMAND
from eval_regression.suite.model import Case
from eval_regression.suite.patterns import matches_glob
from eval_regression.text import one_line
from eval_regression.tree import DiskTree
from eval_regression.trial import CommandOutcome, Transcript
from eval_regression.versions.manifests import skill_setting, skill_text
from eval_regression.versions.version import Version, write_files

_MOST_REMEMBERED = 5_000


@dataclass(frozen=True)
class Start:
    """The folder as the agent found it."""

    paths: frozenset[str]
    contents: Mapping[str, bytes]
    """Of the files that checks may read."""
    time: int | None = None
    """By the file system's clock. A file that is older is unchanged, which saves reading a whole project."""
    others: Mapping[str, bytes] = field(default_factory=dict)
    """The contents of as many files as there is room for, so that a report can show what the agent changed in one."""

    @staticmethod
    def of_fixtures(case: Case) -> "Start":
        contents = {fixture.path: fixture.file.content for fixture in case.fixtures}
        return Start(frozenset(contents), contents)

    @staticmethod
    def as_it_is(folder: Path, case: Case) -> "Start":
        tree, paths = DiskTree(folder), frozenset(_files(folder))
        globs = case.checked_paths
        checked = (path for path in sorted(paths) if globs and any(matches_glob(glob, path) for glob in globs))
        contents = {path: tree.read(path) for path in checked if tree.is_file(path)}
        others, room = {}, limits.OUTPUT_BYTES
        for path in sorted(paths, key=lambda path: (path.count("/"), path))[:_MOST_REMEMBERED]:
            if S_ISREG((status := (folder / path).lstat()).st_mode) and status.st_size <= room:
                with suppress(PermissionError):
                    others[path], room = (folder / path).read_bytes(), room - status.st_size
        return Start(paths, contents, _next_tick(folder.with_name("clock")), others)


def with_changes(transcript: Transcript, folder: Path, start: Start) -> Transcript:
    tree, present = DiskTree(folder), set(_files(folder))
    written = {}
    room = limits.OUTPUT_BYTES + sum(map(len, start.contents.values()))
    touched = (path for path in sorted(present) if start.time is None or _is_newer(folder, path, start))
    for path in (file for each in touched for file in ([each] if tree.is_file(each) else tree.walk(each))):
        room -= (folder / path).stat().st_size
        if room < 0:
            raise Fault(f"the agent wrote more than {limits.OUTPUT_BYTES // limits.MIB} MiB of files; ask it for less")
        if (content := (folder / path).read_bytes()) != start.contents.get(path):
            written[path] = content
    prepared = None if start.time is None else start.contents
    deleted, known = tuple(sorted(start.paths - present)), {**start.others, **start.contents}
    originals = {path: known[path] for path in written if path in known}
    return replace(transcript, files=written, deleted=deleted, prepared=prepared, originals=originals)


def _files(folder: Path, prefix: str = "") -> Iterator[str]:
    """Every file and link, without a call to `stat` for each."""
    with os.scandir(folder) if folder.is_dir() else nullcontext(()) as entries:
        for entry in entries:
            if entry.name == ".git":
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _files(Path(entry.path), f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name


def _is_newer(folder: Path, path: str, start: Start) -> bool:
    return path not in start.paths or _changed_at(folder / path) >= (start.time or 0)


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


STOP_AT_THE_DECISION = (
    "Stop at your first routing decision or significant choice of action, and do not carry the task out. "
    "Under `## Routing Decision`, give your reasoning, your decision and all that you would tell the user. "
    "Under `## Tool Calls (planned)`, list the tools and skills that you would use next, and why."
)


_KEPT = 100_000
"""Characters from the end of a command's output."""

Shell = Callable[[str, Path], Finished]
"""Runs one of a case's commands in a folder."""


@dataclass(frozen=True)
class TrialFolder:
    work: Path
    """Where the agent runs."""
    staged: Path
    """The version."""
    case: Case
    shell: Shell
    start: Start

    def inspected(self, transcript: Transcript, *, finished: bool) -> Transcript:
        """Add what the agent changed and, if it finished, what the case's commands make of that."""
        transcript = with_changes(transcript, self.work, self.start)
        ran = {command: self.shell(command, self.work) for command in self.case.check_commands if finished}
        outcomes = {
            command: CommandOutcome(None if each.timed_out else each.code, each.stdout[-_KEPT:], each.stderr[-_KEPT:])
            for command, each in ran.items()
        }
        return replace(transcript, commands=outcomes)


@contextmanager
def trial_folder(version: Version, case: Case, shell: Shell, options: RunnerOptions) -> Iterator[TrialFolder]:
    """A working folder with the case's fixtures, and a copy of the version, both outside the repository."""
    with tempfile.TemporaryDirectory(prefix="trial-", ignore_cleanup_errors=True) as name:
        work = Path(name).resolve() / "work"
        if version.checkout:
            files = {version.repository_path(path): file for path, file in version.files.items()}
            files |= {fixture.path: fixture.file for fixture in case.fixtures}
            make_copy(version.checkout, harmless(files, options), work)
        else:
            lay_out_fixtures(work, case)
        staged = work if version.checkout else version.stage(work.with_name("skill"))
        for command in case.setup:
            if (done := shell(command, work)).code or done.timed_out:
                problem = "it took too long" if done.timed_out else one_line(done.stderr[-300:]) or f"exit {done.code}"
                raise Fault(f"{case.file}: case {case.id}: `{command}` failed ({problem}); mend that set-up command")
        start = Start.as_it_is(work, case) if case.setup or version.checkout else Start.of_fixtures(case)
        yield TrialFolder(work, staged, case, shell, start)


def lay_out_fixtures(folder: Path, case: Case) -> None:
    write_files(folder, {fixture.path: fixture.file for fixture in case.fixtures})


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
        return skill_setting(version.files[version.target].content, "name") or posixpath.basename(stem)
    return (
        stem.removeprefix("commands/").replace("/", ":") if stem.startswith("commands/") else posixpath.basename(stem)
    )


def as_a_command(version: Version, case: Case) -> Case:
    """A command's case is typed as `/NAME PROMPT`."""
    name = entry_name(version, COMMAND)
    return replace(case, prompt=f"/{name} {case.prompt}") if name and not case.slash_command else case
