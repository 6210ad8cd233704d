"""The job that drafts cases for a target's unguarded rules, and keeps those that prove to guard one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from eval_regression.codec import digest
from eval_regression.engine.scheduler import Engine
from eval_regression.engine.trials import Request
from eval_regression.errors import InputError
from eval_regression.results.record import Run, RunCounts
from eval_regression.selection.choices import Choices
from eval_regression.selection.growing import add_cases, suite_to_grow
from eval_regression.selection.setup import Setup, set_up_one_version
from eval_regression.verdict.evidence import Policy
from eval_regression.workflows.answer import Answer
from eval_regression.workflows.drafting.drafter import Drafter, NoDrafts
from eval_regression.workflows.drafting.drafts import drafts_of, fairly_chosen
from eval_regression.workflows.drafting.rules import Topic, rules_of
from eval_regression.workflows.dry_run import first_paid_round, plan_answer
from eval_regression.workflows.init.proof import WITH_THE_RULE, Candidate, Proof
from eval_regression.workflows.init.report import InitResult, RuleResult, init_answer
from eval_regression.workflows.job import Session
from eval_regression.workflows.mutation.job import Mutation
from eval_regression.workflows.mutation.search import Fate
from eval_regression.workspace.cache import DraftCache, Drafted

DEFAULT_CASES = 8
_ROUNDS = 2


@dataclass
class Progress:
    guarded_before: dict[Topic, str] = field(default_factory=dict)
    """The name of the suite's own case that guards each."""
    candidates: list[Candidate] = field(default_factory=list)
    suite_runs: list[Run] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def kept(self) -> list[Candidate]:
        return [each for each in self.candidates if each.proof is Proof.GUARDS]

    def is_guarded(self, topic: Topic) -> bool:
        return topic in self.guarded_before or any(each.draft.topic == topic for each in self.kept)


@dataclass(frozen=True)
class Init:
    setup: Setup
    suite: str
    """The file that takes the cases."""

    @cached_property
    def topics(self) -> list[Topic]:
        return rules_of(self.setup.new)

    @property
    def most(self) -> int:
        return self.setup.choices.draft_cases or DEFAULT_CASES

    def measure(self, engine: Engine) -> Progress:
        progress = self._guarded_by_the_suite(engine) if self.setup.runnable else Progress()
        for _ in range(_ROUNDS):
            candidates = [] if engine.meter.stop else self._draft(engine, progress)
            progress.candidates += candidates
            self._prove(engine, candidates)
        return progress

    def conclude(self, measured: Progress, session: Session) -> Answer:
        """A job that was stopped writes nothing. Its trials are cached, so going on loses nothing either."""
        setup = self.setup
        entries = [] if session.stopped else [each.draft.keeping(each.standing) for each in measured.kept]
        if entries:
            entries = add_cases(Path(setup.top), self.suite, setup.target, entries)
        result = InitResult(
            setup.target,
            self.suite,
            entries,
            rules=list(self._rules(measured)),
            runs=RunCounts.of([*measured.suite_runs, *(run for each in measured.candidates for run in each.runs)]),
            spent=session.meter.spent,
            notes=(*measured.notes, *session.notes(setup)),
            stopped=session.stopped,
            folder=session.iteration.folder,
        )
        return init_answer(result)

    def plan(self) -> Answer:
        """The answer to --dry-run, for the whole job."""
        batch = first_paid_round(self)
        cases = min(self.most, len(self.topics))
        searching = Mutation(self.setup, Policy()).search().estimate().likely if self.setup.runnable else 0
        runs = searching + cases * len(WITH_THE_RULE) if batch else 0
        cost = batch.each.cost_usd if batch else None
        text = f"Drafting and proving up to {cases} cases takes about {runs} runs"
        text += "." if cost is None else f" (${runs * cost:.2f})."
        text += f" Of those, {searching} find the rules that the suite already guards." if searching else ""
        return plan_answer(self.setup, batch, runs, text if batch else "", {"rules": len(self.topics)})

    def _guarded_by_the_suite(self, engine: Engine) -> Progress:
        mutation = Mutation(self.setup, Policy())
        search, bench = mutation.measure(engine)
        killers = {
            (rule.path, rule.end): self.setup.runnable[finding.case].name
            for index, finding in search.findings().items()
            if finding.fate is Fate.KILLED and finding.case is not None
            if not (rule := mutation.removals[index].rule).parts
        }
        guarded = {each: killers[end] for each in self.topics if (end := (each.rule.path, each.rule.end)) in killers}
        return Progress(guarded, suite_runs=list(bench.all_runs()))

    def _draft(self, engine: Engine, progress: Progress) -> list[Candidate]:
        unguarded = [each for each in self.topics if not progress.is_guarded(each)]
        count = min(self.most - len(progress.kept), len(unguarded))
        if not count:
            return []
        drafter = Drafter(self.setup, self.setup.new)
        request = drafter.request(self.topics, unguarded, count)
        failed = [each for each in progress.candidates if each.draft.topic in unguarded]
        if failed:
            request["tried"] = [
                {"rule": each.draft.topic.id, "prompt": each.case.prompt, "problem": each.problem} for each in failed
            ]
        cache = DraftCache(Path(self.setup.workspace), digest(drafter.identity, request))
        if (drafted := cache.get()) is None:
            engine.forecast("Drafting and proving cases", count * len(WITH_THE_RULE))
            try:
                entries = drafter.draft(engine, request)
            except NoDrafts as error:
                if not progress.candidates:
                    raise
                progress.notes.append(f"There was no second try, because {error}.")
                return []
            if entries is None:
                return []
            cache.put(drafted := Drafted(cases=tuple(entries)))
        tried = {each.draft.id for each in progress.candidates}
        drafts = (each for each in drafts_of(drafted.cases, unguarded) if each.id not in tried)
        chosen = fairly_chosen(drafts, unguarded, self.most - len(progress.kept))
        return [Candidate(draft, draft.case(self.setup)) for draft in chosen]

    def _prove(self, engine: Engine, candidates: Sequence[Candidate]) -> None:
        for number, with_the_rule in enumerate(WITH_THE_RULE, 1):
            wanted = {}
            for at, each in enumerate(candidates):
                if each.proof is Proof.OPEN and len(each.runs) == number - 1:
                    version = each.version(self.setup.new, with_the_rule)
                    slot = engine.series("init", each.case, [version]).slot(number)
                    wanted[at] = Request(version, each.case, slot, derived=not with_the_rule)
            label = f"Trying the drafts {'with' if with_the_rule else 'without'} their rules"
            for at, run in engine.gather(wanted, label).items():
                candidates[at].runs.append(run)

    def _rules(self, progress: Progress) -> Iterator[RuleResult]:
        for topic in self.topics:
            own = [each for each in progress.candidates if each.draft.topic == topic]
            best = min(own, key=lambda each: list(Proof).index(each.proof), default=None)
            if topic in progress.guarded_before:
                yield RuleResult(topic.aim, Proof.GUARDS, f"by {progress.guarded_before[topic]}, which the suite had")
            else:
                yield RuleResult(topic.aim, best.proof, best.problem) if best else RuleResult(topic.aim, None)


def set_up_init(choices: Choices) -> Init:
    setup = set_up_one_version(choices)
    job = Init(setup, suite_to_grow(Path(setup.top), setup.target, choices.evals))
    if not job.topics:
        raise InputError(f"{setup.target.file}: has no rule to draft a case for; write some below its frontmatter")
    return job
