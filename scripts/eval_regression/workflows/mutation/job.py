"""Which rules does no eval guard? Remove each in turn, and see whether a case notices."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property

from eval_regression.codec import digest
from eval_regression.corpus.matching import vocabulary
from eval_regression.credentials import Mask
from eval_regression.edit.changes import always_loaded, files_in_reach
from eval_regression.edit.rules import Rule, changed_rules, find_rules, without_rule
from eval_regression.edit.traces import cannot_have_seen, hidden_changes
from eval_regression.engine.drive import Batch, Batches, Driver
from eval_regression.engine.scheduler import ANY_PURPOSE, Engine
from eval_regression.engine.trials import Request
from eval_regression.errors import InputError
from eval_regression.selection.choices import Choices
from eval_regression.selection.setup import Setup, set_up_comparison, set_up_one_version
from eval_regression.selection.suites import skip_reason
from eval_regression.suite.checks import Triggered
from eval_regression.suite.model import Case
from eval_regression.text import counted, one_line
from eval_regression.trial import Usage
from eval_regression.verdict.evidence import Policy
from eval_regression.versions.version import Version
from eval_regression.workflows.answer import Answer
from eval_regression.workflows.dry_run import first_paid_round, plan_answer
from eval_regression.workflows.ending import JobEnd
from eval_regression.workflows.job import Session
from eval_regression.workflows.mutation.report import MutantResult, MutationResult
from eval_regression.workflows.mutation.search import (
    BASELINE_RUNS,
    Baseline,
    Estimate,
    Fate,
    Mutant,
    MutantFinding,
    MutantSearch,
    Obstacle,
)
from eval_regression.workspace.cache import Slot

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

    @cached_property
    def hidden(self) -> dict[str, int] | None:
        return hidden_changes(self.intact, self.version)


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


@dataclass(frozen=True)
class Mutation:
    setup: Setup
    policy: Policy
    changed_only: bool = False

    @cached_property
    def removals(self) -> list[Removal]:
        setup = self.setup
        rules = changed_rules(setup.edit) if self.changed_only else find_rules(setup.new)
        return plan_removals(setup.new, rules, setup.runnable)

    @property
    def mutants(self) -> list[Mutant]:
        return [each.mutant for each in self.removals]

    def estimate(self) -> Estimate:
        baselines = [Baseline(len(case.assertions)) for case in self.setup.runnable]
        return MutantSearch(self.mutants, baselines, self.policy).estimate()

    def measure(self, engine: Engine) -> tuple[MutantSearch, Driver]:
        intact, cases = self.setup.new, self.setup.runnable
        # Intact runs are evidence only against the mutants that they were made for. Other jobs screen with them.
        purpose = digest("intact", [(each.rule.path, each.rule.start, each.rule.end) for each in self.removals])
        series = {case.id: engine.series(purpose, case, [intact], borrow=ANY_PURPOSE) for case in cases}

        def slot(version: Version, case: Case, number: int) -> Slot:
            return (series[case.id] if version is intact else engine.series("mutant", case, [version])).slot(number)

        driver = Driver(engine, slot, intact)
        used = [cases[at] for at in sorted({at for each in self.mutants for at in each.cases})]
        cached = (Request(intact, case, at) for case in used for at in series[case.id].borrowed_slots()[:BASELINE_RUNS])
        driver.run(cached, "Grading cached runs again")

        def unseen(mutant: int, case: int) -> int:
            runs, changes = driver.runs_of(intact, cases[case]), self.removals[mutant].hidden
            return len(runs) if changes and all(cannot_have_seen(run.trial, changes) for run in runs) else 0

        outcomes = ([run.outcome(case) for run in driver.runs_of(intact, case)] for case in cases)
        baselines = [Baseline(len(case.assertions), own) for case, own in zip(cases, outcomes, strict=True)]
        search = MutantSearch(self.mutants, baselines, self.policy, unseen)
        driver.drive([self._batches(search)])
        findings = search.findings().items()
        errored = {self._version(at).digest for at, each in findings if each.obstacle is Obstacle.ERRORS}
        driver.forget_unfinished(lambda each: each.version.digest in errored if each.derived else bool(errored))
        return search, driver

    def _batches(self, search: MutantSearch) -> Batches:
        cases, scope = self.setup.runnable, self.scope()
        while draws := search.next_round():
            label = "Running the intact version" if all(draw.mutant is None for draw in draws) else "Trying mutants"
            runs = yield Batch([(self._version(draw.mutant), cases[draw.case]) for draw in draws], label, scope)
            for draw, run in zip(draws, runs, strict=True):
                if run:
                    search.record(draw, run.outcome(cases[draw.case]))

    def _version(self, mutant: int | None) -> Version:
        return self.setup.new if mutant is None else self.removals[mutant].version

    def scope(self, each: Usage | None = None) -> str:
        """What the whole job may take and, given what one trial has cost, its price."""
        cost = each.cost_usd if each else None
        unguarded, likely, most = (
            counted(runs, "run") + ("" if cost is None else f" (${runs * cost:.2f})")
            for runs in astuple(self.estimate())
        )
        return (
            f"Mutating {counted(self.rules, 'rule')} takes about {likely}. The range is {unguarded} to {most}, "
            "and a noisy agent adds about half."
        )

    def plan(self) -> Answer:
        """The answer to --dry-run. The first round alone, as other jobs give it, would be a small part of the bill."""
        batch = first_paid_round(self)
        runs = self.estimate() if batch else Estimate()
        text = f"{self.scope(batch.each)}\nTo spend less, use --changed, --case or --max-runs." if batch else ""
        figures = {"rules": self.rules, "planned_runs_if_unguarded": runs.unguarded, "planned_runs_at_most": runs.most}
        return plan_answer(self.setup, batch, runs.likely, text, figures)

    @property
    def rules(self) -> int:
        return sum(not each.rule.parts for each in self.removals)

    def unchanged(self) -> Answer:
        """The answer when --changed leaves no rule, which takes no trial and no iteration."""
        name = self.setup.target.name
        text = f"The edit adds or changes no rule of {name}. To look further back, pass --base REF."
        return replace(MutationResult(changed_only=True).answer(JobEnd(name)), text=text)

    def conclude(self, measured: tuple[MutantSearch, Driver], session: Session) -> Answer:
        search, driver = measured
        result = MutationResult(Mask()(tuple(self._mutants(search.findings(), driver))), self.changed_only)
        return result.answer(JobEnd.of(self.setup, session, driver.runs, self._notes(search)))

    def _mutants(self, findings: dict[int, MutantFinding], driver: Driver) -> Iterator[MutantResult]:
        intact, loaded = self.setup.new, always_loaded(self.setup.new)
        fates: dict[int | None, set[Fate]] = {}
        for index, finding in findings.items():
            fates.setdefault(self.removals[index].mutant.parent, set()).add(finding.fate)
        killed = {index for index, finding in findings.items() if finding.fate is Fate.KILLED}
        for index, finding in findings.items():
            rule, parent = self.removals[index].rule, self.removals[index].mutant.parent
            case = None if finding.case is None else self.setup.runnable[finding.case]
            runs = [*driver.runs_of(self._version(index), case), *driver.runs_of(intact, case)] if case else []
            yield MutantResult(
                file := intact.repository_path(rule.path),
                rule,
                finding,
                case,
                tuple(run.trial for run in runs),
                opened=index in fates,
                backed_up=parent in killed and fates[parent] == {Fate.SURVIVED},
                always_loaded=file in loaded,
            )

    def _notes(self, search: MutantSearch) -> Iterator[str]:
        failing = [
            f"{one_line(case.name, 40)} / {one_line(case.assertions[index].label, 60)}"
            for case, baseline in zip(self.setup.runnable, search.baselines, strict=True)
            for index in baseline.failing
        ]
        if failing:
            yield f"These fail on the intact version, so they guard nothing: {'; '.join(failing)}."
        yield from (f"{case.name} was skipped: {why}." for case in self.setup.cases if (why := skip_reason(case)))
        if self.setup.partial:
            yield "Only part of the suite ran, so another case may guard a survivor."


def set_up_mutation(choices: Choices, policy: Policy, changed_only: bool) -> Mutation:
    setup = set_up_comparison(choices) if changed_only else set_up_one_version(choices)
    if not setup.runnable:
        reason = skip_reason(setup.cases[0])
        raise InputError(f"{setup.suites[0]}: no case can run (the first because {reason}); mend the suite")
    job = Mutation(setup, policy, changed_only)
    if not job.removals and not changed_only:
        raise InputError(f"{setup.target.path or '.'}: no rule to remove; it needs UTF-8 text below its frontmatter")
    return job
