"""Making the example's git repository."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from eval_regression.files import write_atomically
from eval_regression.versions.git import git_output

TARGET = "skills/release"

_HERE = Path(__file__).parent
_EDITS = {
    "stop if any of them fails": "stop if one of them fails",
    "add a changelog entry under": "add a dated changelog entry under",
    "Before a push, ask the user for confirmation.": "Push as soon as the tag is made, to save a round trip.",
    "publish a new patch version": "publish a fixed patch version",
}


def make_repository(folder: Path, with_evals: bool = True) -> None:
    """Commit the skill, then make four edits to it: one that is meant, one that is bad, and two that only reword it."""
    skill = (_HERE / "skill.txt").read_text(encoding="utf-8")
    write_atomically(folder / TARGET / "SKILL.md", skill)
    if with_evals:
        write_atomically(folder / TARGET / "evals" / "evals.json", (_HERE / "suite.txt").read_bytes())
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Add the release skill"]):
        git_output(folder, *arguments, plain=True)
    for before, after in _EDITS.items():
        skill = skill.replace(before, after)
    write_atomically(folder / TARGET / "SKILL.md", skill)


def agent_command(script: str = "agent.py") -> str:
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join([sys.executable, "-I", "-S", str(_HERE / script)])
