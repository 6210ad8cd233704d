"""The folders in which one trial happens."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from eval_regression import limits
from eval_regression.runners.base import Fault
from eval_regression.suite.model import Case
from eval_regression.tree import DiskTree
from eval_regression.trial import Transcript
from eval_regression.versions.manifests import skill_text
from eval_regression.versions.version import Version, write_files

STOP_AT_THE_DECISION = (
    "Stop at your first routing decision or significant choice of action, and do not carry the task out. "
    "Under `## Routing Decision`, give your reasoning, your decision and all that you would tell the user. "
    "Under `## Tool Calls (planned)`, list the tools and skills that you would use next, and why."
)


@contextmanager
def trial_folders(version: Version, case: Case) -> Iterator[tuple[Path, Path]]:
    """A working folder with the case's fixtures, and a copy of the version, both outside the repository."""
    with tempfile.TemporaryDirectory(prefix="trial-", ignore_cleanup_errors=True) as name:
        top = Path(name).resolve()
        lay_out_fixtures(top / "work", case)
        yield top / "work", version.stage(top / "skill")


def lay_out_fixtures(folder: Path, case: Case) -> None:
    write_files(folder, {fixture.path: fixture.file for fixture in case.fixtures})


def with_files(transcript: Transcript, folder: Path, case: Case) -> Transcript:
    """Add what the agent left in its working folder. Links that lead out of it are not followed."""
    tree = DiskTree(folder)
    inputs = {fixture.path: fixture.file.content for fixture in case.fixtures}
    written = {}
    room = limits.OUTPUT_BYTES + sum(map(len, inputs.values()))
    for path in tree.walk():
        room -= (folder / path).stat().st_size
        if room < 0:
            raise Fault(f"the agent wrote more than {limits.OUTPUT_BYTES // limits.MIB} MiB of files; ask it for less")
        if (content := (folder / path).read_bytes()) != inputs.get(path):
            written[path] = content
    return replace(transcript, files=written, deleted=tuple(path for path in inputs if not tree.is_file(path)))


def skill_to_use(version: Version, case: Case) -> str | None:
    """The folder of the skill that the agent is told to use, if the case wants that and this version has it."""
    if case.skill is None or case.tests_triggering:
        return None
    folder = version.target or version.renamed.get(case.skill, case.skill)
    return None if skill_text(version, folder) is None else folder
