"""A comparison: the trials that the planner wants, and what they show about the edit and each of its parts."""

import math
import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from eval_regression.credentials import Mask
from eval_regression.edit.changes import as_tree
from eval_regression.edit.coverage import Coverage
from eval_regression.edit.findings import Untested, Weights, Why
from eval_regression.edit.parts import Edit, Part
from eval_regression.edit.pointers import pointed, pointed_by_plugin
from eval_regression.edit.rules import weigh
from eval_regression.edit.traces import cannot_have_seen, hidden_changes, reads_beyond_reach, used_files
from eval_regression.engine.identity import case_hash, full_case_hash
from eval_regression.engine.scheduler import ANY_PURPOSE, Engine, Round
from eval_regression.engine.trials import Request, Work
from eval_regression.messages import one_line, timestamp
from eval_regression.results.cost import pairs_to_confirm
from eval_regression.results.record import (
    Attribution,
    CaseRecord,
    Certainty,
    Claim,
    Excerpt,
    Header,
    Record,
    Run,
    RunCounts,
    SeenPart,
    graded_trials,
    model_of,
)
from eval_regression.results.result import AssertionResult, Result, decide_record
from eval_regression.runners.kinds import AGENTS, RUNNERS
from eval_regression.selection.setup import Setup
from eval_regression.suite.model import Case
from eval_regression.tree import DiskTree, is_within
from eval_regression.trial import Seen
from eval_regression.verdict.decide import decide
from eval_regression.verdict.evidence import STREAMS, Evidence, Outcome, Policy, Stream
from eval_regression.verdict.findings import Status, Verdict
from eval_regression.verdict.planner import Course, Draw
from eval_regression.versions.version import Version
from eval_regression.workflows.comparison.gaming import gaming_warnings
from eval_regression.workflows.job import Session
from eval_regression.workspace.cache import NEW, OLD, Purpose, Read, add_reads

_SUSPECTS_SHOWN = 8
_FRESH: tuple[Stream, ...] = ("fresh_old", "fresh_new")


def compare(engine: Engine, setup: Setup, policy: Policy, claims: Sequence[Claim] = ()) -> list[CaseRecord]:
    meant = {(each.case, each.assertion) for each in claims if each.meant}

    def informed(case: Case, evidence: Evidence) -> Evidence:
        own = tuple((at,) for at, each in enumerate(case.assertions) if (case.id, each.id) in meant)
        return replace(evidence, meant=own or evidence.meant, accepted=setup.accepts(case))

    trials = _Trials(engine, (setup.old, setup.new), setup.runnable, policy)
    evidence = trials.follow(list(map(informed, setup.runnable, trials.cached())))
    limit = policy.max_cost_increase
    pairs = policy.confirm and limit is not None and pairs_to_confirm(trials.records(evidence), limit)
    if pairs and decide(evidence, policy).verdict is not Verdict.REGRESSED:
        evidence = trials.follow(trials.with_pairs(evidence, pairs))
    trials.forget_unsettled(evidence)
    return trials.records(evidence)


class _Trials:
    def __init__(self, engine: Engine, versions: Sequence[Version], cases: Sequence[Case], policy: Policy) -> None:
        self._engine, self._versions, self._cases, self._policy = engine, versions, cases, policy
        self._series = [engine.series("compare", case, versions, ANY_PURPOSE) for case in cases]
        self._borrowed = [[series.borrowed_slots(side) for side in (OLD, NEW)] for series in self._series]
        self._runs: dict[Draw, Run] = {}
        self._outcomes: dict[Draw, Outcome] = {}
        self._has_named_suspects = False
        self._hidden = hidden_changes(*versions)
        self._stand_ins: set[Draw] = set()
        self._held: list[Draw] = []

    def cached(self) -> list[Evidence]:
        sides = ((at, side, slots) for at, own in enumerate(self._borrowed) for side, slots in enumerate(own))
        draws = [Draw(at, STREAMS[side], position) for at, side, slots in sides for position in range(len(slots))]
        self._keep(self._engine.gather(self._requests(draws), Round("Grading cached runs again")))
        return list(map(self._evidence, range(len(self._cases))))

    def follow(self, evidence: Sequence[Evidence]) -> list[Evidence]:
        course = Course(evidence, self._policy)

        def more(runs: Mapping[Draw, Run], idle: int) -> tuple[dict[Draw, Request], Round]:
            self._keep(runs)
            draws = self._ready(course.next(self._outcomes, idle))
            if any(draw.stream in _FRESH for draw in draws):
                self._engine.confirm(self._having(Status.REGRESSION, course.evidence(self._outcomes)))
                return self._requests(draws), Round("Confirming", self._suspects(course.so_far))
            return self._requests(draws), Round("Running both versions")

        self._keep(self._engine.pursue(more))
        found = course.evidence(self._outcomes)
        self._engine.confirm(self._having(Status.REGRESSION, found))
        return found

    def with_pairs(self, evidence: Sequence[Evidence], pairs: int) -> list[Evidence]:
        draws = [Draw(at, stream, n) for at in range(len(evidence)) for n in range(pairs) for stream in _FRESH]
        self._keep(self._engine.gather(self._requests(draws), Round("Confirming the rise in cost")))

        def grown(at: int, stream: Stream) -> tuple[Outcome, ...]:
            return self._unbroken(at, stream)[: max(pairs, len(getattr(evidence[at], stream)))]

        cases = enumerate(evidence)
        return [replace(case, fresh_old=grown(at, "fresh_old"), fresh_new=grown(at, "fresh_new")) for at, case in cases]

    def records(self, evidence: Sequence[Evidence]) -> list[CaseRecord]:
        return [self._record(at, case) for at, case in enumerate(evidence)]

    def forget_unsettled(self, evidence: Sequence[Evidence]) -> None:
        findings = decide(evidence, self._policy).cases
        unsettled = (each for each in self._runs.items() if findings[each[0].case].status is Status.INCONCLUSIVE)
        self._engine.forget_unfinished((self._request(draw), run) for draw, run in unsettled)

    def _ready(self, draws: Sequence[Draw]) -> list[Draw]:
        """The first old trial, if it cannot have seen the edit, stands as the first new one too.

        Choosing among several would favour runs that read little. Only a trigger case is short enough to wait for.
        """
        wanted, self._held, changes, source = [*self._held, *draws], [], self._hidden, self._engine.source
        for draw in wanted:
            may_wait = self._borrowed[draw.case][OLD] or self._cases[draw.case].tests_triggering
            if changes is None or draw != Draw(draw.case, "new", 0) or not may_wait:
                continue
            if (first := self._runs.get(Draw(draw.case, "old", 0))) is None:
                self._held.append(draw)
            elif cannot_have_seen(first.trial, changes) and source.work_left(self._request(draw)) is Work.RUN:
                self._stand_ins.add(draw)
        held = set(self._held)
        return [draw for draw in wanted if draw not in held]

    def _record(self, at: int, evidence: Evidence) -> CaseRecord:
        used = {stream: len(getattr(evidence, stream)) for stream in STREAMS}

        def runs(*streams: Stream) -> tuple[Run, ...]:
            draws = (Draw(at, stream, position) for stream in streams for position in range(used[stream]))
            return tuple(replace(self._runs[draw], paired=draw.stream in _FRESH) for draw in draws)

        def is_paid_for(draw: Draw) -> bool:
            return not self._engine.source.is_reused(self._request(draw))

        later = ((Draw(at, stream, position) for position in count(used[stream])) for stream in STREAMS)
        unused = sum(len(list(takewhile(is_paid_for, draws))) for draws in later)
        return CaseRecord(self._cases[at], runs("old", "fresh_old"), runs("new", "fresh_new"), unused=unused)

    def _evidence(self, at: int) -> Evidence:
        old, new = self._unbroken(at, "old"), self._unbroken(at, "new")
        return replace(CaseRecord(self._cases[at]).evidence(), old=old, new=new, cached=bool(old))

    def _unbroken(self, at: int, stream: Stream) -> tuple[Outcome, ...]:
        draws = takewhile(self._outcomes.__contains__, (Draw(at, stream, position) for position in count()))
        return tuple(self._outcomes[draw] for draw in draws)

    def _keep(self, runs: Mapping[Draw, Run]) -> None:
        for draw in runs.keys() - self._runs.keys():
            self._runs[draw] = replace(runs[draw], reused=True) if draw in self._stand_ins else runs[draw]
            self._outcomes[draw] = runs[draw].outcome(self._cases[draw.case])

    def _requests(self, draws: Sequence[Draw]) -> dict[Draw, Request]:
        return {draw: self._request(draw) for draw in draws}

    def _request(self, draw: Draw) -> Request:
        if draw in self._stand_ins:
            return self._request(Draw(draw.case, "old", 0))
        side, series = OLD if draw.stream.endswith("old") else NEW, self._series[draw.case]
        borrowed = () if draw.stream in _FRESH else self._borrowed[draw.case][side]
        purpose = Purpose.PAIR if draw.stream in _FRESH else Purpose.SCREEN
        own = draw.position - len(borrowed)
        slot = borrowed[draw.position] if own < 0 else series.slot(own + 1, purpose, side)
        return Request(self._versions[side], self._cases[draw.case], slot, STREAMS[side])

    def _suspects(self, evidence: Sequence[Evidence]) -> str:
        """Said once, before the first further run."""
        if self._has_named_suspects:
            return ""
        self._has_named_suspects = True
        names = self._having(Status.SUSPECT, evidence)
        more = [f"and {len(names) - _SUSPECTS_SHOWN} more"] if names[_SUSPECTS_SHOWN:] else []
        suspects = "\n  ".join(["Suspects so far, which may be chance:", *names[:_SUSPECTS_SHOWN], *more])
        return suspects if names else "Some cases need another look."

    def _having(self, status: Status, evidence: Sequence[Evidence]) -> list[str]:
        findings = zip(self._cases, decide(evidence, self._policy).cases, strict=True)
        found = ((case, each) for case, finding in findings for each in finding.having(status, case.assertions))
        return [f"{one_line(case.name, 40)} / {one_line(each.label, 70)}" for case, each in found]


_GUESSED = "Ranked by shared wording and by the files that the failing trials read. No run tested it."
_FORESEEN = "The drafter foresaw this side effect from these lines."
_GUESSES = 3
_LONGEST_TEXT = 2000
_STEM = 5  # words count as the same when they share this many first letters
_FOR_A_FILE_READ = 2.0
_AS_SET_UP = ("base", "partial", "suite_changes", "notes", "untested", "breaks", "accepted")


def decide_without_trials(setup: Setup, policy: Policy) -> Result:
    return decide_record(Mask()(Record(replace(_header(setup, policy), unchanged=setup.unchanged), ())), None)


def decide_comparison(
    setup: Setup, policy: Policy, measured: Sequence[CaseRecord], session: Session, **more: Any
) -> Result:
    ran = {item.case.id: item for item in measured}

    def record(case: Case) -> CaseRecord:
        item = ran.get(case.id, CaseRecord(case))
        return replace(item, skipped=case.skip_reason, content_hash=case_hash(case), full_hash=full_case_hash(case))

    header, (parts, unseen) = _header(setup, policy), _coverage(setup, measured, session.runner)
    header = replace(
        header,
        old=replace(header.old, model=model_of(run for item in measured for run in item.old)),
        new=replace(header.new, model=model_of(run for item in measured for run in item.new)),
        iteration=session.iteration.number,
        runner=session.runner,
        judge=session.source.crew.judge_name(setup.runnable),
        notes=(*header.notes, *session.notes(setup)),
        parts=parts,
        untested=(*header.untested, *(() if session.stopped else unseen)),
        stopped=session.stopped,
        paused=session.paused,
        spent=session.meter.spent,
        other_runs=setup.other_runs + RunCounts(executed=sum(each.unused for each in measured)),
        **more,
    )
    result = decide_record(Mask()(Record(header, tuple(map(record, setup.cases)))), session.iteration.folder)
    # A rise that noise could have made is no sign of gaming.
    steady = result.counts[Status.IMPROVEMENT] and not result.counts[Status.FLAKY] and not header.stopped
    written = [case for case in setup.runnable if not case.aim]
    gaming = gaming_warnings(setup.old, setup.new, written, result.findings) if steady else ()
    attributions, notes = Mask()((_guesses(result, setup.edit), (*header.notes, *gaming)))
    return result.with_header(attributions=attributions, notes=notes)


def _header(setup: Setup, policy: Policy) -> Header:
    target, choices = setup.target, setup.choices
    return Header(
        target.name,
        *setup.sides,
        timestamp(),
        path=target.path,
        root=target.root,
        **{name: getattr(setup, name) for name in _AS_SET_UP},
        policy=policy,
        changed_files=setup.edit.changed_files,
        intent=choices.intent,
        weight=Weights(weigh(setup.old), weigh(setup.new)),
        arguments=shlex.join([*filter(None, [choices.target]), *choices.again]),
    )


def _coverage(setup: Setup, cases: Sequence[CaseRecord], runner: str) -> tuple[tuple[SeenPart, ...], list[Untested]]:
    """Each part with the number of trials that saw it, and what none saw, unless that is listed already."""

    def of(cases: Sequence[CaseRecord]) -> Coverage:
        old = [(each.case, trial.seen) for each in cases for trial in graded_trials(each.old)]
        new = [(each.case, trial.seen) for each in cases for trial in graded_trials(each.new)]
        return Coverage(setup.edit, old, new)

    coverage, parts = of(cases), setup.edit.answered_for
    listed = [each.subject for each in setup.untested] if cases else [""]  # the reason for no case says it all
    unlisted = [part for part in parts if not any(is_within(part.file, subject) for subject in listed)]
    counted = tuple(SeenPart(part.id, excerpt(part), coverage.trials_that_saw(part)) for part in parts)
    untested = {each.subject: each for each in coverage.untested(unlisted, _hindrances(setup, runner))}
    if 0 < len(telling := list(filter(_can_show_a_break, cases))) < len(cases):
        for each in of(telling).untested(unlisted, {}):
            untested.setdefault(each.subject, Why.NEVER_PASSES.of(each.subject))
    return counted, list(untested.values())


def _can_show_a_break(record: CaseRecord) -> bool:
    grades = (grade for run in (*record.old, *record.new) for grade in run.trial.grades.values())
    return record.case.is_meant or any(grade.passed for grade in grades)


def _hindrances(setup: Setup, runner: str) -> dict[Why, Why]:
    options = setup.choices.runner
    if RUNNERS[runner].in_session:
        return {Why.HOOK: Why.NO_HOOKS}
    known = {Why.HOOK: Why.HOOKS_OFF} if setup.new.checkout and not options.scaffold else {}
    if runner in AGENTS:
        agent = AGENTS[runner]()
        known = {Why.HOOK: Why.ONLY_CLAUDE} | ({} if agent.lists_descriptions else {Why.DESCRIPTION: Why.UNLISTED})
        if agent.has_sandbox:
            return known
    if options.command:
        return {Why.UNSEEN: Why.UNREPORTED, Why.GONE: Why.UNREPORTED, **known}
    return known if "Bash" in options.granted_tools else {Why.NOT_RUN: Why.MAY_NOT_RUN, **known}


def keep_reads(setup: Setup, record: Record) -> list[Untested]:
    """An edit to such a file will select the skill. Returns those that the agent looked for in vain."""
    disk, reads = DiskTree(Path(setup.top)), set()
    for item in () if setup.new.checkout else record.cases:
        skill = item.case.skill
        for version, runs in ((setup.old, item.old), (setup.new, item.new)):
            for trial in (run.trial for run in runs):
                paths = {*reads_beyond_reach(version, skill, trial), *_strays(version, skill, trial.seen)}
                owner = setup.new.repository_path(skill or "")
                reads |= {Read(owner, version.repository_path(path), path in version.files) for path in paths}
    missed = {each for each in reads if not is_within(each.file, setup.new.root) and disk.is_file(each.file)}
    add_reads(Path(setup.workspace), {each for each in reads if each.staged} | missed)
    return [Why.NOT_STAGED.of(each.file) for each in sorted(missed) if not each.staged]


def _strays(version: Version, skill: str | None, seen: Seen) -> list[str]:
    """The files that a trial used and that its skill does not point at. Every trial sees the descriptions of all."""
    used = used_files(version, seen)
    if not used:
        return []
    tree, root = as_tree(version), version.root
    known = (pointed(tree, version.repository_path(skill or ""), root, {}), pointed_by_plugin(tree, root))
    return [path for path in used if not any(version.repository_path(path) in each for each in known)]


def excerpt(part: Part) -> Excerpt:
    return Excerpt(part.file, part.start, part.end, _cut(part.removed), _cut(part.added))


def _guesses(result: Result, edit: Edit) -> tuple[Attribution, ...]:
    """The likeliest parts for each regressed assertion, the best first. They cost no run."""
    regressions = result.having(Status.REGRESSION)
    parts = edit.parts if regressions else ()
    shown = list(map(excerpt, parts))
    changed = [_words(each.removed) ^ _words(each.added) for each in shown]
    around = [_words(each.removed, each.added) for each in shown]
    spread = Counter(word for words in around for word in words)
    behavioural = {file.path for file in result.header.changed_files if file.behavioural}

    def weight(words: set[str]) -> float:
        return sum(math.log(1 + len(parts) / spread[word]) for word in sorted(words))

    def guess(each: AssertionResult) -> Attribution:
        if read_from := [excerpt(part) for part in parts if each.case.aim and part.id == each.case.aim.part]:
            return Attribution(each.case.id, each.assertion.id, Certainty.GUESS, tuple(read_from), _FORESEEN)
        passing = [one for one in graded_trials(each.record.old) if one.grades[each.assertion.id].passed]
        failing = [one for one in graded_trials(each.record.new) if not one.grades[each.assertion.id].passed]
        before, after = (_words(*(one.transcript.answer for one in trials)) for trials in (passing, failing))
        symptom = _words(each.assertion.text, each.assertion.criteria, each.evidence) | (before ^ after)
        topic = symptom | _words(each.case.prompt)
        read = {path for trial in failing for path in trial.seen.lines}

        def rank(at: int) -> tuple[bool, float]:
            wording = (weight(changed[at] & symptom) + weight(around[at] & topic)) / math.log(3 + len(around[at]))
            return shown[at].file in behavioural, wording + _FOR_A_FILE_READ * (parts[at].hunk.path in read)

        best = sorted(range(len(parts)), key=rank, reverse=True)[:_GUESSES]
        return Attribution(each.case.id, each.assertion.id, Certainty.GUESS, tuple(shown[at] for at in best), _GUESSED)

    return tuple(map(guess, regressions)) if parts else ()


def _words(*texts: str) -> set[str]:
    return {word[:_STEM] for text in texts for word in re.findall(r"[^\W_]{3,}", text.lower())}


def _cut(text: str) -> str:
    # Whole words only: a credential that is cut in two would escape the mask.
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT].rpartition(" ")[0] + " …"
