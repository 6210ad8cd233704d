"""The search for the hunks behind one regression. Hunks are numbers here, and a version is the set of those undone.

Locating is a Bayesian bisection, which takes wrong turns and recovers. The bound on errors rests on none of it:
a hunk is named only after a bet on fresh pairs of versions that differ in that hunk alone.
"""

import math
from collections import defaultdict
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import accumulate
from typing import TypeVar

from eval_regression.verdict.betting import Bet
from eval_regression.verdict.findings import Tally

T = TypeVar("T")
Undone = frozenset[int]
Passed = bool | None  # whether a trial passed; None for an error, which is no score
Steps = Generator[list[Undone], Sequence[Passed], T]
"""Yields a round, with a version for each trial that it wants, and is sent their marks. No trial may come twice."""

ALPHA = 0.01  # the most that one search risks to name a hunk that makes no difference
MOST_RUNS = 150
MOST_PAIRS = 30
ODDS = (8, 50, 300)  # how sure each attempt wants to be of a step before it takes the next
CANDIDATE_MASS = 0.9
MOST_ERRORS = 2  # a version is avoided after this many errors, if they outnumber its scores
LEAST_GAP = 0.2  # between the pass rates that we expect of an intact and of a broken version

_NEW: Undone = frozenset()


def usual_runs(hunks: int, searches: int) -> int:
    """Roughly what searches take when one hunk is behind all of them; a fit to tests/benchmarks/blame.py."""
    return round(15 + 1.7 * math.log2(hunks) + 15.7 * (searches - 1))


class Conclusion(Enum):
    ALONE = "Undoing this change mends it."
    EACH = "Undoing all of these changes mends it, and none of them can be left in."
    """Whether one would break the old version by itself is not tested."""
    TOGETHER = "These changes break it only together, so undoing any one mends it."
    IN_PART = "Undoing this change mends it, but it breaks it only along with other parts of the edit."
    NOISE = "The results were too noisy to confirm any of these."
    ERRORS = "The versions that would single these out do not load, or their trials end in errors."
    UNFINISHED = "The search was stopped with these left."
    NO_DROP = "Fresh runs did not bear the regression out, so no change was tested."

    @property
    def confirmed(self) -> bool:
        return self in (Conclusion.ALONE, Conclusion.EACH, Conclusion.TOGETHER, Conclusion.IN_PART)


@dataclass(frozen=True)
class Finding:
    outcome: Conclusion
    hunks: tuple[int, ...]
    """The culprits or, without an answer, the remaining candidates."""


class _GiveUp(Exception):
    def __init__(self, outcome: Conclusion) -> None:
        self.outcome = outcome


class Search:
    """Drive `steps()` to its end, or stop at any round: `finding` always holds what is known."""

    def __init__(self, hunks: int, old: Tally, new: Tally, confirmed: bool = True) -> None:
        """`old` and `new` are the comparison's counts, and `confirmed` says whether fresh pairs bore the drop out."""
        self._finding = Finding(Conclusion.UNFINISHED, tuple(range(hunks)))
        self._old: Undone = frozenset(range(hunks))
        self._drop_confirmed = confirmed
        self._marks: dict[Undone, list[Passed]] = defaultdict(list)
        for version, tally in ((self._old, old), (_NEW, new)):
            self._marks[version] += [True] * tally.passed + [False] * (tally.total - tally.passed)
        self._odds = ODDS[0]
        self._runs = self._bets = 0
        self.cure: Undone = _NEW

    @property
    def finding(self) -> Finding:
        """The candidates include any hunk that could, by itself, account for all the trials so far."""
        if self._finding.outcome.confirmed:
            return self._finding
        mends = [0.0] * len(self._old)
        for version in list(self._marks):
            odds = self._log_odds(version)
            for hunk in version:
                mends[hunk] += odds
        candidates = {*self._finding.hunks, *_likeliest(_chances(mends), CANDIDATE_MASS)}
        return Finding(self._finding.outcome, tuple(sorted(candidates)))

    def steps(self, leads: Sequence[Undone] = ()) -> Steps[None]:
        """`leads` are cures to try before bisecting. They must come from trials that this search will not be sent."""
        try:
            if not (self._drop_confirmed or (yield from self._confirm([(self._old, _NEW)]))):
                raise _GiveUp(Conclusion.NO_DROP)
            self.cure = yield from self._confirmed_cure(leads)
            yield from self._find_accomplices(self.cure)
        except _GiveUp as end:
            if not self._finding.outcome.confirmed:
                self._finding = Finding(end.outcome, self._finding.hunks)

    def _confirmed_cure(self, leads: Sequence[Undone]) -> Steps[Undone]:
        """Hunks whose undoing mends the edit, of which none can be spared."""
        if len(self._old) == 1:
            return self._old  # the comparison's own pairs differed in this hunk alone
        for lead in leads:
            if (yield from self._is_intact(lead)):
                cure = yield from self._pruned(_NEW, lead, intact=True)
                if (yield from self._confirm_cure(cure)):
                    return cure
        for odds in ODDS:
            self._odds = odds
            cure = yield from self._smallest(_NEW, self._old, intact=True)
            if (yield from self._confirm_cure(cure)):
                return cure
        raise _GiveUp(Conclusion.NOISE)

    def _confirm_cure(self, cure: Undone) -> Steps[bool]:
        return self._confirm([(cure, cure - {hunk}) for hunk in sorted(cure)])

    def _find_accomplices(self, cure: Undone) -> Steps[None]:
        """See whether a lone culprit also breaks the old version by itself and, if not, what else it needs."""
        self._finding = Finding(Conclusion.ALONE if len(cure) == 1 else Conclusion.EACH, tuple(sorted(cure)))
        rest = self._old - cure
        if len(cure) > 1 or not (yield from self._is_intact(rest)):
            return
        self._odds = ODDS[-1]  # that is rare, and a lucky pass is not
        if not (yield from self._is_intact(rest)):
            return
        self._finding = Finding(Conclusion.IN_PART, tuple(cure))
        others = yield from self._smallest(rest, rest, intact=False)
        if (yield from self._confirm([(frozenset([hunk]), _NEW) for hunk in sorted(others)])):
            self._finding = Finding(Conclusion.TOGETHER, tuple(sorted(cure | others)))

    def _smallest(self, start: Undone, hunks: Undone, intact: bool) -> Steps[Undone]:
        """The fewest of `hunks` to switch in `start` so that it turns intact, or broken. All of them would do it."""
        found: Undone = frozenset()
        while not found or (yield from self._is_intact(start ^ found)) is (not intact):
            found |= {(yield from self._bisect(start ^ found, sorted(hunks - found), intact, found))}
        return (yield from self._pruned(start, found, intact))

    def _pruned(self, start: Undone, found: Undone, intact: bool) -> Steps[Undone]:
        for hunk in sorted(found):
            if len(found) > 1 and (yield from self._is_intact(start ^ (found - {hunk}))) is intact:
                found -= {hunk}
        self._suspect(found)
        return found

    def _bisect(self, start: Undone, hunks: Sequence[int], intact: bool, found: Undone) -> Steps[int]:
        """Switch the hunks one after the other, and find the one at which the version turns."""

        def version(switched: int) -> Undone:
            return start.symmetric_difference(hunks[:switched])

        tried: set[int] = set()
        while True:
            inner = [self._log_odds(version(at)) if at in tried else 0.0 for at in range(1, len(hunks))]
            chances = _chances([0.0, *accumulate(-odds if intact else odds for odds in inner)])
            likely = _likeliest(chances, self._odds / (self._odds + 1))
            if len(likely) == 1:
                return hunks[likely[0]]
            self._suspect(found.union(hunks[at] for at in _likeliest(chances, CANDIDATE_MASS)))
            below = [0.0, *accumulate(chances)]
            between = range(min(likely) + 1, max(likely) + 1)
            cuts = [at for at in between if at not in tried or self._usable(version(at))]
            if not cuts:
                raise _GiveUp(Conclusion.ERRORS)
            cut = min(cuts, key=lambda at: round(abs(below[at] - 0.5), 9))
            if cut in tried or not self._marks[version(cut)]:
                yield from self._run([version(cut)] * self._runs_for(math.log(3)))
            tried.add(cut)

    def _is_intact(self, version: Undone) -> Steps[Passed]:
        if version in (self._old, _NEW):
            return version == self._old
        while (missing := math.log(self._odds) - abs(self._log_odds(version))) > 0:
            if not self._usable(version):
                return None
            yield from self._run([version] * self._runs_for(missing))
        return self._log_odds(version) > 0

    def _confirm(self, claims: Sequence[tuple[Undone, Undone]]) -> Steps[bool]:
        """Whether fresh pairs show, for every claim, that its first version passes more often than its second."""
        self._bets += 1
        alpha = ALPHA / (self._bets * (self._bets + 1))  # these add up to ALPHA
        pairs: dict[tuple[Undone, Undone], list[tuple[bool, bool]]] = {claim: [] for claim in claims}
        while unsettled := {claim: bet for claim in claims if not (bet := Bet.on(pairs[claim])).won(alpha)}:
            versions = list(dict.fromkeys(version for claim in unsettled for version in claim))
            if not all(map(self._usable, versions)):
                raise _GiveUp(Conclusion.ERRORS)
            if any(map(_is_hopeless, unsettled.values())):
                return False
            count = max(bet.pairs_to_win(alpha, MOST_PAIRS - bet.pairs) for bet in unsettled.values())
            marks = yield from self._run([version for version in versions for _ in range(count)])
            fresh = {version: marks[index * count : (index + 1) * count] for index, version in enumerate(versions)}
            for better, worse in unsettled:
                drawn = zip(fresh[better], fresh[worse], strict=True)
                pairs[better, worse] += [(one, other) for one, other in drawn if one is not None and other is not None]
        return True

    def _run(self, versions: list[Undone]) -> Steps[Sequence[Passed]]:
        self._runs += len(versions)
        if self._runs > MOST_RUNS:
            raise _GiveUp(Conclusion.NOISE)
        marks = yield versions
        for version, mark in zip(versions, marks, strict=True):
            self._marks[version].append(mark)
        return marks

    def _suspect(self, hunks: Undone) -> None:
        if not self._finding.outcome.confirmed:
            self._finding = Finding(Conclusion.UNFINISHED, tuple(sorted(hunks)))

    def _usable(self, version: Undone) -> bool:
        errors = self._marks[version].count(None)
        return errors < MOST_ERRORS or 2 * errors <= len(self._marks[version])

    def _log_odds(self, version: Undone) -> float:
        """That the version is intact rather than broken."""
        for_a_pass, for_a_failure = self._weights()
        return self._marks[version].count(True) * for_a_pass + self._marks[version].count(False) * for_a_failure

    def _runs_for(self, log_odds: float) -> int:
        """The runs after which nothing but passes would give these odds."""
        return math.ceil(log_odds / self._weights()[0])

    def _weights(self) -> tuple[float, float]:
        good, bad = (_rate(self._marks[version]) for version in (self._old, _NEW))
        good = max(good, 2 * LEAST_GAP)
        bad = min(bad, good - LEAST_GAP)
        return math.log(good / bad), math.log((1 - good) / (1 - bad))


def _rate(marks: list[Passed]) -> float:
    return (marks.count(True) + 0.5) / (len(marks) - marks.count(None) + 1)


def _is_hopeless(bet: Bet) -> bool:
    return bet.pairs >= MOST_PAIRS or bet.old_passed - bet.new_passed < LEAST_GAP * bet.pairs


def _chances(logs: Sequence[float]) -> list[float]:
    top = max(logs)
    weights = [math.exp(log - top) for log in logs]
    total = sum(weights)
    return [weight / total for weight in weights]


def _likeliest(chances: Sequence[float], mass: float) -> list[int]:
    """The fewest positions that together have this chance, and any that tie with them."""
    falling = sorted(chances, reverse=True)
    least = falling[sum(total < mass for total in accumulate(falling))]
    return [at for at, chance in enumerate(chances) if chance >= least]
