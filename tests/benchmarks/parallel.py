"""How near a parallel comparison comes to its ideal time. Exits 1 if it misses the target.

Run it from the repository's root: python -m tests.benchmarks.parallel
"""

import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.agent import RECITE
from tests.support.release import CASES, SKILL, SKILL_TEXT, SUITE, reword_it
from tests.support.repo import Repo
from tests.support.sandbox import PROJECT, enter_sandbox

CASE_COUNT, JOBS, ROUNDS, TARGET = 40, 8, 3, 1.25


def ratio(repo):
    """The whole command, from Python's start to the last report, against agents that only sleep."""
    command = [sys.executable, PROJECT / "scripts/eval-regression", "run", "release", "--fresh", "--json"]
    start = time.perf_counter()
    done = subprocess.run(
        [*command, "--jobs", str(JOBS), "--command", f"sleep 1; {RECITE}"],
        cwd=repo.path,
        capture_output=True,
        check=True,
    )
    return (time.perf_counter() - start) / math.ceil(json.loads(done.stdout)["runs"]["executed"] / JOBS)


def main():
    with tempfile.TemporaryDirectory() as folder:
        enter_sandbox(Path(folder))
        repo = Repo(Path(folder) / "repo")
        cases = [{**CASES[1], "id": number, "prompt": f"Prepare {number}."} for number in range(CASE_COUNT)]
        repo.commit({SKILL: SKILL_TEXT, SUITE: cases})
        reword_it(repo)
        median = statistics.median(ratio(repo) for _ in range(ROUNDS))
    print(f"{CASE_COUNT} cases with --jobs {JOBS}: {median:.2f} times the ideal; the target is {TARGET}")
    return int(median > TARGET)


if __name__ == "__main__":
    sys.exit(main())
