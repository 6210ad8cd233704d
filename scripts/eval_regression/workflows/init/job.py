"""The job that drafts cases for a target's unguarded rules, and keeps those that prove to guard one."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from eval_regression.codec import digest
from eval_regression.engine.drive import Driver
from eval_regression.engine.scheduler import Engine
from eval_regression.errors import InputError
from eval_regression.results.record import Run
from eval_regression.selection.choices import Choices, starting_folder
from eval_regression.selection.growing import add_cases, suite_to_grow
from eval_regression.selection.lookup import resolve_target
from eval_regression.selection.setup import Setup, set_up_one_version
from eval_regression.suite.load import load_suite
from eval_regression.suite.model import Case, NoCases
from eval_regression.tree import DiskTree
from eval_regression.verdict.evidence import Policy
from eval_regression.versions.git import Repository
from eval_regression.versions.version import Version
from eval_regression.workflows.answer import Answer
from eval_regression.workflows.drafting.drafter import Drafter, NoDrafts
from eval_regression.workflows.drafting.drafts import drafts_of, fairly_chosen
from eval_regression.workflows.drafting.rules import Topic, rules_of
from eval_regression.workflows.dry_run import first_paid_round, plan_answer
from eval_regression.workflows.ending import JobEnd
from eval_regression.workflows.init.proof import WITH_THE_RULE, Candidate, Proof
from eval_regression.workflows.init.report import RuleResult, init_answer
from eval_regression.workflows.job import Session
from eval_regression.workflows.mutation.job import Mutation
from eval_regression.workflows.mutation.search import Fate
from eval_regression.workspace.cache import DraftCache, Drafted, Slot, saved_drafts

DEFAULT_CASES = 8
_ROUNDS = 2


@dataclass
class Guards:
    """What is known so far about which case guards which rule."""

    guarded_before: dict[Topic, str] = field(default_factory=dict)
    """The name of the suite's own case that guards each."""
    candidates: list[Candidate] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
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

    def measure(self, engine: Engine) -> Guards:
        intact = self.setup.new

        def slot(version: Version, case: Case, number: int) -> Slot:
            """By the run's place in the proof."""
            return engine.series("init", case, [version]).slot(2 * number - (version is not intact))

        guards = self._guarded_by_the_suite(engine) if self.setup.runnable else Guards()
        driver = Driver(engine, slot, intact)
        for _ in range(_ROUNDS):
            candidates = [] if engine.meter.stop else self._draft(engine, guards)
            guards.candidates += candidates
            driver.drive(each.batches(intact) for each in candidates)
        driver.forget_unfinished(lambda _: True)
        guards.runs += driver.runs
        return guards

    def conclude(self, measured: Guards, session: Session) -> Answer:
        """A job that was stopped writes nothing. Its trials are cached, so going on loses nothing either."""
        setup = self.setup
        entries = [] if session.stopped else [each.draft.keeping(each.standing) for each in measured.kept]
        if entries:
            entries = add_cases(Path(setup.top), self.suite, setup.target, entries)
        end = JobEnd.of(setup, session, measured.runs, measured.notes)
        return init_answer(end, setup.target, self.suite, entries, list(self._rules(measured)))

    def plan(self) -> Answer:
        """The answer to --dry-run, for the whole job."""
        batch = first_paid_round(self)
        cases = min(self.most, len(self.topics))
        searching = Mutation(self.setup, Policy()).estimate().likely if self.setup.runnable else 0
        runs = searching + cases * len(WITH_THE_RULE) if batch else 0
        cost = batch.each.cost_usd if batch else None
        text = f"Drafting and proving up to {cases} cases takes about {runs} runs"
        text += "." if cost is None else f" (${runs * cost:.2f})."
        text += f" Of those, {searching} find the rules that the suite already guards." if searching else ""
        return plan_answer(self.setup, batch, runs, text if batch else "", {"rules": len(self.topics)})

    def _guarded_by_the_suite(self, engine: Engine) -> Guards:
        mutation = Mutation(self.setup, Policy())
        search, driver = mutation.measure(engine)
        killers = {
            (rule.path, rule.end): self.setup.runnable[finding.case].name
            for index, finding in search.findings().items()
            if finding.fate is Fate.KILLED and finding.case is not None
            if not (rule := mutation.removals[index].rule).parts
        }
        guarded = {each: killers[end] for each in self.topics if (end := (each.rule.path, each.rule.end)) in killers}
        return Guards(guarded, runs=driver.runs)

    def _draft(self, engine: Engine, guards: Guards) -> list[Candidate]:
        unguarded = [each for each in self.topics if not guards.is_guarded(each)]
        count = min(self.most - len(guards.kept), len(unguarded))
        if not count:
            return []
        drafter = Drafter(self.setup, self.setup.new)
        request = drafter.request(self.topics, unguarded, count)
        failed = [each for each in guards.candidates if each.draft.topic in unguarded]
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
                if not guards.candidates:
                    raise
                guards.notes.append(f"There was no second try, because {error}.")
                return []
            if entries is None:
                return []
            cache.put(drafted := Drafted(cases=tuple(entries)))
        tried = {each.draft.id for each in guards.candidates}
        drafts = (each for each in drafts_of(drafted.cases, unguarded) if each.id not in tried)
        chosen = fairly_chosen(drafts, unguarded, self.most - len(guards.kept))
        return [Candidate(draft, draft.case(self.setup)) for draft in chosen]

    def _rules(self, guards: Guards) -> Iterator[RuleResult]:
        for topic in self.topics:
            own = [each for each in guards.candidates if each.draft.topic == topic]
            best = min(own, key=lambda each: list(Proof).index(each.proof), default=None)
            if topic in guards.guarded_before:
                yield RuleResult(topic.aim, Proof.GUARDS, f"by {guards.guarded_before[topic]}, which the suite had")
            else:
                yield RuleResult(topic.aim, best.proof, best.problem) if best else RuleResult(topic.aim, None)


def set_up_init(choices: Choices) -> Init:
    setup = set_up_one_version(choices)
    job = Init(setup, suite_to_grow(Path(setup.top), setup.target, choices.evals))
    if not job.topics:
        raise InputError(f"{setup.target.file}: has no rule to draft a case for; write some below its frontmatter")
    return job


def keep_drafts(iteration: Path, named: str | None, evals: str | None, *, write: bool) -> Answer:
    path, entries = saved_drafts(iteration)
    with Repository(starting_folder(named)) as repository:
        top, tree = repository.root, repository.working_tree()
        target = resolve_target(tree, top, str(top / path))
        if named and resolve_target(tree, top, named) != target:
            raise InputError(f"{iteration}: its cases were drafted for {target.name}; leave out {named}")
    suite = suite_to_grow(top, target, evals)
    present = _prompts(top, suite)
    fresh = [entry for entry in entries if entry["prompt"] not in present]
    if fresh and write:
        fresh = add_cases(top, suite, target, fresh)
    notes = ("The suite already has the prompts of the other cases.",) if len(fresh) < len(entries) else ()
    answer = init_answer(JobEnd(target.name, notes), target, suite, fresh)
    return answer if write else replace(answer, text=f"Would add {len(fresh)} of its cases to {suite}.")


def _prompts(top: Path, suite: str) -> set[str]:
    try:
        return {case.prompt for case in load_suite(DiskTree(top), suite).cases} if (top / suite).exists() else set()
    except NoCases:
        return set()
