"""What `changed` selects on the last commits of a real repository, and how long it takes. Exits 1 on a missed target.

Run from the repository root: python -m tests.benchmarks.selection CLONE [CLONE ...]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.timing import command, fastest, report
from tests.support.sandbox import enter_sandbox

COMMITS = 15


def measure(source, clone):
    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=clone, text=True)

    subprocess.run(["git", "clone", "--quiet", "--shared", source, clone], check=True)
    edited = selected = missed = slowest = 0
    start_up = fastest(command("eval-regression", "changed", "--help", cwd=clone))
    for commit in git("rev-list", "--first-parent", "--min-parents=1", f"-{COMMITS}", "HEAD").split():
        git("checkout", "--quiet", "--force", commit)
        git("update-index", "--refresh")
        changed = command("eval-regression", "changed", "--base", "HEAD~", "--json", cwd=clone)
        listed = json.loads(changed().stdout)
        targets = [each["path"] for each in (*listed["targets"], *listed["without_evals"])]
        skills = edited_skills(git("ls-files", "-z").split("\0"), git("diff", "--name-only", "-z", "HEAD~").split("\0"))
        edited, selected = edited + len(skills), selected + len(targets)
        missed += sum(
            not any(path == "." or f"{skill}/".startswith(f"{path}/") for path in targets) for skill in skills
        )
        status = fastest(command("git", "status", "--porcelain", cwd=clone))
        slowest = max(slowest, fastest(changed, 2) / (status + start_up))
    yield f"{source.name}, targets selected for {edited} edited skills", selected, 1.5 * edited + 3
    yield f"{source.name}, edited skills missed", missed, 0
    yield f"{source.name}, the slowest `changed`", slowest, 6


def edited_skills(files, changed):
    """Told from the paths alone. A change to a skill's evals is no edit, and a fixture is no skill."""
    skills = {path.removesuffix("/SKILL.md") for path in files if path.endswith("/SKILL.md")}
    real = (skill for skill in skills if {"fixtures", "evals"}.isdisjoint(skill.split("/")))
    edits = [path for path in changed if "/evals/" not in path]
    return [skill for skill in real if any(path.startswith(f"{skill}/") for path in edits)]


if __name__ == "__main__":
    sources = [Path(each).resolve() for each in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as name:
        enter_sandbox(Path(name))
        sys.exit(report(row for at, each in enumerate(sources) for row in measure(each, Path(name, str(at)))))
