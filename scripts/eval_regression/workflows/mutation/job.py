"""Which rules does no eval guard? Remove each in turn, and see whether a case notices."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any

from eval_regression.codec import digest, picked
from eval_regression.collecting import by_key
from eval_regression.corpus.matching import vocabulary
from eval_regression.credentials import Mask
from eval_regression.edit.changes import always_loaded, files_in_reach
from eval_regression.edit.rules import BYTES_PER_TOKEN, Rule, changed_rules, find_rules, without_rule
from eval_regression.edit.traces import cannot_have_seen, hidden_changes
from eval_regression.engine.scheduler import ANY_PURPOSE, Batches, Driver, Engine, Round
from eval_regression.engine.trials import Request
from eval_regression.messages import Exit, InputError, counted, one_line
from eval_regression.reports.sections import ROWS_SHOWN, Item, Section
from eval_regression.reports.summary import Answer
from eval_regression.reports.wording import percent, tally
from eval_regression.selection.choices import Choices
from eval_regression.selection.setup import set_up_comparison, set_up_one_version
from eval_regression.suite.checks import Triggered
from eval_regression.suite.model import Assertion, Case
from eval_regression.tree import RepoPath
from eval_regression.trial import Trial
from eval_regression.verdict.evidence import Policy
from eval_regression.versions.version import Version
from eval_regression.workflows.job import JobEnd, OnOneTarget, Session, first_paid_round, plan_answer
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


@dataclass(frozen=True)
class MutantResult:
    file: RepoPath
    rule: Rule
    finding: MutantFinding
    case: Case | None
    assertion: Assertion | None
    """The one that dropped; None also when the drop is that the agent stopped finishing."""
    evidence: str
    """From a run that failed or errored."""
    opened: bool
    """A section whose parts have results of their own."""
    backed_up: bool
    """Its section was killed, yet none of that section's parts was."""
    tokens: int
    """What it adds to every conversation."""

    @property
    def explanation(self) -> str:
        name, drop, obstacle = self.case.name if self.case else "", self.finding.drop, self.finding.obstacle
        if drop:
            what = one_line(self.assertion.label, 90) if self.assertion else "the agent finishes"
            counts = f"{name} / {what}: {tally(drop.intact)} with the rule, {tally(drop.mutant)} without"
            return f"{counts}; neither confirmed nor cleared" if obstacle else counts
        if obstacle is Obstacle.ERRORS:
            return f"case {name} gave no result: {self.evidence}"
        if obstacle is Obstacle.FAILING:
            return f"case {name} fails with the rule in place too; mend that first"
        if obstacle is Obstacle.STOPPED:
            return "the run stopped before it was settled"
        if self.finding.unseen:
            return "no case makes the agent read it"
        return "its whole section is noticed, so another rule there may say the same" if self.backed_up else ""

    def item(self) -> Item:
        rule, count = self.rule, len(self.rule.leaves)
        place = f"{self.file}:{rule.start}" + (f"-{rule.end}" if rule.end > rule.start else "")
        evidence = f" ({one_line(self.evidence, 400)})" if self.finding.drop and self.evidence else ""
        return Item(place + (f" ({count} rules)" if count > 1 else ""), rule.text, self.explanation + evidence)

    def to_json(self) -> dict[str, Any]:
        killer, obstacle = self.case if self.finding.fate is Fate.KILLED else None, self.finding.obstacle
        return {
            **picked(self, "file", "tokens", "opened"),
            **picked(self.rule, "start", "end", "text"),
            "status": self.finding.fate.value,
            "killed_by": killer.id if killer else None,
            "assertion": self.assertion.id if killer and self.assertion else None,
            "obstacle": obstacle.value if obstacle else None,
            "explanation": self.explanation or None,
            "rules": len(self.rule.leaves),
        }


def mutation_answer(end: JobEnd, mutants: Sequence[MutantResult], changed_only: bool) -> Answer:
    """Survivors are a finding to read, not a gate. Every rule is in exactly one mutant that was not opened."""
    having = {fate: [each for each in mutants if each.finding.fate is fate and not each.opened] for fate in Fate}
    counts = {fate.value: sum(len(each.rule.leaves) for each in having[fate]) for fate in Fate}
    killed, survived, untested = counts.values()
    total, tokens = sum(counts.values()), sum(each.tokens for each in having[Fate.SURVIVED])
    rules = counted(total, "changed rule" if changed_only else "rule")
    guarded = killed / total if total > untested else None
    share = f"{'at least ' if untested else ''}{killed} of {rules} ({percent(guarded)})"
    figures = [
        f"Target:   {end.target}",
        f"Guarded:  {f'unknown: none of {rules} could be judged' if guarded is None else share}",
        f"Rules:    {killed} killed, {survived} survived, {untested} untested",
    ]
    if tokens:
        figures.append(f"The lines that no eval guards cost about {counted(tokens, 'token')} in every conversation.")
    items = {fate: [each.item() for each in having[fate]] for fate in Fate}
    sections = [
        Section(lines=[*figures, *end.lines]),
        Section("SURVIVED (no eval noticed when it was removed):", items=items[Fate.SURVIVED], shown=ROWS_SHOWN),
        Section("Untested:", items=items[Fate.UNTESTED]),
        Section("Killed:", items=items[Fate.KILLED]),
    ]
    title = f"{untested} of {rules} could not be judged." if untested else "Every rule is guarded."
    if survived:
        title = f"No eval notices the loss of {survived} of {rules}."
        advice = "Each survivor needs an eval that fails without it, or else the agent does not need that rule."
        sections.append(Section(lines=[advice, "`init` drafts cases for such rules."]))
    fields = {"guarded": guarded, "rules": counts, "unguarded_tokens": tokens, "changed_only": changed_only}
    document = {**fields, "mutants": [each.to_json() for each in mutants]}
    return end.answer("mutation", title, sections, document, Exit.INCONCLUSIVE if untested else Exit.OK)


_ABOUT = 1 / 3  # an assertion seems to be about a rule that holds this share of its wording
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


def _plan_removals(intact: Version, rules: Sequence[Rule], cases: Sequence[Case]) -> list[Removal]:
    removals: list[Removal] = []
    wording = _Wording(rules, cases)

    def add(rule: Rule, able: Sequence[int], parent: int | None) -> None:
        section = len(removals)
        removals.append(Removal(intact, rule, wording.mutant(rule, able, parent)))
        for part in rule.parts:
            add(part, able, section)

    # Whether a skill triggers depends on its frontmatter, which no mutant lacks.
    reading = [at for at, case in enumerate(cases) if any(not isinstance(a.check, Triggered) for a in case.assertions)]
    for rule in rules:
        add(rule, [at for at in reading if rule.path in files_in_reach(intact, cases[at].skill)], None)
    return removals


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
class Mutation(OnOneTarget):
    policy: Policy
    changed_only: bool = False

    @cached_property
    def removals(self) -> list[Removal]:
        setup = self.setup
        rules = changed_rules(setup.edit) if self.changed_only else find_rules(setup.new)
        return _plan_removals(setup.new, rules, setup.runnable)

    @property
    def mutants(self) -> list[Mutant]:
        return [each.mutant for each in self.removals]

    def runs_needed(self) -> Estimate:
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
        driver.run(cached, Round("Grading cached runs again"))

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
        cases, notice = self.setup.runnable, self._size()
        while draws := search.next_round():
            label = "Running the intact version" if all(draw.mutant is None for draw in draws) else "Trying mutants"
            runs = yield [(self._version(draw.mutant), cases[draw.case]) for draw in draws], Round(label, notice)
            for draw, run in zip(draws, runs, strict=True):
                if run:
                    search.record(draw, run.outcome(cases[draw.case]))

    def _version(self, mutant: int | None) -> Version:
        return self.setup.new if mutant is None else self.removals[mutant].version

    def _size(self, cost: float | None = None) -> str:
        """What the whole job may take and, given what one trial has cost, its price."""
        sizes = astuple(self.runs_needed())
        unguarded, likely, most = (counted(n, "run") + ("" if cost is None else f" (${n * cost:.2f})") for n in sizes)
        spread = f"The range is {unguarded} to {most}, and a noisy agent adds about half."
        return f"Mutating {counted(self.rules, 'rule')} takes about {likely}. {spread}"

    def estimate(self) -> Answer:
        """The first round alone, as other jobs give it, would be a small part of the bill."""
        batch = first_paid_round(self.setup, self.measure)
        runs = self.runs_needed() if batch else Estimate()
        choices = self.setup.choices
        given = {"--changed": self.changed_only, "--case": choices.cases, "--max-runs": choices.budget.max_runs}
        *others, last = [flag for flag, value in given.items() if not value] or ["a lower --max-runs"]
        cheaper = f"{', '.join(others)} or {last}" if others else last
        text = f"{self._size(batch.each.cost_usd)}\nTo spend less, use {cheaper}." if batch else ""
        figures = {"rules": self.rules, "planned_runs_if_unguarded": runs.unguarded, "planned_runs_at_most": runs.most}
        return plan_answer(self.setup, batch, runs.likely, text, figures)

    @property
    def rules(self) -> int:
        return sum(not each.rule.parts for each in self.removals)

    def unchanged(self) -> Answer:
        """The answer when --changed leaves no rule, which takes no trial and no iteration."""
        name = self.setup.target.name
        base = "give --base an earlier commit" if self.setup.choices.base else "pass --base REF"
        text = f"The edit adds or changes no rule of {name}. To look further back, {base}."
        return replace(mutation_answer(JobEnd(name), (), changed_only=True), text=text)

    def conclude(self, measured: tuple[MutantSearch, Driver], session: Session) -> Answer:
        search, driver = measured
        end = JobEnd.of(self.setup, session, driver.runs, self._notes(search))
        return mutation_answer(end, Mask()(tuple(self._mutants(search.findings(), driver))), self.changed_only)

    def _mutants(self, findings: dict[int, MutantFinding], driver: Driver) -> Iterator[MutantResult]:
        intact, loaded = self.setup.new, always_loaded(self.setup.new)
        fates = by_key((self.removals[index].mutant.parent, finding.fate) for index, finding in findings.items())
        killed = {index for index, finding in findings.items() if finding.fate is Fate.KILLED}
        for index, finding in findings.items():
            rule, parent = self.removals[index].rule, self.removals[index].mutant.parent
            case = None if finding.case is None else self.setup.runnable[finding.case]
            runs = [*driver.runs_of(self._version(index), case), *driver.runs_of(intact, case)] if case else []
            assertion = next(iter(case.assertions[finding.drop.question :]), None) if case and finding.drop else None
            evidence = _evidence([run.trial for run in runs], assertion)
            backed_up = parent in killed and set(fates[parent]) == {Fate.SURVIVED}
            file = intact.repository_path(rule.path)
            tokens = math.ceil(len(rule.text.encode(errors="replace")) / BYTES_PER_TOKEN) if file in loaded else 0
            yield MutantResult(file, rule, finding, case, assertion, evidence, index in fates, backed_up, tokens)

    def _notes(self, search: MutantSearch) -> Iterator[str]:
        cases = zip(self.setup.runnable, search.baselines, strict=True)
        found = ((case.name, case.assertions[index].label) for case, baseline in cases for index in baseline.failing)
        failing = [f"{one_line(name, 40)} / {one_line(label, 60)}" for name, label in found]
        if failing:
            yield f"These fail on the intact version, so they guard nothing: {'; '.join(failing)}."
        yield from (f"{case.name} was skipped: {why}." for case in self.setup.cases if (why := case.skip_reason))
        if self.setup.partial:
            yield "Only part of the suite ran, so another case may guard a survivor."


def _evidence(trials: Sequence[Trial], assertion: Assertion | None) -> str:
    if assertion is None:
        return next((trial.problem for trial in trials if trial.problem), "")
    grades = (trial.grades[assertion.id] for trial in trials if trial.finished)
    return next((grade.evidence for grade in grades if not grade.passed), "")


def set_up_mutation(choices: Choices, policy: Policy, changed_only: bool) -> Mutation:
    setup = set_up_comparison(choices) if changed_only else set_up_one_version(choices)
    if not setup.runnable:
        reason = setup.cases[0].skip_reason
        raise InputError(f"{setup.suites[0]}: no case can run (the first because {reason}); mend the suite")
    job = Mutation(setup, policy, changed_only)
    if not job.removals and not changed_only:
        raise InputError(f"{setup.target.path or '.'}: no rule to remove; it needs UTF-8 text below its frontmatter")
    return job
