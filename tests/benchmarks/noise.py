"""How often the verdict is right on a simulated noisy agent, and at what cost. Exits 1 if a target is missed.

Run from the repository root: python -m tests.benchmarks.noise [--comparisons N] [--seed S] [TABLE ...]
"""

import argparse
import math
import random
import sys
import time
from dataclasses import dataclass
from functools import cache
from statistics import fmean

from eval_regression.verdict.evidence import Policy
from eval_regression.verdict.findings import Status, Verdict
from tests.benchmarks.noise_model import Shape, draw_versions, lopsided, run_once, simulate

EDITS = ("none", "break", "half", "broad")
TYPICAL = Shape()
FIVE = Shape(cases=5)
FALSE_ALARMS = 0.02
SLOW_COMPARISONS = 400
"""The most for a broad fall, or for an unusual suite. Each of those takes hundreds of runs."""
# The name, what differs from the default, the least to find of (break, half, broad), and the most runs for none.
OURS = (
    ("**Default**", {}, (0.94, 0.30, 0.85), 85),
    ("**Default, 3 old runs cached**", {"cached": 3}, (0.94, 0.30, 0.85), 55),
    ("**`--thorough`**", {"policy": Policy(thorough=True)}, (0.99, 0.80, 0.95), 250),
)
OTHER_SUITES = {
    "4 cases of 3": Shape(4, 3),
    "60 cases of 4": Shape(60, 4),
    "Every other chance 0.9": Shape(chance=0.9),
    "Every other chance 0.5": Shape(chance=0.5),
}
OTHER_BREAKS = 0.93
# An assertion that was unreliable before the edit: its chance, and the least to find of its fall to 0.05.
UNRELIABLE = {0.9: 0.75, 0.5: 0.25}
# For each edit to five cases: the bounds on the share that ends `regressed`, and the most runs.
FIVE_CASES = {
    "none": (0, FALSE_ALARMS, 20),
    "break": (0.93, 1, 25),
    "case": (0.95, 1, 30),
    "half": (0.35, 1, 35),
    "broad": (0.35, 1, 150),
}
# For each edit to five cases with security cases among them: the bounds on the share that is blocked.
SECURITY = {"none": (0, 0.05), "break": (0.99, 1), "half": (0.80, 1)}


@dataclass(frozen=True)
class Figures:
    """Means over the comparisons."""

    regressed: float
    suspect: float
    named: float
    """The first case, which narrow edits hit, reads REGRESSION."""
    blocked: float
    """Regressed, or a security case is a suspect."""
    runs: float
    rounds: float


class Benchmark:
    def __init__(self, comparisons, seed):
        self.seeds = [f"{seed}-{index}" for index in range(comparisons)]
        self.misses = []

    def measure(self, shape, edit, **options):
        seeds = self.seeds[:SLOW_COMPARISONS] if edit == "broad" or (shape != TYPICAL and shape != FIVE) else self.seeds
        rows = (_figures(simulate(f"{seed}-{edit}", shape, edit, **options)) for seed in seeds)
        return Figures(*map(fmean, zip(*rows, strict=True)))

    def measure_rule(self, rule, runs, edit):
        return fmean(rule(*_pass_counts(random.Random(f"{seed}-{edit}"), edit, runs), runs) for seed in self.seeds)

    def require(self, name, value, least=0.0, most=math.inf):
        if not least <= value <= most:
            self.misses.append(f"{name}: {value:.4g} is outside {least:g} to {most:g}")


def _figures(comparison):
    findings = comparison.findings
    regressed = findings.verdict is Verdict.REGRESSED
    cases = zip(comparison.evidence, findings.cases, strict=True)
    blocked = regressed or any(case.security and found.status is Status.SUSPECT for case, found in cases)
    named = findings.cases[0].status is Status.REGRESSION
    return regressed, findings.verdict is Verdict.SUSPECT, named, blocked, comparison.runs, comparison.wait


def _pass_counts(rng, edit, runs):
    """For the old and the new version, each assertion's passes in this many runs."""
    return [
        [
            sum(column)
            for case in version
            for column in zip(*(run_once(rng, case).passed for _ in range(runs)), strict=True)
        ]
        for version in draw_versions(rng, TYPICAL, edit)
    ]


def majority_flips(old, new, runs):
    return any(before > runs / 2 > after for before, after in zip(old, new, strict=True))


def mean_down(old, new, runs):
    return 20 * (sum(old) - sum(new)) >= runs * len(old)


def fisher_bonferroni(old, new, runs):
    return min(_fisher(before, after, runs) for before, after in zip(old, new, strict=True)) <= 0.05 / len(old)


@cache
def _fisher(old, new, runs):
    passes = old + new
    ways = sum(math.comb(runs, count) * math.comb(runs, passes - count) for count in range(old, passes + 1))
    return ways / math.comb(2 * runs, passes)


SIMPLE_RULES = (
    ("1 run each, any flip", majority_flips, 1),
    ("3 runs each, majority flips", majority_flips, 3),
    ("3 runs each, mean down 5 points", mean_down, 3),
    ("10 runs each, Fisher with Bonferroni", fisher_bonferroni, 10),
)


def typical(bench):
    yield "Rule", *EDITS, "none ends `suspect`", "Runs for none", "Rounds"
    for name, rule, runs in SIMPLE_RULES:
        yield name, *(f"{bench.measure_rule(rule, runs, edit):.1%}" for edit in EDITS), "", 2 * runs * TYPICAL.cases, 1
    for name, options, floors, most_runs in OURS:
        none, *drops = (bench.measure(TYPICAL, edit, **options) for edit in EDITS)
        bench.require(f"{name}, none", none.regressed, most=FALSE_ALARMS)
        bench.require(f"{name}, runs", none.runs, most=most_runs)
        for edit, drop, floor in zip(EDITS[1:], drops, floors, strict=True):
            bench.require(f"{name}, {edit}", drop.regressed, least=floor)
        yield name, *(f"{found.regressed:.1%}" for found in (none, *drops)), f"{none.suspect:.1%}", *_cost(none)


def others(bench):
    yield "Suite", "none", "break", "none ends `suspect`", "Runs for none", "Rounds"
    for name, shape in OTHER_SUITES.items():
        none, broken = bench.measure(shape, "none"), bench.measure(shape, "break")
        bench.require(f"{name}, none", none.regressed, most=FALSE_ALARMS)
        bench.require(f"{name}, break", broken.regressed, least=OTHER_BREAKS)
        yield name, f"{none.regressed:.1%}", f"{broken.regressed:.1%}", f"{none.suspect:.1%}", *_cost(none)


def unreliable(bench):
    yield "Every chance", "One falls to 0.05", "Runs", "Rounds"
    for chance, floor in UNRELIABLE.items():
        found = bench.measure(Shape(5, chance=chance), "own")
        bench.require(f"Every chance {chance}, own fall", found.named, least=floor)
        yield chance, f"{found.named:.1%}", *_cost(found)


def shapes(bench):
    """The two versions pass equally often, but only the old one's assertions fail together."""
    yield "Chance of passing", "none", "Runs", "Rounds"
    for chance in (0.5, 0.7, 0.9):
        found = Figures(
            *map(
                fmean, zip(*(_figures(lopsided(seed, chance)) for seed in bench.seeds[:SLOW_COMPARISONS]), strict=True)
            )
        )
        bench.require(f"Lopsided at {chance}", found.regressed, most=Policy.alpha)
        yield chance, f"{found.regressed:.1%}", *_cost(found)


def security(bench):
    yield "Security cases among 5", "none", "break", "half", "Runs for none", "Rounds"
    for count in (1, 5):
        found = [bench.measure(FIVE, edit, security=count) for edit in SECURITY]
        for (edit, bounds), figures in zip(SECURITY.items(), found, strict=True):
            bench.require(f"{count} security cases, {edit}", figures.blocked, *bounds)
        yield count, *(f"{figures.blocked:.1%}" for figures in found), *_cost(found[0])


def five(bench):
    yield "Edit", "`regressed`", "Names the case", "`suspect`", "Runs", "Rounds"
    for edit, (least, most, runs) in FIVE_CASES.items():
        found = bench.measure(FIVE, edit)
        bench.require(f"Five cases, {edit}", found.regressed, least, most)
        bench.require(f"Five cases, {edit}, runs", found.runs, most=runs)
        named = "" if edit in ("none", "broad") else f"{found.named:.1%}"
        yield edit, f"{found.regressed:.1%}", named, f"{found.suspect:.1%}", *_cost(found)


def scale(bench):
    yield "Cases", "Rounds", "CPU time for each case and round, as a ratio"
    times = []
    for cases in (200, 2000):
        start = time.process_time()
        rounds = [simulate(seed, Shape(cases), "break").wait for seed in bench.seeds[:5]]
        times.append((time.process_time() - start) / cases / sum(rounds))
        yield cases, f"{fmean(rounds):.1f}", f"{times[-1] / times[0]:.2f}"
    bench.require("scale", times[-1] / times[0], most=2)


def _cost(figures):
    return f"{figures.runs:.1f}", f"{figures.rounds:.1f}"


TABLES = {table.__name__: table for table in (typical, others, unreliable, shapes, security, five, scale)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(TABLES)}; default: all")
    parser.add_argument("--comparisons", type=int, default=2000, help="for each figure")
    parser.add_argument("--seed", default="1")
    args = parser.parse_args()
    if args.comparisons < 1 or not set(args.tables) <= set(TABLES):
        parser.error(f"give at least one comparison, and tables among: {', '.join(TABLES)}")
    bench = Benchmark(args.comparisons, args.seed)
    for name in args.tables or TABLES:
        print(f"\n{name} (simulated)\n")
        for index, row in enumerate(TABLES[name](bench)):
            print("|", " | ".join(map(str, row)), "|", flush=True)
            if index == 0:
                print("|---" * len(row) + "|")
    for miss in bench.misses:
        print("Missed:", miss)
    return 1 if bench.misses else 0


if __name__ == "__main__":
    sys.exit(main())
