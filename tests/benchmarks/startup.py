"""How long `eval-regression --help` and `agent-eval-trend show` take, as ratios. Exits 1 if one misses its target.

Run it from the repository's root: python -m tests.benchmarks.startup
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.repo import Repo
from tests.support.sandbox import PROJECT, enter_sandbox, pip_settings, python_without_packages

ROUNDS = 31
AXES = ("factuality", "completeness", "tone", "refusal-correctness", "action-correctness")


def history(records):
    """Generated scores: 20 cases of 5 axes in each record."""
    draw = random.Random(0).randint
    cases = [{f"case-{n}": {axis: draw(84, 100) / 100 for axis in AXES} for n in range(20)} for _ in range(100)]
    line = {"ranAt": "2026-01-01T00:00:00Z", "agent": "bot", "git": {"sha": "0" * 40}, "overall": 0.9}
    return "".join(json.dumps({**line, "perCase": cases[n % 100]}) + "\n" for n in range(records))


def median_seconds(commands):
    """The commands take turns, so that a busy moment slows them all alike."""
    times = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, (folder, *arguments) in commands.items():
            start = time.perf_counter()
            subprocess.run(arguments, cwd=folder, check=True, stdout=subprocess.DEVNULL)
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(each) for name, each in times.items()}


def measure(folder):
    pip = pip_settings(os.environ)
    enter_sandbox(folder)
    python, plugin_python = sys.executable, python_without_packages(folder / "python", linked=True)
    eval_regression, show = PROJECT / "scripts/eval-regression", (PROJECT / "scripts/agent-eval-trend", "show")
    subprocess.run([plugin_python, eval_regression, "--version"], env=os.environ | pip, check=True)  # installs, once
    plain, configured = Repo(folder / "plain"), Repo(folder / "configured")
    plain.write({"100/bot.jsonl": history(100), "10000/bot.jsonl": history(10_000)})
    configured.write({"100/bot.jsonl": history(100), ".claude/eval-regression.yaml": "trend: {history-dir: '100'}"})
    return median_seconds(
        {
            "a bare Python start": (folder, python, "-c", "pass"),
            "--help": (folder, python, eval_regression, "--help"),
            "100 records": (plain.path, python, *show, "--history-dir", "100"),
            "100 records and a config file": (configured.path, python, *show),
            "10,000 records": (plain.path, python, *show, "--history-dir", "10000"),
            "a start without packages": (folder, plugin_python, "-c", "pass"),
            "--help, as a plugin": (folder, plugin_python, eval_regression, "--help"),
            "100 records, as a plugin": (plain.path, plugin_python, *show, "--history-dir", "100"),
            "100 records and a config file, as a plugin": (configured.path, plugin_python, *show),
        }
    )


def main():
    with tempfile.TemporaryDirectory() as folder:
        seconds = measure(Path(folder))
    missed = False
    for name, against, target in [
        ("10,000 records", "100 records", 2),
        ("--help", "a bare Python start", 6),
        ("100 records", "a bare Python start", 6),
        ("100 records and a config file", "a bare Python start", 6),
        ("--help, as a plugin", "a start without packages", 6),
        ("100 records, as a plugin", "a start without packages", 6),
        ("100 records and a config file, as a plugin", "a start without packages", 6),
    ]:
        ratio = seconds[name] / seconds[against]
        missed |= ratio > target
        print(f"{name} ({seconds[name] * 1000:.0f} ms): {ratio:.2f} times {against}; the target is {target}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
