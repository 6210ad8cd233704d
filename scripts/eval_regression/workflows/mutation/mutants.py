"""From a target's rules to the mutants that the search tries, each with the cases that could notice it."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from eval_regression.codec import digest
from eval_regression.corpus.wording import vocabulary
from eval_regression.edit.changes import files_in_reach
from eval_regression.edit.rules import Rule, without_rule
from eval_regression.engine.scheduler import ANY_PURPOSE, Engine
from eval_regression.engine.trials import Request
from eval_regression.results.record import Run
from eval_regression.suite.checks import Triggered
from eval_regression.suite.model import Case
from eval_regression.versions.version import Version
from eval_regression.workflows.mutation.probe import BASELINE_RUNS, Baseline
from eval_regression.workflows.mutation.search import Draw, Finding, Mutant, Obstacle

_ABOUT = 1 / 3
"""An assertion seems to be about a rule that holds this share of its wording."""
_PROMPT_WEIGHT = 0.5


@dataclass(frozen=True)
class Removal:
    intact: Version
    rule: Rule
    mutant: Mutant

    @cached_property
    def version(self) -> Version:
        return without_rule(self.intact, self.rule)


def plan_removals(intact: Version, rules: Sequence[Rule], cases: Sequence[Case]) -> list[Removal]:
    """Every rule, each section before its parts."""
    removals: list[Removal] = []
    wording = _Wording(rules, cases)

    def add(rule: Rule, able: Sequence[int], parent: int | None) -> None:
        removals.append(Removal(intact, rule, wording.mutant(rule, able, parent)))
        section = len(removals) - 1
        for part in rule.parts:
            add(part, able, section)

    for rule in rules:
        reading = (index for index, case in enumerate(cases) if rule.path in files_in_reach(intact, case.skill))
        add(rule, [index for index in reading if _reads_rules(cases[index])], None)
    return removals


def _reads_rules(case: Case) -> bool:
    """Whether a skill triggers depends on its frontmatter, which no mutant lacks."""
    return not all(isinstance(assertion.check, Triggered) for assertion in case.assertions)


class _Wording:
    """Ranks cases by how much of their wording a rule holds. Rare words count for more."""

    def __init__(self, rules: Sequence[Rule], cases: Sequence[Case]) -> None:
        self._prompts = [vocabulary(case.name, case.prompt, case.expected_output) for case in cases]
        self._assertions = [[vocabulary(each.text, each.criteria) for each in case.assertions] for case in cases]
        texts = [*self._prompts, *(words for case in self._assertions for words in case)]
        texts += [vocabulary(leaf.text) for rule in rules for leaf in rule.leaves]
        spread = Counter(word for words in texts for word in words)
        self._weights = {word: math.log(1 + len(texts) / count) for word, count in spread.items() if len(word) > 2}
        self._totals = {words: self._weight(words) for words in texts}

    def mutant(self, rule: Rule, cases: Sequence[int], parent: int | None) -> Mutant:
        words = vocabulary(rule.text)

        def held(wording: frozenset[str]) -> float:
            return self._weight(wording & words) / (self._totals[wording] or 1)

        shares = {case: list(map(held, self._assertions[case])) for case in cases}
        order = sorted(cases, key=lambda case: -max(shares[case]) - _PROMPT_WEIGHT * held(self._prompts[case]))
        about = next((case for case in order if max(shares[case]) >= _ABOUT), None)
        return Mutant(tuple(order), parent, None if about is None else (about, shares[about].index(max(shares[about]))))

    def _weight(self, words: Iterable[str]) -> float:
        # A plain sum would depend on the order of a set, and each step of a job must rank alike.
        return math.fsum(self._weights.get(word, 0.0) for word in words)


class Bench:
    """Its trials are kept by mutant, which is None for the intact version, and by case."""

    def __init__(self, engine: Engine, intact: Version, removals: Sequence[Removal], cases: Sequence[Case]) -> None:
        self._trials: dict[tuple[int | None, int], list[tuple[Request, Run]]] = {}
        self._engine = engine
        self._removals = removals
        self._intact, self._cases = intact, cases
        # Intact runs are evidence only against the mutants that they were made for. Other jobs screen with them.
        purpose = digest("intact", [(each.rule.path, each.rule.start, each.rule.end) for each in removals])
        self._series = [engine.series(purpose, case, [self._intact], borrow=ANY_PURPOSE) for case in self._cases]

    def baselines(self) -> list[Baseline]:
        """With whatever runs of the intact version earlier jobs have paid for."""
        used = sorted({case for each in self._removals for case in each.mutant.cases})
        wanted = {
            (case, slot): Request(self._intact, self._cases[case], slot)
            for case in used
            for slot in self._series[case].borrowed_slots()[:BASELINE_RUNS]
        }
        for (case, slot), run in self._engine.gather(wanted, "Grading cached runs again").items():
            self._trials.setdefault((None, case), []).append((wanted[case, slot], run))
        return [
            Baseline(len(case.assertions), [run.outcome(case) for run in self.runs(None, index)])
            for index, case in enumerate(self._cases)
        ]

    def run(self, draws: Sequence[Draw], label: str, notice: str) -> dict[Draw, Run]:
        wanted = {draw: self._request(draw) for draw in draws}
        runs = self._engine.gather(wanted, label, notice, further=True)
        for draw, run in runs.items():
            self._trials.setdefault((draw.mutant, draw.case), []).append((wanted[draw], run))
        return runs

    def runs(self, mutant: int | None, case: int) -> list[Run]:
        return [run for _, run in self._trials.get((mutant, case), ())]

    def all_runs(self) -> list[Run]:
        return list({request.slot: run for trials in self._trials.values() for request, run in trials}.values())

    def forget_unsettled(self, findings: dict[int, Finding]) -> None:
        errored = {index for index, finding in findings.items() if finding.obstacle is Obstacle.ERRORS}
        for (mutant, _), trials in self._trials.items():
            if bool(errored) if mutant is None else mutant in errored:
                self._engine.forget_unfinished(trials)

    def _request(self, draw: Draw) -> Request:
        case = self._cases[draw.case]
        version = self._intact if draw.mutant is None else self._removals[draw.mutant].version
        series = self._series[draw.case] if draw.mutant is None else self._engine.series("mutant", case, [version])
        return Request(version, case, series.slot(draw.number + 1), derived=draw.mutant is not None)
