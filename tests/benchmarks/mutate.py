"""How often mutate is right on a simulated noisy agent, and at what cost. Exits 1 if a target is missed.

Run from the repository root: python -m tests.benchmarks.mutate [--skills N] [--seed S]
"""

import argparse
import random
import sys
from collections import Counter
from dataclasses import dataclass, field

from eval_regression.verdict.evidence import Policy
from eval_regression.workflows.mutation.search import Baseline, Fate, Mutant, MutantSearch
from tests.benchmarks.noise_model import BROKEN_TO, RELIABLE, Shape, draw_versions, run_once

MOST_WRONG_KILLS = 0.02
LEAST_KILLS = 0.90
GUARDED_SHARE = 0.25


@dataclass(frozen=True)
class Setting:
    shape: Shape = field(default_factory=Shape)
    layout: tuple[int, ...] = (4, 4)
    """How many parts the skill has, how many each of those has, and so on."""
    hints: float = 0.0
    """How often the wording points at the case that guards a rule."""
    broken: float = BROKEN_TO["break"]
    policy: Policy = field(default_factory=Policy)
    targets: tuple[float, float] = (MOST_WRONG_KILLS, LEAST_KILLS)


SETTINGS = {
    "20 cases of 4": Setting(),
    "the same, wording points at the case 4 times in 5": Setting(hints=0.8),
    "the same, sections within sections": Setting(layout=(2, 2, 4)),
    "5 cases of 4": Setting(Shape(cases=5)),
    "5 cases of 4, wording points at the case": Setting(Shape(cases=5), hints=0.8),
    "5 cases of 4, other assertions at 0.5": Setting(Shape(cases=5, chance=0.5)),
    "5 cases of 4, a guard falls only to 0.5": Setting(Shape(cases=5), broken=0.5, targets=(MOST_WRONG_KILLS, 0)),
    "the same, `--thorough`": Setting(
        Shape(cases=5), broken=0.5, policy=Policy(thorough=True), targets=(MOST_WRONG_KILLS, 0)
    ),
}


def draw_skill(rng, setting):
    """The mutants, the assertions that each one breaks, and the positions of the single rules."""
    shape = setting.shape
    free = [(case, assertion) for case in range(shape.cases) for assertion in range(shape.assertions)]
    rng.shuffle(free)
    parents, breaks, rules = [], [], []

    def add(parent, layout):
        index = len(parents)
        parents.append(parent)
        breaks.append([free.pop()] if not layout and rng.random() < GUARDED_SHARE else [])
        if not layout:
            rules.append(index)
        for _ in range(layout[0] if layout else 0):
            breaks[index] += add(index, layout[1:])
        return breaks[index]

    for _ in range(setting.layout[0]):
        add(None, setting.layout[1:])
    mutants = []
    for parent, broken in zip(parents, breaks, strict=True):
        order = rng.sample(range(shape.cases), shape.cases)
        mutants.append(Mutant(tuple(order), parent, broken[0] if broken and rng.random() < setting.hints else None))
    return mutants, breaks, rules


def drive(search, run):
    """Runs what the search wants, as the engine does. Returns the numbers of runs and of rounds."""
    runs = rounds = 0
    while draws := search.next_round():
        runs, rounds = runs + len(draws), rounds + 1
        for draw in draws:
            search.record(draw, run(draw))
    return runs, rounds


def simulate(seed, setting):
    """Counts for one skill: (guarded, fate) for its rules, with runs and rounds."""
    rng = random.Random(seed)
    chances, _ = draw_versions(rng, setting.shape, "none")
    mutants, breaks, rules = draw_skill(rng, setting)
    for case, assertion in (guard for broken in breaks for guard in broken):
        chances[case][assertion] = RELIABLE

    def run(draw):
        broken = [] if draw.mutant is None else breaks[draw.mutant]
        own = enumerate(chances[draw.case])
        return run_once(rng, [setting.broken if (draw.case, index) in broken else chance for index, chance in own])

    search = MutantSearch(mutants, [Baseline(len(case)) for case in chances], setting.policy)
    runs, rounds = drive(search, run)
    findings = search.findings()

    def fate(index):
        return findings[index].fate if index in findings else fate(mutants[index].parent)

    counts = Counter((bool(breaks[index]), fate(index)) for index in rules)
    tried = [finding.fate for index, finding in findings.items() if not breaks[index]]
    return counts + Counter(runs=runs, rounds=rounds, harmless=len(tried), wrong=tried.count(Fate.KILLED))


def measure(setting, skills, seed):
    """The shares of harmless mutants killed, guarded rules killed and rules untested; the mean runs and rounds."""
    total = sum((simulate(f"{seed}-{number}", setting) for number in range(skills)), Counter())
    guarded, unguarded = (sum(total[kind, fate] for fate in Fate) for kind in (True, False))
    untested = (total[True, Fate.UNTESTED] + total[False, Fate.UNTESTED]) / (guarded + unguarded)
    wrong, killed = total["wrong"] / total["harmless"], total[True, Fate.KILLED] / guarded
    return wrong, killed, untested, total["runs"] / skills, total["rounds"] / skills


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skills", type=int, default=500)
    parser.add_argument("--seed", default="0")
    options = parser.parse_args()
    print("| Suite | Unguarded, killed | Guarded, killed | Untested | Runs | Rounds |\n|---|---|---|---|---|---|")
    missed = False
    for name, setting in SETTINGS.items():
        wrong, killed, untested, runs, rounds = measure(setting, options.skills, options.seed)
        miss = wrong > setting.targets[0] or killed < setting.targets[1]
        missed |= miss
        cells = f"{wrong:.2%} | {killed:.1%} | {untested:.1%} | {runs:.0f} | {rounds:.0f}"
        print(f"| {name} | {cells} |{' MISSED' if miss else ''}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
