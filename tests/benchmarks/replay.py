"""The verdict's accuracy, cost and wait on replayed runs of real models. Exits 1 if a target is missed.

Run from the repository root: python -m tests.benchmarks.replay FILE [--comparisons N] [--json]
replay_scenes.py describes FILE.
"""

import argparse
import json
import random
import sys
from itertools import product
from statistics import fmean

from eval_regression.verdict.evidence import Evidence, Policy
from eval_regression.verdict.findings import Verdict
from tests.benchmarks.noise_clock import drive, is_old
from tests.benchmarks.replay_scenes import EDITS, Recording

FIGURES = {"regressed": ".1%", "suspect": ".1%", "runs": ".1f", "wait": ".2f"}
# For the cases, the cached runs and the edit: the least and the most that each figure may be.
TARGETS = {
    (5, 0, "none"): {"regressed": (0, 0.01), "runs": (0, 19), "wait": (0, 4.0)},
    (5, 3, "none"): {"regressed": (0, 0.01), "runs": (0, 10)},
    (5, 0, "break"): {"regressed": (0.94, 1), "runs": (0, 23), "wait": (0, 4.7)},
    (5, 3, "break"): {"regressed": (0.94, 1)},
    (5, 0, "half"): {"regressed": (0.45, 1)},
    (5, 0, "lost"): {"regressed": (0.98, 1), "runs": (0, 32)},
    (20, 0, "none"): {"regressed": (0, 0.02), "runs": (0, 82)},
    (20, 3, "none"): {"regressed": (0, 0.02), "runs": (0, 41)},
}


def replay(scene, cached):
    def run(draw):
        return scene.run(draw.case, is_old(draw)), scene.rng.choice(scene.seconds[draw.case])

    cases = [
        Evidence((1.0,) * len(runs[0]), old=tuple(scene.run(case, True) for _ in range(cached)), cached=cached > 0)
        for case, runs in enumerate(scene.old)
    ]
    done = drive(cases, run, Policy())
    return done.findings.verdict is Verdict.REGRESSED, done.findings.verdict is Verdict.SUSPECT, done.runs, done.wait


def measure(recording, cases, cached, edit, comparisons, seed):
    scenes = (recording.scene(random.Random(f"{seed}-{edit}-{each}"), edit, cases) for each in range(comparisons))
    means = map(fmean, zip(*(replay(scene, cached) for scene in scenes), strict=True))
    return {"cases": cases, "cached": cached, "edit": edit, **dict(zip(FIGURES, means, strict=True))}


def misses(row):
    for figure, (least, most) in TARGETS.get((row["cases"], row["cached"], row["edit"]), {}).items():
        if not least <= row[figure] <= most:
            name = f"{row['cases']} cases, {row['cached']} cached, {row['edit']}, {figure}"
            yield f"Missed: {name}: {row[figure]:.4g} is outside {least:g} to {most:g}"


def table(rows):
    yield "Replayed. The falls of break and half are injected, and that of lost is real.\n"
    yield "| Cases | Cached | Edit | `regressed` | `suspect` | Runs | Wait |\n" + "|---" * 7 + "|"
    for row in rows:
        yield "| " + " | ".join(format(value, FIGURES.get(name, "")) for name, value in row.items()) + " |"


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--comparisons", type=int, default=2000, help="for each row")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args(arguments)
    if args.comparisons < 1:
        parser.error("give at least one comparison")
    try:
        recording = Recording(args.file)
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"{args.file} is not a recording ({error!r}); tests/benchmarks/replay_scenes.py has the format")
    if not recording.suites:
        parser.error(f"{args.file} has no suite of three cases with three runs each; give a larger recording")
    if not recording.losses:
        print(
            f"{args.file} has no runs that fell without the skill, so the rows for lost are left out.", file=sys.stderr
        )
    edits = [edit for edit in EDITS if edit != "lost" or recording.losses]
    rows = [measure(recording, *row, args.comparisons, args.seed) for row in product((5, 20), (0, 3), edits)]
    print(json.dumps({"rows": rows}, indent=2) if args.json else "\n".join(table(rows)))
    missed = [miss for row in rows for miss in misses(row)]
    for miss in missed:
        print(miss, file=sys.stderr)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
