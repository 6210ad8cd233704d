"""How often blame names the right hunks, and at what cost, on a simulated noisy agent. No real model is measured.

Run from the repository: python -m tests.benchmarks.blame [--trials 500]. Exits 1 if a target is missed.
"""

import argparse
import random
import sys
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean

from eval_regression.verdict.evidence import Evidence, Policy
from eval_regression.verdict.findings import Status
from eval_regression.workflows.blame.search import Search
from tests.benchmarks.noise_model import RELIABLE, drive, run_once


@dataclass(frozen=True)
class Scene:
    hunks: int = 16
    culprits: int = 1
    together: bool = False
    broken: float = 0.05
    intact: float = RELIABLE
    lead: bool | None = None
    """Whether the culprit of an earlier case is this one's too; None for the first case."""

    def chance(self, guilty, undone):
        is_broken = not guilty & undone if self.together else guilty - undone
        return self.broken if is_broken else self.intact


@dataclass(frozen=True)
class Figures:
    exact: float
    wrong: float
    unanswered: float
    kept: float | None
    """Of the searches without an answer, the share whose candidates hold a culprit."""
    runs: float
    rounds: float


def complete(search, mark, leads=()):
    """Drive a search to its end, with `mark(undone)` as the agent. Returns its rounds."""
    steps, rounds, marks = search.steps(leads), [], None
    with suppress(StopIteration):
        while True:
            rounds.append(steps.send(marks))
            marks = [mark(version) for version in rounds[-1]]
    return rounds


def confirmed_regression(rng, scene):
    """Blame starts from the counts of a comparison that happened to confirm the drop, with their bias."""
    while True:
        old, new = (lambda _, chance=chance: run_once(rng, [chance]) for chance in (scene.intact, scene.broken))
        found = drive([Evidence((1.0,))], old, new, Policy()).findings.cases[0].assertions[0]
        if found.status is Status.REGRESSION:
            return found


def simulate(scene, seed):
    rng = random.Random(seed)
    guilty = set(rng.sample(range(scene.hunks), scene.culprits))
    found = confirmed_regression(rng, scene)
    search = Search(scene.hunks, found.old, found.new)
    innocent = min(set(range(scene.hunks)) - guilty)
    leads = [] if scene.lead is None else [frozenset(guilty if scene.lead else [innocent])]
    rounds = complete(search, lambda undone: run_once(rng, [scene.chance(guilty, undone)]).passed[0], leads)
    return guilty, search.finding, rounds


def measure(scene, trials):
    results = [simulate(scene, seed) for seed in range(trials)]
    named = [(guilty, set(finding.hunks)) for guilty, finding, _ in results if finding.outcome.confirmed]
    kept = [bool(guilty & set(finding.hunks)) for guilty, finding, _ in results if not finding.outcome.confirmed]
    return Figures(
        exact=sum(hunks == guilty for guilty, hunks in named) / trials,
        wrong=sum(bool(hunks - guilty) for guilty, hunks in named) / trials,
        unanswered=len(kept) / trials,
        kept=fmean(kept) if kept else None,
        runs=fmean(sum(map(len, rounds)) for _, _, rounds in results),
        rounds=fmean(len(rounds) for _, _, rounds in results),
    )


SCENES = {
    "1 of 4": Scene(hunks=4),
    "1 of 16": Scene(),
    "1 of 64": Scene(hunks=64),
    "1 of 256": Scene(hunks=256),
    "2 of 16, each alone": Scene(culprits=2),
    "2 of 16, only together": Scene(culprits=2, together=True),
    "1 of 16, half broken": Scene(broken=0.5),
    "1 of 16, 80% intact": Scene(intact=0.8),
    "1 of 16, known from another case": Scene(lead=True),
    "1 of 16, not that of another case": Scene(lead=False),
}


def misses(figures):
    few, usual, many, most = (figures[f"1 of {hunks}"] for hunks in (4, 16, 64, 256))
    targets = {
        "exact in 95%": usual.exact >= 0.95,
        "at most 30 runs": usual.runs <= 30,
        "wrong in at most 1%": all(each.wrong <= 0.01 for each in figures.values()),
        "logarithmic growth": most.runs - many.runs <= 2 * (usual.runs - few.runs),
    }
    return [name for name, met in targets.items() if not met]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    trials = parser.parse_args().trials
    print("| Culprits among hunks (simulated) | Exact | Wrong | No answer | Culprit among candidates | Runs | Rounds |")
    print("|---|---|---|---|---|---|---|")
    figures = {}
    for name, scene in SCENES.items():
        each = figures[name] = measure(scene, trials)
        kept = "" if each.kept is None else f"{each.kept:.0%}"
        shares = f"{each.exact:.1%} | {each.wrong:.1%} | {each.unanswered:.1%} | {kept}"
        print(f"| {name} | {shares} | {each.runs:.1f} | {each.rounds:.1f} |", flush=True)
    missed = misses(figures)
    return f"Missed: {', '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main())
