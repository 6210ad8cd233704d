"""A score as JSON: for --json and score.json, and for the trend. Rates run from 0 to 1."""

from collections.abc import Sequence
from typing import Any

from eval_regression.codec import encode
from eval_regression.results.record import CaseRecord
from eval_regression.suite.checks import Triggered
from eval_regression.suite.model import Case
from eval_regression.text import one_line
from eval_regression.verdict.counts import mean_score
from eval_regression.verdict.findings import Status
from eval_regression.versions.targets import Target
from eval_regression.workflows.score.card import CaseScore, Mark, Miss, Scorecard, stars
from eval_regression.workflows.score.progress import Progress, ScoreResult


def case_note(score: CaseScore) -> str:
    """The gravest thing that went wrong; empty if nothing did."""
    if not score.misses:
        return ""
    [first, *others] = sorted(score.misses, key=lambda miss: not miss.assertion.anti_pattern)
    finals = score.finals
    often = f"Passed {finals.count(Mark.PASS)}/{len(finals)}. " if len(set(finals)) > 1 else ""
    kind = "Would cause" if first.assertion.anti_pattern else "Not in the skill" if _is_gap(score) else "Missing"
    return f"{often}{kind}: {_subject(first)}" + (f" (and {len(others)} more)" if others else "")


def suggestions(score: CaseScore) -> list[str]:
    """What to change for each assertion that failed."""
    if _is_gap(score):
        return [f"Add a section for this situation. It should lead to: {'; '.join(map(_subject, score.misses))}"]
    return [f"{_remedy(miss)} ({one_line(miss.evidence, 200) or 'no evidence given'})" for miss in score.misses]


def _is_gap(score: CaseScore) -> bool:
    return all(mark is Mark.GAP for run in score.votes for vote in run for mark in vote.marks)


def _remedy(miss: Miss) -> str:
    check, tally = miss.assertion.check, miss.tally
    if isinstance(check, Triggered):
        return f"{'Widen' if check.expected else 'Narrow'} the skill's description for this prompt"
    if miss.assertion.anti_pattern:
        return f"Warn against this, and say what to do instead: {_subject(miss)}"
    if tally.passed:
        return f"Make this harder to overlook, as it held in {tally.passed} of {tally.total} trials: {_subject(miss)}"
    return f"Add or sharpen the guidance behind: {_subject(miss)}"


def _subject(miss: Miss) -> str:
    return one_line(miss.assertion.label.removeprefix("Avoids: "))


FORMAT = 1

_FIGURES = ("pass_rate", "passed", "stars", "run_rates", "sigma", "pass_at_k", "pass_all_k", "discrimination")
_CASE_FIGURES = ("pass_rate", "pass_at_k", "pass_all_k")


def score_json(result: ScoreResult) -> dict[str, Any]:
    card, repeats = result.card, result.repeats
    without = {score.case.id: score.rate for score in card.without_skill if not score.problem}
    return {
        "format": FORMAT,
        "target": result.target,
        "version": result.version,
        "model": result.model,
        "timestamp": result.date,
        "complete": card.complete,
        "partial": result.partial,
        "total": len(card.cases),
        **_figures(card),
        "repeats": {"runs": repeats.runs, "passes": repeats.passes, "pass_k": repeats.tries},
        "threshold": result.threshold,
        "change": _change(result.progress) if result.progress else None,
        "gaming_suspected": result.gaming_suspected,
        "iteration_dir": str(result.folder),
        "runs": encode(result.runs),
        "cost_usd": result.spent.cost_usd,
        "cases": [
            *({**_case(score), "without_skill": without.get(score.case.id)} for score in card.cases),
            *({**_unscored(case, Status.SKIPPED, why), "without_skill": None} for case, why in result.skipped),
        ],
        "written": [str(path) for path in result.written],
        "stopped": result.stopped or None,
        "notes": result.notes,
    }


def trend_json(result: ScoreResult, records: Sequence[CaseRecord], target: Target, content: str) -> dict[str, Any]:
    """A case's rate here is its share of assertions passed, as in a comparison, so that the two can be compared."""
    cases = []
    for score, record in zip(result.card.cases, records, strict=True):
        evidence = record.evidence()
        details = {"content_hash": record.content_hash, "security": record.security}
        cases.append({**_case(score), **details, "pass_rate": mean_score(evidence.new, evidence.weights)})
    cases += [_unscored(case, Status.SKIPPED, why) for case, why in result.skipped]
    place = {"target": result.target, "path": target.path, "root": target.root}
    return {**place, "model": result.model, "judge": result.judge, "content": content, "cases": cases}


def _figures(card: Scorecard) -> dict[str, Any]:
    if not card.complete:
        return dict.fromkeys(_FIGURES)
    return {name: stars(card.pass_rate) if name == "stars" else getattr(card, name) for name in _FIGURES}


def _change(progress: Progress) -> dict[str, Any]:
    return {
        "label": progress.label.value,
        "last_pass_rate": progress.last.pass_rate,
        "last_date": progress.last.date or None,
        "delta_points": progress.delta,
        "fallen": [
            {
                "case": each.case.id,
                "id": each.assertion.id,
                "text": each.assertion.text,
                "was": each.was,
                "now": each.now,
            }
            for each in progress.fallen
        ],
        "warnings": progress.warnings,
    }


def _case(score: CaseScore) -> dict[str, Any]:
    case = score.case
    if score.problem:
        return _unscored(case, Status.INCONCLUSIVE, score.problem)
    evidence = {miss.assertion.id: miss.evidence for miss in score.misses}
    return {
        "id": case.id,
        "name": case.name,
        "status": score.mark.value,
        "note": case_note(score),
        **dict(zip(_CASE_FIGURES, (score.rate, score.pass_at_k, score.pass_all_k), strict=True)),
        "votes": [
            {
                "run": run,
                "try": attempt,
                "marks": encode(vote.marks),
                "for_pass": vote.for_pass,
                "final": vote.final.value,
                "confidence": vote.confidence,
            }
            for run, votes in enumerate(score.votes, 1)
            for attempt, vote in enumerate(votes, 1)
        ],
        "assertions": [
            {"id": each.id, "text": each.text, **encode(score.tally(each)), "evidence": evidence.get(each.id)}
            for each in case.assertions
        ],
        "suggestions": suggestions(score),
    }


def _unscored(case: Case, status: Status, reason: str) -> dict[str, Any]:
    nothing: dict[str, Any] = {**dict.fromkeys(_CASE_FIGURES), "votes": [], "assertions": [], "suggestions": []}
    return {"id": case.id, "name": case.name, "status": status.value, "note": reason, **nothing}
