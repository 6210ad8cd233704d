"""The search for the rules that no eval guards. All mutants advance together, one round at a time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

from eval_regression.verdict.betting import Bet
from eval_regression.verdict.evidence import Outcome, Policy
from eval_regression.workflows.mutation.probe import (
    BASELINE_RUNS,
    MOST_RUNS,
    PLAIN_GAP,
    RECHECKED_RUNS,
    Baseline,
    Drop,
    Probe,
)

WAVE_GROWTH = 4
"""A mutant's likeliest case runs alone. Each later wave is this many times all that went before."""


class Fate(Enum):
    KILLED = "killed"
    SURVIVED = "survived"
    UNTESTED = "untested"


class Obstacle(Enum):
    """Why a mutant is untested."""

    ERRORS = "errors"
    FAILING = "failing"
    """The evals that should notice it fail on the intact version too."""
    NOISE = "noise"
    """A drop was neither confirmed nor cleared."""
    STOPPED = "stopped"


@dataclass(frozen=True)
class Mutant:
    """The version without one rule. Mutants, cases and assertions are named by their positions."""

    cases: tuple[int, ...]
    """Those that could notice it, the likeliest first."""
    parent: int | None = None
    """The section that holds the rule. It comes earlier."""
    closest: tuple[int, int] | None = None
    """The case and the assertion that seem to be about the rule."""


@dataclass(frozen=True)
class Finding:
    fate: Fate
    case: int | None = None
    """The one that killed it, or that was in the way."""
    drop: Drop | None = None
    obstacle: Obstacle | None = None


@dataclass(frozen=True)
class Draw:
    """One trial that the search wants."""

    mutant: int | None
    """None for the intact version."""
    case: int
    number: int
    """Among the trials of that version and case, from 0."""


@dataclass(frozen=True)
class Estimate:
    """The runs of a whole search, with nothing cached and an agent that never varies."""

    unguarded: int = 0
    likely: int = 0
    """If there are as many guarded rules as cases, anywhere in the skill."""
    most: int = 0


@dataclass
class _Hunt:
    """One mutant that is being tried."""

    looks: int
    """The runs that each case must let pass."""
    probes: dict[int, Probe]
    wants: dict[int, tuple[int, int]] = field(default_factory=dict)
    """By case, the runs of the mutant and of the intact version that it is waiting for."""


class Search:
    """Call `next_round`, `record` its trials, and repeat until a round is empty."""

    def __init__(self, mutants: Sequence[Mutant], baselines: Sequence[Baseline], policy: Policy) -> None:
        self.baselines = baselines
        self._mutants = mutants
        self._effort = policy.effort()
        self._alpha = policy.alpha / max(1, sum(baseline.assertions + 1 for baseline in baselines))
        self._sections = {mutant.parent for mutant in mutants}
        self._opened: set[int | None] = {None}
        self._hunts: dict[int, _Hunt] = {}
        self._findings: dict[int, Finding] = {}
        self._used = sorted({case for mutant in mutants for case in mutant.cases})

    def next_round(self) -> list[Draw]:
        """Trials that may kill a mutant come first, so that a budget which ends mid-round is well spent."""
        intact = {case: len(each.fresh) + each.missing for case in self._used if (each := self.baselines[case]).missing}
        if intact:
            return [draw for case, total in intact.items() for draw in self._draws(None, case, total)]
        self._advance()
        wants = [(index, case, *totals) for index, hunt in self._open() for case, totals in hunt.wants.items()]
        draws = []
        for index, case, total, intact_total in sorted(wants, key=lambda want: not want[3]):
            draws += [*self._draws(None, case, intact_total), *self._draws(index, case, total)]
        return list(dict.fromkeys(draws))

    def record(self, draw: Draw, outcome: Outcome) -> None:
        """After a trial that did not run, the later ones of its version and case are ignored."""
        runs = self._runs(draw.mutant, draw.case)
        if draw.number == len(runs):
            runs.append(outcome)

    def findings(self) -> dict[int, Finding]:
        """By mutant, wherever the search stopped. The rules inside a section that was not opened have none."""
        if not any(self.baselines[case].missing for case in self._used):
            self._advance()
        stopped = Finding(Fate.UNTESTED, obstacle=Obstacle.STOPPED)
        reached = [index for index, mutant in enumerate(self._mutants) if mutant.parent in self._opened]
        return {index: self._findings.get(index, stopped) for index in reached}

    def estimate(self) -> Estimate:
        to_kill = Bet().pairs_to_win(self._alpha, MOST_RUNS)
        rules = Counter(index for index in range(len(self._mutants)) if index not in self._sections)
        share = min(1, len(self._used) / max(1, rules.total()))
        for index, mutant in reversed(list(enumerate(self._mutants))):
            if mutant.parent is not None:
                rules[mutant.parent] += rules[index]
        unguarded = len(self._used) * BASELINE_RUNS
        most = len(self._used) * to_kill
        likely = float(most)
        for index, mutant in enumerate(self._mutants):
            screening = len(mutant.cases) * self._looks(index)
            unguarded += screening if mutant.parent is None else 0
            most += screening + to_kill - 1 if screening else 0
            tried = 1 if mutant.parent is None else 1 - (1 - share) ** rules[mutant.parent]
            killed = 1 - (1 - share) ** rules[index] if screening else 0
            likely += (tried - killed) * screening + killed * (screening / 2 + to_kill - 1)
        return Estimate(unguarded, round(likely), most)

    def _advance(self) -> None:
        for index, mutant in enumerate(self._mutants):
            if index not in self._findings and mutant.parent in self._opened:
                hunt = self._hunts[index] = self._hunts.get(index) or self._start(index)
                if finding := self._step(mutant, hunt):
                    self._findings[index] = finding
                    if self._may_be_noticed(finding):
                        self._opened.add(index)

    def _may_be_noticed(self, finding: Finding) -> bool:
        """Only then can a section's parts fare differently from the whole."""
        if finding.case is None or finding.obstacle is Obstacle.FAILING:
            return False
        return finding.fate is Fate.KILLED or self.baselines[finding.case].usable

    def _start(self, index: int) -> _Hunt:
        mutant = self._mutants[index]
        noticed = None if mutant.parent is None else self._findings[mutant.parent].case
        # A rule's own wording is the better lead. Next comes the case that noticed its section.
        leads = [case for case in (mutant.closest and mutant.closest[0], noticed) if case in mutant.cases]
        order = [case for case in (*leads, *mutant.cases) if case is not None and self.baselines[case].usable]
        probes = {case: Probe(self.baselines[case], self._alpha, self._effort) for case in order}
        return _Hunt(self._looks(index), probes)

    def _looks(self, index: int) -> int:
        """One lucky run would hide all the rules of a section, so it gets one more."""
        return self._effort.first_runs + (index in self._sections)

    def _step(self, mutant: Mutant, hunt: _Hunt) -> Finding | None:
        """Settle the mutant, or note what it wants next."""
        drops = {case: drop for case, probe in hunt.probes.items() if (drop := probe.suspect())}
        for case, drop in drops.items():
            if hunt.probes[case].confirms(drop):
                return Finding(Fate.KILLED, case, drop)
        suspects = {case: drop for case, drop in drops.items() if not hunt.probes[case].exhausted}
        plain = [case for case, drop in suspects.items() if drop.gap >= PLAIN_GAP]
        nearly_killed = [case for case in plain if len(hunt.probes[case].runs) >= RECHECKED_RUNS]
        follow_ups = {case: hunt.probes[case].follow_up(suspects[case]) for case in nearly_killed[:1] or suspects}
        hunt.wants = ({} if plain else _wave(hunt, drops)) | follow_ups
        return None if hunt.wants else self._unnoticed(mutant, hunt, drops)

    def _unnoticed(self, mutant: Mutant, hunt: _Hunt, drops: dict[int, Drop]) -> Finding:
        """It survived only if the evals had their chance."""
        errored = [case for case, probe in hunt.probes.items() if probe.errored or probe.looks < hunt.looks]
        for case, drop in drops.items():
            if not hunt.probes[case].errored:
                return Finding(Fate.UNTESTED, case, drop, Obstacle.NOISE)
        if errored := errored + [case for case in mutant.cases if self.baselines[case].errored]:
            return Finding(Fate.UNTESTED, errored[0], obstacle=Obstacle.ERRORS)
        if mutant.closest and mutant.closest[1] in self.baselines[mutant.closest[0]].failing:
            return Finding(Fate.UNTESTED, mutant.closest[0], obstacle=Obstacle.FAILING)
        failing = [case for case in mutant.cases if not self.baselines[case].usable]
        if failing and 2 * len(failing) >= len(mutant.cases):
            return Finding(Fate.UNTESTED, failing[0], obstacle=Obstacle.FAILING)
        return Finding(Fate.SURVIVED)

    def _open(self) -> list[tuple[int, _Hunt]]:
        return [(index, hunt) for index, hunt in sorted(self._hunts.items()) if index not in self._findings]

    def _runs(self, mutant: int | None, case: int) -> list[Outcome]:
        return self.baselines[case].fresh if mutant is None else self._hunts[mutant].probes[case].runs

    def _draws(self, mutant: int | None, case: int, total: int) -> list[Draw]:
        return [Draw(mutant, case, number) for number in range(len(self._runs(mutant, case)), total)]


def _wave(hunt: _Hunt, drops: dict[int, Drop]) -> dict[int, tuple[int, int]]:
    """The next cases to screen. Each has its first run before any has its second."""
    probes = {case: probe for case, probe in hunt.probes.items() if case not in drops and probe.may_finish}
    due = [case for look in range(hunt.looks) for case, probe in probes.items() if probe.looks <= look]
    done = len(hunt.probes) * hunt.looks - len(due)
    wave = Counter(due[: max(1, WAVE_GROWTH * done)])
    return {case: (len(probes[case].runs) + more, 0) for case, more in wave.items()}
