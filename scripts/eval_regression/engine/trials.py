"""Getting one graded trial: from the cache if it is there, or else from the crew, with retries."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from enum import Enum
from functools import cache
from typing import TypeVar

from eval_regression.codec import digest
from eval_regression.credentials import Mask
from eval_regression.edit.changes import files_in_reach
from eval_regression.edit.traces import held_at, reads_beyond_reach
from eval_regression.engine.identity import grade_keys, inputs_hash, trial_keys
from eval_regression.engine.spending import Meter, StopCause, Throttle
from eval_regression.grading.grade import GradingRequest, UnusableReply, corrected, require_offered, run_checks
from eval_regression.grading.judges import HeadlessJudge, Judge, SubagentJudge
from eval_regression.grading.transcript import once_hidden
from eval_regression.messages import InputError
from eval_regression.results.record import Run
from eval_regression.runners.base import DoesNotLoad, FatalFault, Fault, PassingFault, RateLimited, Runner
from eval_regression.runners.claude.cli import DEFAULT_JUDGE_MODEL
from eval_regression.runners.claude.requests import seen_in_stored
from eval_regression.runners.claude.sandbox import sandbox_problem
from eval_regression.runners.kinds import RUNNERS, Site
from eval_regression.suite.model import Assertion, Case
from eval_regression.trial import Ending, Grade, Seen, Transcript, Trial, Usage
from eval_regression.versions.version import Version
from eval_regression.workspace.cache import CachedTrial, Slot, TrialCache

T = TypeVar("T")

_PAUSES = (1.0, 3.0)  # Seconds before each retry. Claude Code also retries once by itself, and obeys `retry-after`.
_PAUSES_UNDER_A_RATE_LIMIT = (1.0, 2.0, 4.0, 8.0, 15.0, 30.0)
"""They add up to a minute, which is how long such limits usually last."""
_CASES_LOST_IN_A_ROW = 3


class Crew:
    """One row of `RUNNERS`, and the judge that goes with it. Each is built when it is first needed."""

    def __init__(self, name: str, site: Site, in_dollars: bool = False) -> None:
        self.name, self.kind, self.site = name, RUNNERS[name], site
        self._in_dollars = in_dollars
        self._runner: Callable[[Callable[[Site], Runner]], Runner] = cache(lambda build: build(site))
        self._judge = cache(lambda: HeadlessJudge(site))

    def check(self, cases: Sequence[Case]) -> None:
        """Fail before anything is written or paid for if an agent is needed and cannot work."""
        site, options = self.site, self.site.options
        if site.agent:
            site.agent.check(options)
            if self._in_dollars and (problem := site.agent.budget_problem(options.model)):
                raise InputError(problem)
        if self.kind.needs_login or (not options.judge_command and any(case.needs_judge for case in cases)):
            site.require_judge()
        is_used = options.sandbox and (self.kind.needs_login or any(case.check_commands for case in cases))
        if is_used and (problem := sandbox_problem(site.cli.path)):
            raise InputError(problem)

    def runner(self, case: Case, trial: str = "") -> Runner:
        """`trial` is a name that only this trial has."""
        build = (case.folder and self.kind.for_case_folders) or self.kind.build
        if self.kind.in_session:
            return build(replace(self.site, jobs=self.site.jobs / f"run-{trial}"))
        return self._runner(build)

    def judge(self, trial: str = "") -> Judge:
        if self.kind.in_session and not self.site.options.judge_command:
            return SubagentJudge(self.site.jobs / f"grade-{trial}", self.site.options.judge_model)
        return self._judge()

    def judge_name(self, cases: Sequence[Case]) -> str | None:
        """For the trend, where scores from two judges do not compare. None if no case needs one."""
        if any(case.needs_judge for case in cases):
            return self.judge().name
        judged_in_folders = any(each.kind in ("llm", "baseline") for case in cases for each in case.assertions)
        return (self.site.options.judge_model or DEFAULT_JUDGE_MODEL) if judged_in_folders else None


@dataclass(frozen=True)
class Request:
    version: Version
    case: Case
    slot: Slot
    label: str = ""
    derived: bool = False
    """We made the version, so if it does not load, that loses this trial and does not stop the job."""
    given: Transcript | None = None
    """Stands in for the agent's work, so that only the judge is asked."""


class Work(Enum):
    NONE = "none"
    GRADE = "grade"
    RUN = "run"


class TrialSource:
    def __init__(self, crew: Crew, cache: TrialCache, meter: Meter, throttle: Throttle) -> None:
        self.crew, self.cache, self.meter, self.throttle = crew, cache, meter, throttle
        self._interrupted, self._timeout, self._mask = throttle.interrupted, crew.site.options.timeout, Mask()
        self._inputs: dict[int, tuple[Case, str]] = {}
        self._lost_cases: set[str] = set()

    def key(self, version: Version, case: Case) -> str:
        if id(case) not in self._inputs:  # the cases of two targets may have one `case.id`
            self._inputs[id(case)] = case, inputs_hash(case)
        runner = self.crew.runner(case).identity(version, case)
        key, first = trial_keys(version, case, self._inputs[id(case)][1], runner)
        return first if first != key and self.cache.holds(first) else key

    def work_left(self, request: Request) -> Work:
        if self.crew.runner(request.case).obstacle(request.case):
            return Work.NONE
        key = self.key(request.version, request.case)
        if _graded_name(key, request) in self.meter.losses:
            return Work.NONE
        entry = self._cached(key, request)
        return Work.RUN if entry is None else Work.GRADE if self._ungraded(request.case, entry) else Work.NONE

    def is_reused(self, request: Request) -> bool:
        return _name(self.key(request.version, request.case), request) not in self.meter.paid

    def get(self, request: Request) -> Run | None:
        """The trial, which may be a lost one; None if the job has stopped and the cache cannot serve it."""
        if obstacle := self.crew.runner(request.case).obstacle(request.case):
            return Run(Trial(Ending.LOST, problem=obstacle), started=False)
        case = request.case
        key = self.key(request.version, case)
        if problem := self.meter.losses.get(_graded_name(key, request)):
            return Run(Trial(Ending.LOST, problem=problem))
        with self.cache.locked(key, request.slot, lambda: not self._interrupted.is_set()) as held:
            entry = self._cached(key, request)
            due = entry is None or self._ungraded(case, entry)
            with self.throttle.turn() if held and due else nullcontext():
                if not held or (due and not self._may_start(None if entry else _name(key, request))):
                    return None
                try:
                    entry, transcript = (entry, entry.trial.transcript) if entry else self._carry_out(request, key)
                    trial = self._graded(request, key, entry, transcript)
                except Fault as fault:
                    self._weigh(fault, request, key)
                    lost = replace(entry.trial if entry else Trial(Ending.LOST), grades={})
                    return Run(replace(lost, ending=Ending.LOST, problem=self._mask(str(fault))))
        self.cache.touch(key)
        if due:
            self._lost_cases.clear()
        trial = replace(trial, seen=_seen(entry, request))
        return Run(trial, reused=self.is_reused(request), cached=f"{key}/{request.slot}")

    def call(self, attempt: Callable[[], tuple[T, Usage]]) -> T | None:
        """A call to a model that is no trial, with a trial's retries and budget. None if the job has stopped."""
        with self.throttle.turn():
            if not self._may_start(None):
                return None
            answer, usage = self._retrying(attempt)
        self.meter.pay(usage)
        return answer

    def _may_start(self, trial: str | None) -> bool:
        return not self._interrupted.is_set() and self.meter.admits(trial)

    def _cached(self, key: str, request: Request) -> CachedTrial | None:
        entry = self.cache.get(key, request.slot)
        if request.given:
            return entry or CachedTrial(self._mask(Trial(Ending.FINISHED, request.given)))
        if entry is None or (entry.trial.ending is Ending.TIMEOUT and entry.timeout != self._timeout):
            return None
        if any(held_at(request.version, path) != held for path, held in entry.also_read.items()):
            return None
        if not self.crew.runner(request.case).recall(request.version, request.case, entry.trial):
            return None
        return None if entry.masked and self._ungraded(request.case, entry) else entry

    def _carry_out(self, request: Request, key: str) -> tuple[CachedTrial, Transcript]:
        """What was cached, and the transcript before masking: an assertion may be about a leaked credential."""
        name = _name(key, request)
        runner = self.crew.runner(request.case, name)
        trial = self._retrying(lambda: runner.run(request.version, request.case, self.meter.cost_left))
        self.meter.pay(Usage.total([trial.usage, trial.judge_usage]), name)
        if trial.ending is Ending.LOST:
            raise Fault(trial.problem)
        safe = replace(self._mask(trial), grades=self._masked(trial.grades))
        also_read = reads_beyond_reach(request.version, request.case.skill, safe)
        masked = safe.transcript != trial.transcript
        entry = CachedTrial(safe, self._timeout, masked=masked, also_read=also_read, observed=True)
        self.cache.put(key, request.slot, entry)
        return entry, trial.transcript

    def _graded(self, request: Request, key: str, entry: CachedTrial, transcript: Transcript) -> Trial:
        case = request.case
        if not entry.trial.finished:
            return entry.trial
        require_offered(case, request.version, transcript)
        ungraded = self._ungraded(case, entry)
        grades = {**entry.trial.grades, **self._masked(run_checks(case, transcript))}
        if unjudged := [assertion for assertion in ungraded if assertion.id not in grades]:
            judge = self.crew.judge(_graded_name(key, request))
            given, usage = self._retrying(lambda: judge.grade(GradingRequest(case, unjudged, transcript)))
            self.meter.pay(usage)
            grades |= self._masked(given)
            person = [entry.trial.judge_usage] if case.user and not entry.grades else []
            entry = replace(entry, trial=replace(entry.trial, judge_usage=Usage.total([usage, *person])))
        if ungraded:
            new = {name: grades[assertion.id] for assertion, name in ungraded.items()}
            entry = replace(entry, grades={**entry.grades, **new})
            self.cache.put(key, request.slot, entry)
        grades |= {assertion.id: entry.grades[name] for assertion, name in self._grade_keys(case, entry).items()}
        return replace(entry.trial, grades=corrected(case, transcript, grades, entry.corrections))

    def _masked(self, grades: Mapping[str, Grade]) -> dict[str, Grade]:
        """The ids stay as they are, to join on."""
        return {name: self._mask(grade) for name, grade in grades.items()}

    def _grade_keys(self, case: Case, entry: CachedTrial) -> dict[Assertion, str]:
        transcript = entry.trial.transcript
        judge = (*self.crew.judge().identity, *once_hidden(case, transcript)) if case.needs_judge else ()
        return grade_keys(case, transcript, judge, with_checks=entry.masked) if entry.trial.finished else {}

    def _ungraded(self, case: Case, entry: CachedTrial) -> dict[Assertion, str]:
        return {each: name for each, name in self._grade_keys(case, entry).items() if name not in entry.grades}

    def _retrying(self, attempt: Callable[[], T]) -> T:
        pauses, longer_pauses = iter(_PAUSES), iter(_PAUSES_UNDER_A_RATE_LIMIT)
        while True:
            try:
                answer = attempt()
            except Fault as fault:
                self.meter.pay(fault.usage)
                pause = next(longer_pauses if isinstance(fault, RateLimited) else pauses, None)
                if pause is None or not isinstance(fault, PassingFault) or not self.meter.may_retry():
                    raise
                if isinstance(fault, RateLimited):
                    self.throttle.back_off(pause)
                elif not isinstance(fault, UnusableReply):
                    self._interrupted.wait(pause)
                if self._interrupted.is_set() or not self.meter.may_retry():
                    raise
            else:
                self.throttle.succeeded()
                return answer

    def _weigh(self, fault: Fault, request: Request, key: str) -> None:
        """Stop the job when going on could only lose more trials."""
        problem = self._mask(str(fault))
        if isinstance(fault, PassingFault) and not isinstance(fault, UnusableReply):  # which may be one case's own
            self._lost_cases.add(request.case.id)
        if isinstance(fault, FatalFault) and not (request.derived and isinstance(fault, DoesNotLoad)):
            self.meter.halt(StopCause.FAULT, problem)
        elif len(self._lost_cases) >= _CASES_LOST_IN_A_ROW:
            self.meter.halt(StopCause.FAULT, f"trials keep failing ({problem}); mend that or wait")
        elif self.meter.may_retry() and not self._interrupted.is_set():
            self.meter.lose(_graded_name(key, request), problem)


def _seen(entry: CachedTrial, request: Request) -> Seen:
    """It vouches only for the files that it is cached by. Others, such as a neighbour's description, may differ."""
    seen = entry.trial.seen
    if not (entry.observed or request.given):
        return seen_in_stored(entry.trial.transcript, request.version, request.case)
    reach = files_in_reach(request.version, request.case.skill)
    return replace(seen, lines={at: lines for at, lines in seen.lines.items() if at in reach or at in entry.also_read})


def _name(key: str, request: Request) -> str:
    return digest(key, str(request.slot))[:12]


def _graded_name(key: str, request: Request) -> str:
    """Cases with one prompt may borrow the same trial, and each grades it by itself."""
    return digest(_name(key, request), request.case.id)[:12]
