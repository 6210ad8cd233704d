"""The job that drafts cases for a target's unguarded rules, and keeps those that prove to guard one.

An assertion must pass with the rule and fail without it, twice each. The runs alternate and stop at the first that
leaves no assertion standing, so a bad draft costs one or two.
"""

import itertools
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from enum import Enum
from functools import cached_property
from pathlib import Path

from eval_regression.edit.rules import without_rule
from eval_regression.engine.scheduler import Batches, Driver, Engine, Round
from eval_regression.messages import Exit, InputError, counted, program
from eval_regression.reports.sections import Item, Section
from eval_regression.reports.summary import Answer
from eval_regression.results.record import Run
from eval_regression.selection.choices import Choices, resolve_target, starting_folder
from eval_regression.selection.setup import set_up_one_version
from eval_regression.selection.suites import add_cases, suite_to_grow
from eval_regression.suite.appending import Entry
from eval_regression.suite.load import load_suite
from eval_regression.suite.model import Aim, Assertion, Case, NoCases
from eval_regression.tree import DiskTree
from eval_regression.verdict.evidence import Policy
from eval_regression.versions.git import Repository
from eval_regression.versions.targets import Target
from eval_regression.versions.version import Version
from eval_regression.workflows.drafting.drafter import Draft, Drafter, NoDrafts, Topic, rules_of
from eval_regression.workflows.job import JobEnd, OnOneTarget, Session, first_paid_round, plan_answer
from eval_regression.workflows.mutation.job import Mutation
from eval_regression.workflows.mutation.search import Fate
from eval_regression.workspace.cache import Slot, saved_drafts

DEFAULT_CASES = 8
_ROUNDS = 2
_HEADINGS = {
    "guarded": "Guarded",
    "obeyed": "Obeyed without being told (or the case was too easy)",
    "unguarded": "Not guarded",
}
WITH_THE_RULE = (False, True, False, True)
"""For each run in turn. With one run of each, a quarter of the assertions that pass on a coin's toss would be kept."""


class Proof(Enum):
    """The most telling comes first. A value says what is wrong with the draft."""

    GUARDS = ""
    OBEYED = "the drafted case passes without the rule too"
    FAILS = "the drafted case does not always pass with the rule in place"
    ERROR = "a run of the drafted case failed: "
    OPEN = "the job stopped before its case was proven"


_RuleResult = tuple[Aim, Proof | None, str]  # a rule, its best proof if a case was drafted for it, and the details


@dataclass
class Candidate:
    draft: Draft
    case: Case
    runs: list[Run] = field(default_factory=list)

    def batches(self, intact: Version) -> Batches:
        while self.proof is Proof.OPEN:
            with_it = WITH_THE_RULE[len(self.runs)]
            version = intact if with_it else without_rule(intact, self.draft.topic.rule)
            runs = yield [(version, self.case)], Round(f"Trying the drafts with{'' if with_it else 'out'} their rules")
            self.runs += filter(None, runs)

    @property
    def standing(self) -> list[Assertion]:
        runs = list(zip(self.runs, WITH_THE_RULE, strict=False))
        assertions = self.case.assertions
        return [each for each in assertions if all(run.trial.grades[each.id].passed == wanted for run, wanted in runs)]

    @property
    def proof(self) -> Proof:
        if not all(run.trial.finished for run in self.runs):
            return Proof.ERROR
        if not self.standing:
            without = [run for run, with_it in zip(self.runs, WITH_THE_RULE, strict=False) if not with_it]
            obeyed = any(grade.passed for run in without for grade in run.trial.grades.values())
            return Proof.OBEYED if obeyed else Proof.FAILS
        return Proof.GUARDS if len(self.runs) == len(WITH_THE_RULE) else Proof.OPEN

    @property
    def problem(self) -> str:
        return self.proof.value + (self.runs[-1].trial.problem if self.proof is Proof.ERROR else "")


@dataclass
class Guards:
    guarded_before: dict[Topic, str] = field(default_factory=dict)
    candidates: list[Candidate] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def kept(self) -> list[Candidate]:
        return [each for each in self.candidates if each.proof is Proof.GUARDS]

    def result(self, topic: Topic) -> _RuleResult:
        if topic in self.guarded_before:
            return topic.aim, Proof.GUARDS, f"by {self.guarded_before[topic]}, which the suite had"
        own = [each for each in self.candidates if each.draft.topic == topic]
        best = min(own, key=lambda each: list(Proof).index(each.proof), default=None)
        return (topic.aim, best.proof, best.problem) if best else (topic.aim, None, "")


@dataclass(frozen=True)
class Init(OnOneTarget):
    suite: str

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
        return _answer(end, setup.target, self.suite, entries, list(map(measured.result, self.topics)))

    def estimate(self) -> Answer:
        batch = first_paid_round(self.setup, self.measure)
        cases = min(self.most, len(self.topics))
        searching = Mutation(self.setup, Policy()).runs_needed().likely if self.setup.runnable else 0
        runs = searching + cases * len(WITH_THE_RULE) if batch else 0
        cost = batch.each.cost_usd if batch else None
        text = f"Drafting and proving up to {cases} cases takes about {runs} runs"
        text += "." if cost is None else f" (${runs * cost:.2f})."
        text += f" Of those, {searching} find the rules that the suite already guards." if searching else ""
        return plan_answer(self.setup, batch, runs, text if batch else "", {"rules": len(self.topics)})

    def _guarded_by_the_suite(self, engine: Engine) -> Guards:
        mutation = Mutation(self.setup, Policy())
        search, driver = mutation.measure(engine)
        killed = {index: each.case for index, each in search.findings().items() if each.fate is Fate.KILLED}
        rules = ((mutation.removals[index].rule, case) for index, case in killed.items() if case is not None)
        killers = {(rule.path, rule.end): self.setup.runnable[case].name for rule, case in rules if not rule.parts}
        guarded = {each: killers[end] for each in self.topics if (end := (each.rule.path, each.rule.end)) in killers}
        return Guards(guarded, runs=driver.runs)

    def _draft(self, engine: Engine, guards: Guards) -> list[Candidate]:
        unguarded = [each for each in self.topics if guards.result(each)[1] is not Proof.GUARDS]
        count = min(self.most - len(guards.kept), len(unguarded))
        if not count:
            return []
        drafter = Drafter(self.setup, self.setup.new)
        request = drafter.request(self.topics, unguarded, count)
        failed = [each for each in guards.candidates if each.draft.topic in unguarded]
        if failed:
            request["tried"] = [
                {"rule": it.draft.topic.id, "prompt": it.case.prompt, "problem": it.problem} for it in failed
            ]
        forecast = Round("Drafting and proving cases", runs=count * len(WITH_THE_RULE), forecast=True)
        try:
            entries = drafter.draft(engine, request, forecast) or ()
        except NoDrafts as error:
            if not guards.candidates:
                raise
            guards.notes.append(f"There was no second try, because {error}.")
            return []
        topics, tried = {each.id: each for each in unguarded}, {each.draft.id for each in guards.candidates}
        drafts = (Draft(topics[entry["rule"]], entry) for entry in entries if entry["rule"] in topics)
        untried = {draft.id: draft for draft in drafts if draft.id not in tried}
        turns: dict[Topic, Iterator[int]] = defaultdict(itertools.count)  # each rule gets a case before any gets two
        chosen = sorted(untried.values(), key=lambda draft: next(turns[draft.topic]))[: self.most - len(guards.kept)]
        return [Candidate(draft, draft.case(self.setup)) for draft in chosen]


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
    present: set[str] = set()
    with suppress(NoCases):
        if (top / suite).exists():
            present = {case.prompt for case in load_suite(DiskTree(top), suite).cases}
    fresh = [entry for entry in entries if entry["prompt"] not in present]
    if fresh and write:
        fresh = add_cases(top, suite, target, fresh)
    notes = ("The suite already has the prompts of the other cases.",) if len(fresh) < len(entries) else ()
    answer = _answer(JobEnd(target.name, notes), target, suite, fresh)
    return answer if write else replace(answer, text=f"Would add {len(fresh)} of its cases to {suite}.")


def _answer(end: JobEnd, target: Target, suite: str, added: list[Entry], rules: Sequence[_RuleResult] = ()) -> Answer:
    def status(proof: Proof | None) -> str:
        return "guarded" if proof is Proof.GUARDS else "obeyed" if proof is Proof.OBEYED else "unguarded"

    title = f"Added {counted(len(added), 'model-drafted case')} to {suite}."
    if not added:
        title = "Nothing is written yet." if end.stopped else f"No case was added to {suite}."
    proven = ["Each passed twice with its rule in place, and failed twice without it."] if added and rules else []
    sections = [Section(lines=[*proven, *end.lines])]
    for name, heading in _HEADINGS.items():
        own = sorted((each for each in rules if status(each[1]) == name), key=lambda each: each[1] is None)
        items = [Item(aim.place, aim.text, "" if proof is Proof.OBEYED else detail) for aim, proof, detail in own]
        sections.append(Section(f"{heading}: {len(own)} of {counted(len(rules), 'rule')}", items=items))
    if added:
        command = f"{program()} run {shlex.quote(target.path or '.')}"
        sections.append(Section(lines=[f"Read the cases, and commit them. After your next edit: {command}"]))
    listed = [{**asdict(aim), "status": status(proof), "detail": detail} for aim, proof, detail in rules]
    proofs = {proof for _, proof, _ in rules}
    has_nothing = bool(proofs) and not added and (Proof.GUARDS not in proofs or Proof.ERROR in proofs)
    code = Exit.INCONCLUSIVE if end.stopped or has_nothing else Exit.OK
    return end.answer("init", title, sections, {"suite": suite, "cases": added, "rules": listed}, code)
