"""The search for the rules that no eval guards. All mutants advance together, one round at a time.

The n-th run of a mutant is paired with the n-th fresh run of the intact version, so all mutants share those.
Every question of every case has an equal share of alpha, fixed in advance. That is why the run which raised a
suspicion may count towards confirming it, and why the order of the search cannot bias a kill.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum

from eval_regression.trial import Ending
from eval_regression.verdict.betting import Bet
from eval_regression.verdict.evidence import Outcome, Policy
from eval_regression.verdict.findings import Tally
from eval_regression.verdict.thresholds import Effort

BASELINE_RUNS = 2
"""Of the intact version, before any mutant runs. With one, luck would hide or flag an assertion for all of them."""
RECHECKED_RUNS = 3  # a suspect gets this many runs of the mutant before the intact version is paid for again
PLAIN_GAP = 0.8
MOST_RUNS = 24
WASTED_RUNS = 2  # a version is given up on a case after this many runs that said nothing, if they outnumber the others
WAVE_GROWTH = 4  # A mutant's likeliest case runs alone. Each later wave is this many times all that went before.

_Unseen = Callable[[int, int], int]
_UNFINISHED = (Ending.LOST, Ending.TIMEOUT, Ending.CRASHED)


@dataclass
class Baseline:
    """The intact version's trials of one case. The questions are its assertions and, last, whether it finishes."""

    assertions: int
    cached: Sequence[Outcome] = ()
    """They may be stale, so they raise suspicions but never convict."""
    fresh: list[Outcome] = field(default_factory=list)

    @property
    def runs(self) -> list[Outcome]:
        """Cached runs count only until there are enough fresh ones."""
        return [*self.fresh, *self.cached][: max(BASELINE_RUNS, len(self.fresh))]

    @property
    def missing(self) -> int:
        return max(0, BASELINE_RUNS - len(self.runs))

    @property
    def errored(self) -> bool:
        return _is_futile(self.runs) or not any(run.finished for run in self.runs)

    @property
    def failing(self) -> list[int]:
        """The assertions that have never passed, and so can notice nothing."""
        tallies = (_tally(self.answers(self.runs, index)) for index in range(self.assertions))
        return [index for index, tally in enumerate(tallies) if tally.total and not tally.passed]

    @property
    def usable(self) -> bool:
        return not self.errored and len(self.failing) < self.assertions

    def answers(self, runs: Sequence[Outcome], question: int) -> list[bool | None]:
        """Of any version's runs of this case. None where a run has no say: an error is not a score."""
        if question == self.assertions:
            return [None if run.ending is Ending.LOST else run.finished for run in runs]
        return [run.passed[question] if run.passed else None for run in runs]


@dataclass(frozen=True)
class Drop:
    question: int
    intact: Tally
    mutant: Tally
    bet: Bet

    @property
    def rates(self) -> tuple[float, float]:
        return self.intact.passed / self.intact.total, self.mutant.passed / self.mutant.total

    @property
    def gap(self) -> float:
        return self.rates[0] - self.rates[1]


@dataclass(frozen=True)
class Probe:
    baseline: Baseline
    alpha: float
    """For each question."""
    effort: Effort
    runs: list[Outcome] = field(default_factory=list)

    @property
    def looks(self) -> int:
        return sum(run.finished for run in self.runs)

    @property
    def errored(self) -> bool:
        return _is_futile(self.runs, wasted=(Ending.LOST,)) or self.baseline.errored

    @property
    def may_finish(self) -> bool:
        return not self.errored and not _is_futile(self.runs)

    @property
    def exhausted(self) -> bool:
        return self.errored or min(len(self.runs), len(self.baseline.fresh)) >= MOST_RUNS

    def suspect(self) -> Drop | None:
        """The drop that is confirmed, or else the widest that chance does not excuse."""
        failed = (at for at in range(self.baseline.assertions + 1) if False in self.baseline.answers(self.runs, at))
        drops = [drop for drop in map(self._drop, failed) if drop.intact.total]
        suspects = [drop for drop in drops if self.confirms(drop) or self._runs_to_clear(drop) > 0]
        return max(suspects, key=lambda drop: (self.confirms(drop), drop.gap), default=None)

    def confirms(self, drop: Drop) -> bool:
        return drop.bet.won(self.alpha)

    def follow_up(self, drop: Drop) -> tuple[int, int]:
        """How many runs the mutant, and how many fresh ones the intact version, should have after the next round."""
        done, pairs = len(self.runs), min(len(self.runs), len(self.baseline.fresh))
        if done < RECHECKED_RUNS:
            return min(RECHECKED_RUNS, done + self._runs_to_clear(drop)), 0
        to_win = pairs + drop.bet.pairs_to_win(self.alpha, MOST_RUNS, *drop.rates)
        to_clear = done + max(self._runs_to_clear(drop), math.ceil(done / 2))
        total = min(MOST_RUNS, to_win if drop.gap >= PLAIN_GAP else min(to_win, to_clear))
        return max(done, total), total

    def _drop(self, question: int) -> Drop:
        baseline = self.baseline
        mutant, fresh, intact = (baseline.answers(own, question) for own in (self.runs, baseline.fresh, baseline.runs))
        bet = Bet.on((old, new) for old, new in zip(fresh, mutant, strict=False) if old is not None and new is not None)
        return Drop(question, _tally(intact), _tally(mutant), bet)

    def _runs_to_clear(self, drop: Drop) -> int:
        runs, tolerance = drop.mutant.total, self.effort.tolerance
        return 0 if tolerance.allows(drop.gap, runs) else tolerance.runs_to_allow(drop.gap, runs)


def _tally(answers: Sequence[bool | None]) -> Tally:
    return Tally(answers.count(True), len(answers) - answers.count(None))


def _is_futile(runs: Sequence[Outcome], wasted: Sequence[Ending] = _UNFINISHED) -> bool:
    count = sum(run.ending in wasted for run in runs)
    return count >= WASTED_RUNS and 2 * count > len(runs)


class Fate(Enum):
    KILLED = "killed"
    SURVIVED = "survived"
    UNTESTED = "untested"


class Obstacle(Enum):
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
class MutantFinding:
    fate: Fate
    case: int | None = None
    """The one that killed it, or that was in the way."""
    drop: Drop | None = None
    obstacle: Obstacle | None = None
    unseen: bool = False
    """No case reads the rule, so the mutant was never run."""


@dataclass(frozen=True)
class MutantTrial:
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
    looks: int  # the runs that each case must let pass
    cases: Sequence[int]  # those that may see the rule
    probes: dict[int, Probe]
    wants: dict[int, tuple[int, int]] = field(default_factory=dict)
    """By case, the runs of the mutant and of the intact version that it is waiting for."""


class MutantSearch:
    """Call `next_round`, `record` its trials, and repeat until a round is empty."""

    def __init__(
        self, mutants: Sequence[Mutant], baselines: Sequence[Baseline], policy: Policy, unseen: _Unseen = lambda *_: 0
    ) -> None:
        """`unseen` counts the intact runs of a case that would have gone just the same on a mutant."""
        self.baselines = baselines
        self._unseen = unseen
        self._mutants = mutants
        self._effort = policy.effort()
        self._alpha = policy.alpha / max(1, sum(baseline.assertions + 1 for baseline in baselines))
        self._sections = {mutant.parent for mutant in mutants}
        self._opened: set[int | None] = {None}
        self._hunts: dict[int, _Hunt] = {}
        self._findings: dict[int, MutantFinding] = {}
        self._used = sorted({case for mutant in mutants for case in mutant.cases})

    def next_round(self) -> list[MutantTrial]:
        """Trials that may kill a mutant come first, so that a budget which ends mid-round is well spent."""
        intact = {case: len(each.fresh) + each.missing for case in self._used if (each := self.baselines[case]).missing}
        if intact:
            return [draw for case, total in intact.items() for draw in self._draws(None, case, total)]
        self._advance()
        hunts = sorted(self._hunts.keys() - self._findings.keys())
        wants = [(index, case, *totals) for index in hunts for case, totals in self._hunts[index].wants.items()]
        draws = []
        for index, case, total, intact_total in sorted(wants, key=lambda want: not want[3]):
            draws += [*self._draws(None, case, intact_total), *self._draws(index, case, total)]
        return list(dict.fromkeys(draws))

    def record(self, draw: MutantTrial, outcome: Outcome) -> None:
        """After a trial that did not run, the later ones of its version and case are ignored."""
        runs = self._runs(draw.mutant, draw.case)
        if draw.number == len(runs):
            runs.append(outcome)

    def findings(self) -> dict[int, MutantFinding]:
        """By mutant, wherever the search stopped. The rules inside a section that was not opened have none."""
        if not any(self.baselines[case].missing for case in self._used):
            self._advance()
        stopped = MutantFinding(Fate.UNTESTED, obstacle=Obstacle.STOPPED)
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

    def _may_be_noticed(self, finding: MutantFinding) -> bool:
        """Only then can a section's parts fare differently from the whole."""
        if finding.case is None or finding.obstacle is Obstacle.FAILING:
            return False
        return finding.fate is Fate.KILLED or self.baselines[finding.case].usable

    def _start(self, index: int) -> _Hunt:
        mutant = self._mutants[index]
        noticed = None if mutant.parent is None else self._findings[mutant.parent].case
        enough = max(BASELINE_RUNS, self._looks(index))
        cases = [case for case in mutant.cases if self._unseen(index, case) < enough]
        # A rule's own wording is the better lead. Next comes the case that noticed its section.
        leads = [case for case in (mutant.closest and mutant.closest[0], noticed) if case in cases]
        order = [case for case in (*leads, *cases) if case is not None and self.baselines[case].usable]
        probes = {case: Probe(self.baselines[case], self._alpha, self._effort) for case in order}
        return _Hunt(self._looks(index), cases, probes)

    def _looks(self, index: int) -> int:
        """One lucky run would hide all the rules of a section, so it gets one more."""
        return self._effort.first_runs + (index in self._sections)

    def _step(self, mutant: Mutant, hunt: _Hunt) -> MutantFinding | None:
        drops = {case: drop for case, probe in hunt.probes.items() if (drop := probe.suspect())}
        for case, drop in drops.items():
            if hunt.probes[case].confirms(drop):
                return MutantFinding(Fate.KILLED, case, drop)
        suspects = {case: drop for case, drop in drops.items() if not hunt.probes[case].exhausted}
        plain = [case for case, drop in suspects.items() if drop.gap >= PLAIN_GAP]
        nearly_killed = [case for case in plain if len(hunt.probes[case].runs) >= RECHECKED_RUNS]
        follow_ups = {case: hunt.probes[case].follow_up(suspects[case]) for case in nearly_killed[:1] or suspects}
        hunt.wants = ({} if plain else _wave(hunt, drops)) | follow_ups
        return None if hunt.wants else self._unnoticed(mutant, hunt, drops)

    def _unnoticed(self, mutant: Mutant, hunt: _Hunt, drops: dict[int, Drop]) -> MutantFinding:
        """It survived only if the evals had their chance."""
        errored = [case for case, probe in hunt.probes.items() if probe.errored or probe.looks < hunt.looks]
        for case, drop in drops.items():
            if not hunt.probes[case].errored:
                return MutantFinding(Fate.UNTESTED, case, drop, Obstacle.NOISE)
        if errored := errored + [case for case in hunt.cases if self.baselines[case].errored]:
            return MutantFinding(Fate.UNTESTED, errored[0], obstacle=Obstacle.ERRORS)
        if mutant.closest and mutant.closest[1] in self.baselines[mutant.closest[0]].failing:
            return MutantFinding(Fate.UNTESTED, mutant.closest[0], obstacle=Obstacle.FAILING)
        failing = [case for case in hunt.cases if not self.baselines[case].usable]
        if failing and 2 * len(failing) >= len(hunt.cases):
            return MutantFinding(Fate.UNTESTED, failing[0], obstacle=Obstacle.FAILING)
        return MutantFinding(Fate.SURVIVED, unseen=not hunt.cases)

    def _runs(self, mutant: int | None, case: int) -> list[Outcome]:
        return self.baselines[case].fresh if mutant is None else self._hunts[mutant].probes[case].runs

    def _draws(self, mutant: int | None, case: int, total: int) -> list[MutantTrial]:
        return [MutantTrial(mutant, case, number) for number in range(len(self._runs(mutant, case)), total)]


def _wave(hunt: _Hunt, drops: dict[int, Drop]) -> dict[int, tuple[int, int]]:
    """The next cases to screen. Each has its first run before any has its second."""
    probes = {case: probe for case, probe in hunt.probes.items() if case not in drops and probe.may_finish}
    due = [case for look in range(hunt.looks) for case, probe in probes.items() if probe.looks <= look]
    done = len(hunt.probes) * hunt.looks - len(due)
    wave = Counter(due[: max(1, WAVE_GROWTH * done)])
    return {case: (len(probes[case].runs) + more, 0) for case, more in wave.items()}
