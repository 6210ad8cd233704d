"""A simulated noisy agent, and the loop that lets the product's planner drive it. No real model is measured."""

import random
from dataclasses import dataclass

from eval_regression.trial import Ending
from eval_regression.verdict.evidence import Evidence, Outcome, Policy
from tests.benchmarks import noise_clock
from tests.benchmarks.noise_clock import is_old

RELIABLE = 0.99
DERAIL = 0.02
BROKEN_TO = {"break": 0.05, "half": 0.5}
BROAD_FACTOR = 0.85
UNLIMITED = 10**6
"""With this many jobs, the wait is the number of rounds."""


@dataclass(frozen=True)
class Shape:
    """A kind of suite. Without `chance`, its assertions are the typical mix."""

    cases: int = 20
    assertions: int = 4
    chance: float | None = None


def typical_chance(rng):
    kind = rng.random()
    if kind < 0.75:
        return RELIABLE
    if kind < 0.90:
        return rng.uniform(0.70, 0.95)
    return rng.uniform(0.30, 0.70) if kind < 0.95 else 0.02


def draw_versions(rng, shape, edit):
    """Each assertion's chance of passing, by case, before and after the edit. Narrow edits hit the first case."""
    old = [[shape.chance or typical_chance(rng) for _ in range(shape.assertions)] for _ in range(shape.cases)]
    new = [list(case) for case in old]
    if edit in BROKEN_TO:
        old[0][0], new[0][0] = RELIABLE, BROKEN_TO[edit]
    elif edit == "own":  # from whatever chance it had
        new[0][0] = BROKEN_TO["break"]
    elif edit == "case":
        new[0] = [min(chance, BROKEN_TO["break"]) for chance in old[0]]
    elif edit == "broad":
        new = [[chance * BROAD_FACTOR for chance in case] for case in old]
    elif edit != "none":
        raise ValueError(f"unknown edit {edit!r}")
    return old, new


def run_once(rng, chances):
    derailed = rng.random() < DERAIL
    return Outcome(Ending.FINISHED, tuple([not derailed and rng.random() < chance for chance in chances]))


def drive(cases, run_old, run_new, policy, max_runs=None, jobs=UNLIMITED):
    """Every trial takes as long as any other. `run_old` and `run_new` take a case's position."""
    return noise_clock.drive(
        cases, lambda draw: ((run_old if is_old(draw) else run_new)(draw.case), 1), policy, jobs, max_runs
    )


def simulate(seed, shape, edit, policy=None, cached=0, security=0):
    """One comparison, with `cached` free runs of the old version; the first `security` cases are security cases."""
    rng = random.Random(seed)
    old, new = draw_versions(rng, shape, edit)
    cases = [
        Evidence(
            (1.0,) * len(chances),
            index < security,
            old=tuple(run_once(rng, chances) for _ in range(cached)),
            cached=cached > 0,
        )
        for index, chances in enumerate(old)
    ]
    return drive(
        cases, lambda case: run_once(rng, old[case]), lambda case: run_once(rng, new[case]), policy or Policy()
    )


def lopsided(seed, chance, cases=10, assertions=6):
    """A harmless edit after which assertions fail one by one, where they used to fail all together."""
    rng = random.Random(seed)
    return drive(
        [Evidence((1.0,) * assertions)] * cases,
        lambda _: Outcome(Ending.FINISHED, (rng.random() < chance,) * assertions),
        lambda _: Outcome(Ending.FINISHED, tuple(rng.random() < chance for _ in range(assertions))),
        Policy(),
    )
