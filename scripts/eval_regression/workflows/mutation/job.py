"""Which rules does no eval guard? Remove each in turn, and see whether a case notices."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property

from eval_regression.credentials import Mask
from eval_regression.edit.changes import always_loaded
from eval_regression.edit.rules import changed_rules, find_rules
from eval_regression.engine.scheduler import Engine
from eval_regression.errors import InputError
from eval_regression.results.record import Run, RunCounts
from eval_regression.selection.choices import Choices
from eval_regression.selection.setup import Setup, set_up_comparison, set_up_one_version
from eval_regression.selection.suites import skip_reason
from eval_regression.text import counted, one_line
from eval_regression.trial import Ending, Usage
from eval_regression.verdict.evidence import Policy
from eval_regression.workflows.answer import Answer
from eval_regression.workflows.dry_run import first_paid_round, plan_answer
from eval_regression.workflows.job import ASK_ABOVE_RUNS, Session
from eval_regression.workflows.mutation.mutants import Bench, Removal, plan_removals
from eval_regression.workflows.mutation.probe import Baseline
from eval_regression.workflows.mutation.report import (
    MutantResult,
    MutationResult,
    mutation_json,
    mutation_summary,
    save_mutation,
)
from eval_regression.workflows.mutation.search import Estimate, Fate, Finding, Search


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

    def search(self, baselines: Sequence[Baseline] = ()) -> Search:
        baselines = baselines or [Baseline(len(case.assertions)) for case in self.setup.runnable]
        return Search([each.mutant for each in self.removals], baselines, self.policy)

    def measure(self, engine: Engine) -> tuple[Search, Bench]:
        bench = Bench(engine, self.setup.new, self.removals, self.setup.runnable)
        search = self.search(bench.baselines())
        while draws := search.next_round():
            label = "Running the intact version" if all(draw.mutant is None for draw in draws) else "Trying mutants"
            # Up to here the person may be asked whether to go on, and should know the whole price.
            early = sum(not run.reused for run in bench.all_runs()) <= ASK_ABOVE_RUNS
            runs = bench.run(draws, label, self.scope() if early else "")
            for draw, run in runs.items():
                search.record(draw, run.outcome(self.setup.runnable[draw.case]))
            if len(runs) < len(draws):
                break
        bench.forget_unsettled(search.findings())
        return search, bench

    def scope(self, each: Usage | None = None) -> str:
        """What the whole job may take and, given what one trial has cost, its price."""
        cost = each.cost_usd if each else None
        unguarded, likely, most = (
            counted(runs, "run") + ("" if cost is None else f" (${runs * cost:.2f})")
            for runs in astuple(self.search().estimate())
        )
        return (
            f"Mutating {counted(self.rules, 'rule')} takes about {likely}. The range is {unguarded} to {most}, "
            "and a noisy agent adds about half."
        )

    def plan(self) -> Answer:
        """The answer to --dry-run. The first round alone, as other jobs give it, would be a small part of the bill."""
        batch = first_paid_round(self)
        runs = self.search().estimate() if batch else Estimate()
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
        return Answer(text, mutation_json(MutationResult(name, changed_only=True)))

    def conclude(self, measured: tuple[Search, Bench], session: Session) -> Answer:
        search, bench = measured
        result = MutationResult(
            self.setup.target.name,
            Mask()(tuple(self._mutants(search.findings(), bench))),
            self.changed_only,
            runs=RunCounts.of(bench.all_runs()),
            spent=session.meter.spent,
            notes=(*self.setup.notes, *self._notes(search), *session.notes(self.setup)),
            stopped=session.stopped,
            paused=session.paused,
            folder=session.iteration.folder,
        )
        save_mutation(result, session.iteration.folder)
        return Answer(mutation_summary(result), mutation_json(result), result.exit)

    def _mutants(self, findings: dict[int, Finding], bench: Bench) -> Iterator[MutantResult]:
        loaded = always_loaded(self.setup.new)
        fates: dict[int | None, set[Fate]] = {}
        for index, finding in findings.items():
            fates.setdefault(self.removals[index].mutant.parent, set()).add(finding.fate)
        for index, finding in findings.items():
            rule, parent = self.removals[index].rule, self.removals[index].mutant.parent
            result = MutantResult(
                self.setup.new.repository_path(rule.path),
                *(rule.start, rule.end, rule.text, len(rule.leaves), finding),
                opened=index in fates,
                always_loaded=self.setup.new.repository_path(rule.path) in loaded,
                backed_up=parent is not None
                and findings[parent].fate is Fate.KILLED
                and fates[parent] == {Fate.SURVIVED},
            )
            if finding.case is not None:
                result = replace(result, case=self.setup.runnable[finding.case])
                runs = [*bench.runs(index, finding.case), *bench.runs(None, finding.case)]
                result = replace(result, evidence=_evidence(result, runs))
            yield result

    def _notes(self, search: Search) -> Iterator[str]:
        failing = [
            f"{one_line(case.name, 40)} / {one_line(case.assertions[index].text, 60)}"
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


def _evidence(result: MutantResult, runs: Sequence[Run]) -> str:
    if result.assertion is None:
        return next((run.trial.problem for run in runs if run.trial.problem), "")
    grades = (run.trial.grades[result.assertion.id] for run in runs if run.trial.ending is Ending.FINISHED)
    return next((grade.evidence for grade in grades if not grade.passed), "")
