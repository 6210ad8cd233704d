"""Selecting among many skills, against `git status` plus our own start-up. Exits 1 if a target is missed.

Run from the repository root: python -m tests.benchmarks.large_repository [SKILLS ...]
"""

import os
import sys
import tempfile
from itertools import chain
from pathlib import Path

from tests.benchmarks.timing import command, fastest, report
from tests.support.release import CASES, SKILL_TEXT
from tests.support.repo import Repo
from tests.support.sandbox import enter_sandbox


def measure(folder, skills):
    repo = Repo(folder)
    repo.git("config", "gc.auto", "0")
    repo.git("config", "maintenance.auto", "false")
    files = {f"skills/s{n}/SKILL.md": SKILL_TEXT.replace("release", f"s{n}") + f"- Rule {n}.\n" for n in range(skills)}
    repo.commit({**files, **{f"skills/s{n}/evals/evals.json": {"evals": CASES[1:]} for n in range(skills)}})
    repo.git("gc", "--quiet")
    edited = f"s{skills // 2}"
    repo.replace(f"skills/{edited}/SKILL.md", "Rule", "Law")
    status = fastest(command("git", "status", "--porcelain", cwd=folder))

    def ratio(*arguments):
        start_up = fastest(command("eval-regression", arguments[0], "--help", cwd=folder))
        return fastest(command("eval-regression", *arguments, cwd=folder)) / (status + start_up)

    def moving(count):
        for n in range(count):
            if (old := folder / f"skills/s{n}").exists():
                old.rename(folder / f"skills/moved{n}")
        return fastest(command("eval-regression", "changed", cwd=folder), 1)

    yield f"{skills} skills, run --dry-run", ratio("run", edited, "--dry-run", "--command", "cat"), 3
    yield f"{skills} skills, changed", ratio("changed"), 6
    few, many = moving(200), moving(800)
    yield f"{skills} skills, changed after four times as many moves", many / few, 5


def in_one_plugin(folder, skills):
    """The CPU time of a dry run when every skill is edited."""
    repo = Repo(folder)
    files = {f"skills/s{n}/SKILL.md": SKILL_TEXT.replace("release", f"s{n}") for n in range(skills)}
    suites = {f"skills/s{n}/evals/evals.json": {"evals": CASES[1:]} for n in range(skills)}
    repo.commit({".claude-plugin/plugin.json": {"name": "kit"}, **files, **suites})
    repo.write({path: f"{text}- More.\n" for path, text in files.items()})
    dry_run = command("eval-regression", "run", "--changed", "--dry-run", "--command", "cat", cwd=folder)
    return fastest(dry_run, clock=lambda: sum(os.times()[2:4]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        enter_sandbox(Path(name))
        sizes = [int(each) for each in sys.argv[1:]] or [5000, 20000]
        growth = in_one_plugin(Path(name, "many"), 100) / in_one_plugin(Path(name, "few"), 10)
        rows = (row for size in sizes for row in measure(Path(name, str(size)), size))
        sys.exit(report(chain([("a dry run of ten times the edited skills", growth, 12)], rows)))
