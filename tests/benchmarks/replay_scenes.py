"""Scenes for comparisons, made from recorded runs of real models.

A recording has one JSON object on each line, for one version of one suite:

    {"source": "owner/repo", "suite": "...", "version": "iteration-1/with_skill", "kind": "skill", "arm": "with",
     "cases": [{"runs": [[1, 1, 0], [1, 1, 1], [1, 1, 1]], "seconds": [98.2, 120.4, 101.0]}]}

A run has a 0 or a 1 for each assertion. `arm` is `with` or `without` the skill. `kind` is `skill` for an agent,
`prompt` for one API call, or `case-level`, of which only the times are used.
"""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import fmean

from eval_regression.trial import Ending
from eval_regression.verdict.evidence import Outcome

INJECTED = {"break": 0.05, "half": 0.5}
"""The chance to which one assertion that always passed falls."""
EDITS = ("none", *INJECTED, "lost")
SLIP = 0.01
"""The chance that a mark is flipped: a few recorded runs would hide rare failures."""
LEAST = 3
"""The fewest runs that make a case usable, and the fewest cases that make a suite usable."""
REAL_FALL = 0.66


@dataclass(frozen=True)
class Scene:
    rng: Random
    old: list
    """For each case, the recorded runs that the old version draws from."""
    new: list
    seconds: list
    """For each case, its recorded times, where 1 is the mean over the cases."""
    injected: tuple = (None, None, None)
    """The case, the assertion and its new chance."""

    def run(self, case, old):
        marks = [bool(mark) ^ (self.rng.random() < SLIP) for mark in self.rng.choice((self.new, self.old)[old][case])]
        hit, assertion, chance = self.injected
        if case == hit and not old:
            marks[assertion] = self.rng.random() < chance
        return Outcome(Ending.FINISHED, tuple(marks))


class Recording:
    """Every source is drawn equally often, however many suites it has."""

    def __init__(self, path):
        lines = [json.loads(line) for line in Path(path).read_bytes().splitlines() if line.strip()]
        self.suites, self.losses, self.times = defaultdict(list), defaultdict(list), defaultdict(list)
        for line in (line for line in lines if line["arm"] == "with"):
            timed = [times for case in line["cases"] if len(times := [*filter(None, case["seconds"])]) >= LEAST]
            if line["kind"] in ("skill", "case-level") and len(timed) >= LEAST:
                self.times[line["source"]].append(timed)
            cases = [case["runs"] for case in line["cases"] if len(case["runs"]) >= LEAST]
            if line["kind"] in ("skill", "prompt") and len(cases) >= LEAST and _always_passing(cases):
                self.suites[line["source"]].append(cases)
                for loss in filter(None, (_loss(line, other) for other in lines)):
                    self.losses[line["source"]].append(loss)

    def scene(self, rng, edit, size):
        """A lost skill keeps the size of its own suite."""
        if edit == "lost":
            old, new = zip(*_choose(rng, self.losses), strict=True)
            return Scene(rng, old, new, self._seconds(rng, len(old)))
        suite, cases = _choose(rng, self.suites), []
        while not _always_passing(cases):
            cases = rng.sample(suite, size) if size <= len(suite) else rng.choices(suite, k=size)
        injected = (*rng.choice(_always_passing(cases)), INJECTED[edit]) if edit in INJECTED else Scene.injected
        return Scene(rng, cases, cases, self._seconds(rng, size), injected)

    def _seconds(self, rng, size):
        """A recording without times gives every run the same length."""
        cases = rng.choices(_choose(rng, self.times), k=size) if self.times else [[1.0]] * size
        mean = fmean(map(fmean, cases))
        return [[seconds / mean for seconds in case] for case in cases]


def _choose(rng, by_source):
    return rng.choice(by_source[rng.choice(sorted(by_source))])


def _always_passing(cases):
    columns = ((case, enumerate(zip(*runs, strict=False))) for case, runs in enumerate(cases))
    return [(case, assertion) for case, own in columns for assertion, marks in own if all(marks)]


def _loss(line, other):
    """Each case's runs with and without the skill, if `other` is the same batch without it and something fell."""
    batch, other_batch = ((each["suite"], each["version"].rpartition("/")[0]) for each in (line, other))
    if line["kind"] != "skill" or other["arm"] != "without" or batch != other_batch:
        return None
    both = ((one["runs"], two["runs"]) for one, two in zip(line["cases"], other["cases"], strict=False))
    cases = [(old, new) for old, new in both if min(len(old), len(new)) >= LEAST]
    rates = ([map(fmean, zip(*runs, strict=False)) for runs in case] for case in cases)
    fell = any(before - after > REAL_FALL for old, new in rates for before, after in zip(old, new, strict=False))
    return cases if fell and len(cases) >= LEAST else None
