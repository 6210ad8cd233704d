"""`report.html`. The template lists the cases; report.js builds a case's detail from its JSON when it is opened."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from eval_regression.program import program
from eval_regression.reports import wording
from eval_regression.reports.html_files import Files
from eval_regression.reports.html_trials import Share, cut, trials_json
from eval_regression.reports.rendering import render_page
from eval_regression.results.decisions import DROPS
from eval_regression.results.record import Attribution
from eval_regression.results.result import AssertionResult, CaseResult, Overall, Result
from eval_regression.text import one_line
from eval_regression.trial import Ending
from eval_regression.verdict.decide import GRAVITY
from eval_regression.verdict.findings import Reason, Status
from eval_regression.workspace.layout import NEW, OLD, case_folder

_GROUP_CHARACTERS = 8_000_000
"""Of transcripts: this much for the cases that dropped, and as much again for all the others."""
_TRIAL_CHARACTERS = 400_000
_GROUP_PAIRS = {True: 10_000, False: 1_500}
"""How many pairs of trials are compared for the cases that dropped, and for the others."""
_TEXT_CHARACTERS = 10_000
_OPEN_CASES = 10


_Blamed = Mapping[tuple[str, str, str], int]
"""The position of a cause, by the target's path, the case and the assertion."""


@dataclass(frozen=True)
class _Row:
    case: CaseResult
    target: str
    """Empty on the page of one target."""
    name: str
    gist: str
    """Why it has its status."""
    troubles: list[str]
    is_open: bool
    detail: dict[str, Any]


def report_html(whole: Overall) -> bytes:
    targets = whole.worst_first
    cases = [(result, case) for result in targets for case in result.cases]
    cases.sort(key=lambda each: GRAVITY.index(each[1].status))
    causes, blamed = _causes(targets)
    untested: dict[str, list[str]] = {}
    for each in whole.untested:
        untested.setdefault(each.reason, []).append(each.subject)
    return render_page(
        "report",
        ("words", "files", "trials"),
        whole=whole,
        targets=targets,
        single=whole.single,
        rows=_rows(cases, blamed, several=not whole.single),
        causes=causes,
        changes=[(result.header.target, change) for result in targets for change in result.changes],
        cut_text=partial(cut, length=_TEXT_CHARACTERS),
        untested=untested,
        undo_commands=list(_undo_commands(targets)),
        statuses=Counter(case.status.value for _, case in cases),
        troubles=Counter(trouble for _, case in cases for trouble in _troubles(case)),
        runs=whole.run_counts,
    )


def _rows(cases: Sequence[tuple[Result, CaseResult]], blamed: _Blamed, several: bool) -> Iterator[_Row]:
    """One at a time, so that only one case's JSON is held."""
    trials: Counter[bool] = Counter()
    for _, item in cases:
        trials[item.status in DROPS] += len(item.record.old) + len(item.record.new)
    sizes = Counter(item.status in DROPS for _, item in cases)
    results = {id(result): result for result, _ in cases}
    files, iterations = Files(), {key: _iteration(result) for key, result in results.items()}
    for position, (result, item) in enumerate(cases):
        case, dropped = item.case, item.status in DROPS
        allowance = min(_TRIAL_CHARACTERS, _GROUP_CHARACTERS // max(trials[dropped], 1))
        share = Share(allowance, max(1, _GROUP_PAIRS[dropped] // sizes[dropped]))
        detail = _case_json(result, item, share, blamed, files, iterations[id(result)])
        name = f"{case.id}: {one_line(case.prompt, 80)}" if case.name == case.id and _is_bare(case.id) else case.name
        target = result.header.target if several else ""
        yield _Row(item, target, name, _gist(item), _troubles(item), dropped and position < _OPEN_CASES, detail)


def _iteration(result: Result) -> str | None:
    """In full, because we cannot know in which folder a command will be pasted."""
    return wording.iteration_argument(result) and str(result.folder)


def _undo_commands(targets: Sequence[Result]) -> Iterator[str]:
    for blamed in (result.header.blamed for result in targets):
        if blamed and blamed.patch:
            yield shlex.join(["git", "-C", blamed.top, "apply", blamed.patch])


def _is_bare(name: str) -> bool:
    return re.fullmatch(r"(.*/)?(eval-|case-)?[0-9]+", name) is not None


def _troubles(case: CaseResult) -> list[str]:
    trials = [run.trial for run in (*case.record.old, *case.record.new)]
    errored = any(trial.ending is not Ending.FINISHED for trial in trials)
    return ["ERRORED"] * errored + ["DENIED"] * any(trial.denied for trial in trials)


def _gist(case: CaseResult) -> str:
    if case.explanation or case.status is Status.STABLE_PASS:
        return case.explanation
    return "; ".join(each.assertion.label for each in case.assertions if each.status is case.status)


def _case_json(
    result: Result, item: CaseResult, share: Share, blamed: _Blamed, files: Files, iteration: str | None
) -> dict[str, Any]:
    case = item.case
    assertions = sorted(item.assertions, key=lambda each: GRAVITY.index(each.status))
    ids = [each.assertion.id for each in assertions]
    length = min(share.characters, _TEXT_CHARACTERS)
    folders = {"old": f"{case_folder(case)}/{OLD}", "new": f"{case_folder(case)}/{NEW}"}

    def assertion_json(each: AssertionResult) -> dict[str, Any]:
        acceptable = each.status in DROPS and wording.can_accept(result)
        return {
            "text": cut(each.assertion.label.removeprefix(f"Turn {each.assertion.turn}: "), length),
            "turn": each.assertion.turn,
            "argument": shlex.quote(each.assertion.id),
            "status": each.status.value,
            "confirmed": each.confirmed,
            "evidence": "" if each.status is Status.STABLE_PASS else cut(each.evidence, length),
            "old": wording.tally(each.old),
            "new": wording.tally(each.new),
            "cause": blamed.get((result.header.path, case.id, each.assertion.id)),
            "accept": acceptable and iteration and wording.accept_command(iteration, case.id, each.assertion.id),
        }

    return {
        "id": case.id,
        "tags": [tag for tag in (case.category, *case.tags) if tag],
        "prompt": cut(case.prompt, length),
        "explanation": cut(item.explanation, length),
        "stoppedFinishing": item.finding.reason is Reason.STOPPED_FINISHING,
        "assertions": list(map(assertion_json, assertions)),
        "folders": folders if result.header.runner else None,  # another tool's workspace names them its own way
        "overrule": iteration and f"{program()} overrule {shlex.quote(iteration)}",
        **trials_json(item.record, ids, share, files),
    }


def _causes(targets: Sequence[Result]) -> tuple[list[dict[str, Any]], _Blamed]:
    """Each cause once, since one hunk can break every case."""
    positions: dict[Attribution, int] = {}
    blamed = {}
    for header in (result.header for result in targets):
        for each in header.attributions:
            position = positions.setdefault(replace(each, case="", assertion=""), len(positions))
            blamed[header.path, each.case, each.assertion] = position
    return list(map(_cause_json, positions)), blamed


def _cause_json(attribution: Attribution) -> dict[str, Any]:
    return {
        "certainty": attribution.certainty.value,
        "title": wording.CERTAINTIES[attribution.certainty],
        "basis": attribution.note,
        "hunks": [
            asdict(hunk) | {"removed": cut(hunk.removed, _TEXT_CHARACTERS), "added": cut(hunk.added, _TEXT_CHARACTERS)}
            for hunk in attribution.hunks
        ],
    }
