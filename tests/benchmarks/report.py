"""`report` against skill-creator's aggregator and viewer, on generated runs. Exits 1 if a ratio misses its target.

Run it from the repository's root, on Linux or macOS: python -m tests.benchmarks.report SKILL_CREATOR_FOLDER
"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from eval_regression.trial import Transcript, Usage
from tests.support.records import case, record, run, write_iteration
from tests.support.sandbox import PROJECT, enter_sandbox

ROUNDS = 5
RUNS = 3
WORDS = "the release was tagged after its tests passed and nothing is pushed before someone agrees".split()  # noqa: SIM905
# A child's peak memory starts at its parent's, so a small process stands between this one and the command.
METER = """\
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
assert os.waitstatus_to_exitcode(status) in (0, 1), status
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def generate(folder, cases):
    """Five assertions a case, of which one in ten fails in each run, and transcripts of 2 KB."""
    draw = random.Random(0)

    def prose(words):
        return " ".join(draw.choices(WORDS, k=words))

    def runs():
        return [
            run(
                draw.choices("PF", (9, 1), k=5),
                prose(15),
                transcript=Transcript(prose(340)),
                usage=Usage(9000, 0.1, 30),
            )
            for _ in range(RUNS)
        ]

    made = (case(str(n), runs(), runs(), [prose(10) for _ in range(5)], prose(30)) for n in range(cases))
    return write_iteration(folder, record(*made, runs=RUNS))


def cost(folder, *arguments):
    command = [sys.executable, "-c", METER, sys.executable, *arguments]
    seconds, cpu, peak = map(float, subprocess.check_output(command, cwd=folder).split())
    return Cost(seconds, cpu, peak / (2**20 if sys.platform == "darwin" else 2**10))


def measure(folder, skill_creator):
    """The commands take turns, so that a busy moment slows them all alike. The first round only warms up."""
    enter_sandbox(folder)
    small, large = (generate(folder / str(cases) / "iteration-1", cases) for cases in (100, 1000))
    report, theirs, page = (
        (PROJECT / "scripts/eval-regression", "report"),
        folder / "theirs.json",
        folder / "review.html",
    )
    commands = {
        "report, 100 cases": (folder, *report, small),
        "report": (folder, *report, large),
        "aggregator": (skill_creator, "-m", "scripts.aggregate_benchmark", large, "-o", theirs),
        "viewer": (skill_creator, "eval-viewer/generate_review.py", large, "--benchmark", theirs, "--static", page),
    }
    rounds = [{name: cost(*command) for name, command in commands.items()} for _ in range(ROUNDS + 1)][1:]
    ours = json.loads((large / "result.json").read_bytes())["runs"]["executed"]
    assert ours == len(json.loads(theirs.read_bytes())["runs"]) == 1000 * 2 * RUNS
    assert page.exists()
    return {
        name: Cost(*map(statistics.median, zip(*(each[name] for each in rounds), strict=True))) for name in commands
    }


def main(skill_creator):
    with tempfile.TemporaryDirectory() as folder:
        costs = measure(Path(folder), Path(skill_creator).resolve())
    for name, each in costs.items():
        print(f"{name}: {each.seconds:.2f} s, {each.cpu_seconds:.2f} s of CPU, {each.megabytes:.0f} MB")
    first, second = costs["aggregator"], costs["viewer"]
    together = Cost(first.seconds + second.seconds, first.cpu_seconds + second.cpu_seconds, max(first[2], second[2]))
    missed = False
    for name, against, target in [("skill-creator's two", together, 1), ("100 cases", costs["report, 100 cases"], 10)]:
        ratios = {
            field: ours / other for field, ours, other in zip(Cost._fields, costs["report"], against, strict=True)
        }
        missed |= max(ratios.values()) >= target
        shown = ", ".join(f"{field} {ratio:.2f}" for field, ratio in ratios.items())
        print(f"report against {name}: {shown}; the target is under {target}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
