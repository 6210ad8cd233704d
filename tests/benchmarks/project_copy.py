"""Preparing a project's trial in a repository of 20,000 files and 1,200 installed packages, against a plain checkout.

It exits 1 if that is too slow. Run from the repository root: python -m tests.benchmarks.project_copy
"""

import os
import sys
import tempfile
from pathlib import Path

from eval_regression.runners.base import RunnerOptions
from eval_regression.runners.claude.sandbox import case_shell
from eval_regression.runners.folder import trial_folder
from eval_regression.selection.choices import Choices
from eval_regression.selection.setup import set_up_comparison
from tests.benchmarks.timing import report
from tests.support.release import CASES
from tests.support.repo import Repo
from tests.support.sandbox import enter_sandbox


def cpu_time():
    """With that of child processes. Unlike the clock, it does not depend on what else the machine is doing."""
    return sum(os.times()[:4])


def ratio(folder):
    repo = Repo(folder / "repository")
    repo.git("config", "gc.auto", "0")
    repo.git("config", "maintenance.auto", "false")
    code = {f"src/p{n // 50}/m{n}.py": "".join(f"x{line} = {n * line}\n" for line in range(200)) for n in range(20_000)}
    repo.commit({**code, "CLAUDE.md": "- Be brief.\n", ".claude/evals/evals.json": {"evals": CASES}})
    repo.git("gc", "--quiet")
    repo.write({"CLAUDE.md": "- Be kind.\n", ".gitignore": "node_modules/\n.venv/\n", ".venv/pyvenv.cfg": ""})
    repo.write({f"node_modules/p{n // 20}/m{n}.js": "" for n in range(20_000)})
    repo.write({f".venv/lib/python3.11/site-packages/p{n // 50}/m{n}.py": "" for n in range(10_000)})
    repo.write({f".venv/bin/tool{n}": f"#!{repo.path}/.venv/bin/python\n" for n in range(50)})
    os.chdir(repo.path)
    setup = set_up_comparison(Choices("project"))

    options = RunnerOptions(sandbox=True)
    shell = case_shell(options, ())
    assert setup.new.checkout.dependencies == (".venv", "node_modules")

    def checkout():
        with tempfile.TemporaryDirectory() as empty:
            start = cpu_time()
            repo.git(f"--work-tree={empty}", "checkout", "HEAD", "--", ".")
            return cpu_time() - start

    def prepare():
        start = cpu_time()
        with trial_folder(setup.new, setup.cases[0], shell, options):
            return cpu_time() - start

    plain, ours = zip(*((checkout(), prepare()) for _ in range(5)), strict=True)
    return min(ours) / min(plain)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        enter_sandbox(Path(name))
        sys.exit(report([("Preparing a trial", ratio(Path(name)), 1.5)]))
