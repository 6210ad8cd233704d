"""--draft: cases for the rules that an edit changes, written and tried before the versions are compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from eval_regression.codec import digest
from eval_regression.engine.scheduler import ANY_PURPOSE, Engine
from eval_regression.engine.trials import Request
from eval_regression.results.denials import forbids
from eval_regression.results.record import Run, RunCounts, Untested
from eval_regression.selection.setup import Setup
from eval_regression.selection.suites import is_chosen
from eval_regression.selection.untested.files import untested_files
from eval_regression.suite.appending import Entry
from eval_regression.suite.checks import Triggered
from eval_regression.suite.model import Assertion, Case
from eval_regression.text import counted, one_line
from eval_regression.trial import Ending
from eval_regression.workflows.drafting.drafter import Drafter
from eval_regression.workflows.drafting.drafts import Draft, drafts_of, fairly_chosen
from eval_regression.workflows.drafting.rules import Topic, rules_of, touched
from eval_regression.workspace.cache import DraftCache, Drafted

DEFAULT_CASES = 5
_FOR_A_DESCRIPTION = 3
"""Two requests that should trigger the skill, and a near miss."""


@dataclass(frozen=True)
class _Tried:
    """A draft, and its first run on the old version."""

    draft: Draft
    case: Case
    run: Run | None

    @property
    def kept(self) -> Case | None:
        """With the assertions that the old version passed. After an error, the comparison says what went wrong."""
        if self.run is None or (self.run.started and self.run.trial.ending is Ending.LOST):
            return self.case
        grades = self.run.trial.grades
        passed = tuple(each for each in self.case.assertions if each.id in grades and grades[each.id].passed)
        return replace(self.case, assertions=passed) if passed else None

    @property
    def failure(self) -> str:
        if self.run and not self.run.started:
            return f"its drafted case cannot run: {self.run.trial.problem}"
        return "the old version did not pass the case that was drafted for it"


class _Drafting:
    """A rule keeps its first cases, whatever else is edited later. Only a newly edited rule needs the drafter again."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.edited = touched(setup.old, setup.new)
        rules = rules_of(setup.old)
        self._topics = [*(each for each in self.edited if each.is_description), *rules]
        self._most = setup.choices.draft_cases or DEFAULT_CASES
        needed = sum(_FOR_A_DESCRIPTION if each.is_description else 1 for each in self.edited)
        self.count = min(self._most, needed) if setup.suites or not self._topics else self._most
        self._drafter = Drafter(setup, setup.old)
        key = digest(self._drafter.identity, self._drafter.request(rules, (), DEFAULT_CASES))
        self._cache = DraftCache(Path(setup.workspace), key)
        self._known = self._cache.get() or Drafted()

    @property
    def is_due(self) -> bool:
        settled = {*self._known.asked, *(entry["rule"] for entry in self._known.cases)}
        wants_more = self.count > (self._known.count or DEFAULT_CASES)
        return self.count > 0 and (not settled or wants_more or any(each.id not in settled for each in self.edited))

    def drafts(self, engine: Engine) -> list[Draft]:
        known = self._known
        request = self._drafter.request(self._topics, self.edited, self.count)
        if self.is_due and (entries := self._drafter.draft(engine, request)):
            covered = {entry["rule"] for entry in known.cases}
            more = (entry for entry in entries if entry["rule"] not in covered)
            asked = (*known.asked, *(each.id for each in self.edited))
            known = Drafted(asked, (*known.cases, *more), max(known.count, self.count))
            self._cache.put(known)
        wanted = self.edited if self.setup.suites else self._topics
        return fairly_chosen(drafts_of(known.cases, wanted), self.edited, self._most)


def with_drafts(engine: Engine, setup: Setup) -> tuple[Setup, list[Entry]]:
    """The set-up with its drafted cases, and those as they would go into a suite."""
    drafting = _Drafting(setup)
    if drafting.is_due:
        engine.forecast("Drafting cases and running both versions", 2 * (drafting.count + len(setup.runnable)))
    drafts = dict(enumerate(drafting.drafts(engine)))
    wanted = {at: _first_run(engine, setup, draft) for at, draft in drafts.items()}
    wanted = {at: each for at, each in wanted.items() if is_chosen(each.case, setup.choices.cases, setup.choices.tags)}
    runs = engine.gather(wanted, "Trying the drafted cases on the old version")
    tried = [_Tried(drafts[at], request.case, runs.get(at)) for at, request in wanted.items()]
    entries = [each.draft.keeping(each.kept.assertions) for each in tried if each.kept]
    return _extended(setup, drafting.edited, tried), entries


def _first_run(engine: Engine, setup: Setup, draft: Draft) -> Request:
    """The comparison borrows this run, so trying a draft that is kept costs nothing more."""
    case = replace(draft.case(setup), file=setup.target.kind.usual_suite(setup.target))
    series = engine.series("draft", case, [setup.old], borrow=ANY_PURPOSE)
    return Request(setup.old, case, next(iter(series.borrowed_slots()), series.slot(1)), "old")


def _extended(setup: Setup, edited: Sequence[Topic], tried: Sequence[_Tried]) -> Setup:
    kept = [each.kept for each in tried if each.kept]
    before, after = (set(untested_files(setup.old, setup.new, [*setup.runnable, *more])) for more in ((), kept))
    return replace(
        setup,
        cases=(*setup.cases, *kept),
        other_runs=RunCounts.of(each.run for each in tried if each.run and not each.kept),
        notes=(*setup.notes, *_notes(setup, tried, kept)),
        untested=(*(each for each in setup.untested if each not in before - after), *_untested(edited, tried)),
    )


def _untested(edited: Sequence[Topic], tried: Sequence[_Tried]) -> Iterator[Untested]:
    for topic in edited:
        own = [each for each in tried if each.draft.topic == topic]
        failed = [each for each in own if each.kept != each.case]
        kept = (assertion for each in own if each.kept for assertion in each.kept.assertions)
        if not own or (failed and not any(map(_asks_for_something, kept))):
            reason = failed[0].failure if own else "no case was drafted for it; --draft-cases allows more"
            yield Untested(f"{topic.aim.place} of the old version ({one_line(topic.aim.text, 50)})", reason)


def _asks_for_something(assertion: Assertion) -> bool:
    """An assertion on what the agent must not do is no stand-in for a dropped one: it passes without the rule too."""
    check = assertion.check
    return check.expected if isinstance(check, Triggered) else not forbids(assertion)


def _notes(setup: Setup, tried: Sequence[_Tried], kept: Sequence[Case]) -> Iterator[str]:
    if not setup.old.files:
        yield "There is no committed version to draft from. To write evals for this one, use `init`."
    if dropped := sum(len(each.case.assertions) for each in tried) - sum(len(case.assertions) for case in kept):
        yield f"The old version did not pass {counted(dropped, 'drafted assertion')}, which the comparison leaves out."
