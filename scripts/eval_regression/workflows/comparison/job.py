"""What the trials of a comparison show: did the edit break anything, and which of its parts did the trials see?"""

import math
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from eval_regression.credentials import Mask
from eval_regression.edit.changes import as_tree
from eval_regression.edit.coverage import Coverage
from eval_regression.edit.findings import Weights
from eval_regression.edit.parts import Edit, Part
from eval_regression.edit.pointers import pointed, pointed_by_plugin
from eval_regression.edit.rules import weigh
from eval_regression.edit.traces import reads_beyond_reach, used_files
from eval_regression.edit.untested import Untested, Why
from eval_regression.engine.identity import case_hash, full_case_hash
from eval_regression.results.record import (
    Attribution,
    CaseRecord,
    Certainty,
    Excerpt,
    Header,
    Record,
    RunCounts,
    SeenPart,
    finished_trials,
    model_of,
)
from eval_regression.results.result import AssertionResult, Result, decide_record
from eval_regression.runners.kinds import AGENTS, RUNNERS
from eval_regression.runners.permissions import granted_tools
from eval_regression.selection.setup import Setup
from eval_regression.selection.suites import skip_reason
from eval_regression.suite.model import Case
from eval_regression.text import timestamp
from eval_regression.tree import DiskTree, is_within
from eval_regression.trial import Seen
from eval_regression.verdict.evidence import Policy
from eval_regression.verdict.findings import Status
from eval_regression.versions.version import Version
from eval_regression.workflows.comparison.gaming import gaming_warnings
from eval_regression.workflows.job import Session
from eval_regression.workspace.cache import Read, add_reads

_GUESSED = "Ranked by shared wording and by the files that the failing trials read. No run tested it."
_FORESEEN = "The drafter foresaw this side effect from these lines."
_GUESSES = 3
_LONGEST_TEXT = 2000
_STEM = 5
"""Words count as the same when they share this many first letters."""
_FOR_A_FILE_READ = 2.0
_AS_SET_UP = ("base", "partial", "suite_changes", "notes", "untested", "breaks", "accepted")


def decide_without_trials(setup: Setup, policy: Policy) -> Result:
    """When the two versions are the same, or the new one is broken."""
    return decide_record(Mask()(Record(replace(_header(setup, policy), unchanged=setup.unchanged), ())), None)


def decide_comparison(
    setup: Setup, policy: Policy, measured: Sequence[CaseRecord], session: Session, **more: Any
) -> Result:
    """`more` sets further fields of the header."""
    ran = {item.case.id: item for item in measured}

    def record(case: Case) -> CaseRecord:
        item = ran.get(case.id, CaseRecord(case))
        return replace(item, skipped=skip_reason(case), content_hash=case_hash(case), full_hash=full_case_hash(case))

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
    written, found = [case for case in setup.runnable if not case.aim], result.findings
    gaming = gaming_warnings(setup.old, setup.new, written, found.old_rate, found.new_rate) if steady else ()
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
        old = [(each.case, trial.seen) for each in cases for trial in finished_trials(each.old)]
        new = [(each.case, trial.seen) for each in cases for trial in finished_trials(each.new)]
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
    return known if "Bash" in granted_tools(options) else {Why.NOT_RUN: Why.MAY_NOT_RUN, **known}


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
        passing = [one for one in finished_trials(each.record.old) if one.grades[each.assertion.id].passed]
        failing = [one for one in finished_trials(each.record.new) if not one.grades[each.assertion.id].passed]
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
