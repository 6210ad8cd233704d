"""`report.html`. The template lists the cases; report.js builds a case's detail from its JSON when it is opened."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from eval_regression.reports import wording
from eval_regression.reports.html_trials import cut, trial_json
from eval_regression.reports.rendering import render_page
from eval_regression.results.record import Attribution
from eval_regression.results.result import AssertionResult, CaseResult, Result
from eval_regression.verdict.decide import GRAVITY
from eval_regression.verdict.findings import Reason, Status
from eval_regression.workspace.layout import NEW, OLD, case_folder

_GROUP_CHARACTERS = 8_000_000
"""Of transcripts: this much for the cases that dropped, and as much again for all the others."""
_TRIAL_CHARACTERS = 400_000
_TEXT_CHARACTERS = 10_000
_OPEN_CASES = 10
_DROPS = (Status.REGRESSION, Status.SUSPECT)


@dataclass(frozen=True)
class _Row:
    case: CaseResult
    gist: str
    """Why it has its status."""
    is_open: bool
    detail: dict[str, Any]


def report_html(result: Result) -> bytes:
    cases = sorted(result.cases, key=lambda case: GRAVITY.index(case.status))
    causes, blamed = _causes(result.header.attributions)
    return render_page(
        "report",
        result=result,
        rows=_rows(result, cases, blamed),
        causes=causes,
        statuses=Counter(case.status.value for case in cases),
        runs=result.run_counts,
    )


def _rows(result: Result, cases: Sequence[CaseResult], blamed: Mapping[str, Mapping[str, int]]) -> Iterator[_Row]:
    """One at a time, so that only one case's JSON is held."""
    trials: Counter[bool] = Counter()
    for case in cases:
        trials[case.status in _DROPS] += len(case.record.old) + len(case.record.new)
    for position, case in enumerate(cases):
        dropped = case.status in _DROPS
        allowance = min(_TRIAL_CHARACTERS, _GROUP_CHARACTERS // max(trials[dropped], 1))
        detail = _case_json(result, case, allowance, blamed.get(case.case.id, {}))
        yield _Row(case, _gist(case), dropped and position < _OPEN_CASES, detail)


def _gist(case: CaseResult) -> str:
    if case.explanation or case.status is Status.STABLE_PASS:
        return case.explanation
    return "; ".join(each.assertion.text for each in case.assertions if each.status is case.status)


def _case_json(result: Result, item: CaseResult, allowance: int, blamed: Mapping[str, int]) -> dict[str, Any]:
    case = item.case
    assertions = sorted(item.assertions, key=lambda each: GRAVITY.index(each.status))
    ids = [each.assertion.id for each in assertions]
    length = min(allowance, _TEXT_CHARACTERS)
    ours = result.header.runner  # another tool's workspace has folders of its own naming
    return {
        "id": case.id,
        "tags": [tag for tag in (case.category, *case.tags) if tag],
        "prompt": cut(case.prompt, length),
        "explanation": cut(item.explanation, length),
        "stoppedFinishing": item.finding.reason is Reason.STOPPED_FINISHING,
        "assertions": [_assertion_json(each, blamed.get(each.assertion.id), length) for each in assertions],
        "folders": {"old": f"{case_folder(case)}/{OLD}", "new": f"{case_folder(case)}/{NEW}"} if ours else None,
        "old": [trial_json(run, ids, allowance) for run in item.record.old],
        "new": [trial_json(run, ids, allowance) for run in item.record.new],
    }


def _assertion_json(each: AssertionResult, cause: int | None, length: int) -> dict[str, Any]:
    return {
        "text": cut(each.assertion.text, length),
        "status": each.status.value,
        "evidence": "" if each.status is Status.STABLE_PASS else cut(each.evidence, length),
        "old": wording.tally(each.old),
        "new": wording.tally(each.new),
        "cause": cause,
    }


def _causes(attributions: Sequence[Attribution]) -> tuple[list[dict[str, Any]], dict[str, dict[str, int]]]:
    """Each cause once, since one hunk can break every case; and its position, by case and assertion."""
    positions: dict[Attribution, int] = {}
    blamed: dict[str, dict[str, int]] = {}
    for each in attributions:
        position = positions.setdefault(replace(each, case="", assertion=""), len(positions))
        blamed.setdefault(each.case, {})[each.assertion] = position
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
