"""A score as JSON: for --json and score.json, and for the trend. Rates run from 0 to 1."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

from eval_regression.codec import encode
from eval_regression.reports.sections import ROWS_SHOWN, Item, Section
from eval_regression.reports.wording import percent
from eval_regression.results.record import CaseRecord
from eval_regression.suite.checks import Triggered
from eval_regression.suite.model import Case
from eval_regression.text import counted, one_line
from eval_regression.verdict.counts import mean_score
from eval_regression.verdict.findings import Status
from eval_regression.versions.targets import Target
from eval_regression.workflows.answer import Answer
from eval_regression.workflows.comparison.gaming import NOISE_POINTS
from eval_regression.workflows.score.card import (
    HEALTHY_DISCRIMINATION,
    STAR_FLOORS,
    CaseScore,
    Mark,
    Miss,
    Scorecard,
    stars,
)
from eval_regression.workflows.score.progress import Label, Progress, ScoreResult


def score_answer(result: ScoreResult) -> Answer:
    version = f" v{result.version.removeprefix('v')}" if result.version else ""
    title = f"🔬 Skill Eval: {result.end.target}{version}"
    return result.end.answer("score", title, _sections(result), _fields(result), result.exit)


def _sections(result: ScoreResult) -> list[Section]:
    card, repeats, progress = result.card, result.repeats, result.progress
    advice = [Item(f"{score.case.name}: {each}") for score in card.decided for each in suggestions(score)]
    return [
        _cases(result),
        Section(lines=[*(_totals(result) if card.complete else _no_score(result)), *result.end.lines]),
        _fallen(progress) if progress else Section(),
        Section("Warnings:", items=list(map(Item, progress.warnings if progress else ()))),
        _runs(result) if card.complete and repeats.runs > 1 else Section(),
        _votes(result) if card.decided and repeats.passes > 1 else Section(),
        _reliability(result) if card.complete and repeats.tries > 1 else Section(),
        _discrimination(result) if card.complete else Section(),
        Section("Suggestions:", items=advice),
    ]


def _cases(result: ScoreResult) -> Section:
    def row(score: CaseScore) -> tuple[str, str, str]:
        if score.problem:
            return score.case.name, Status.INCONCLUSIVE.value, "-"
        return score.case.name, score.mark.value, case_note(score) or "-"

    rows = [*map(row, result.card.cases), *((case.name, Status.SKIPPED.value, why) for case, why in result.skipped)]
    if len(rows) > ROWS_SHOWN:
        rows.sort(key=lambda cells: cells[1] == "PASS")
    return Section(table=[("Scenario", "Result", "Notes"), *rows])


def _totals(result: ScoreResult) -> list[str]:
    card, earned = result.card, stars(result.card.pass_rate)
    band = f">= {STAR_FLOORS[earned - 1]}" if earned > 1 else f"< {STAR_FLOORS[1]}"
    lines = [
        f"Pass rate: {round(card.passed, 1):g}/{len(card.cases)} ({percent(card.pass_rate)})",
        f"Grade: {'⭐' * earned} ({band})",
    ]
    if result.lacks_fixture:
        lines.append("A fixture is missing, so this is neither compared with the last score nor kept. Restore it.")
    elif result.partial:
        lines.append("This is part of the suite, so it is neither compared with the last score nor kept.")
    else:
        lines.append(_verdict(result.progress) if result.progress else "There is no earlier score to compare with.")
    if result.gaming_suspected:
        lines.append("The improvement is discarded. If it is real, run again with --accept, which costs no trial.")
    if result.threshold is not None and result.lacks_fixture:
        lines.append(f"Threshold: {percent(result.threshold)} INCONCLUSIVE, as not every case ran")
    elif result.threshold is not None and result.gaming_suspected:
        outcome = "MISSED while the improvement is discarded" if result.exit else "met, even without the improvement"
        lines.append(f"Threshold: {percent(result.threshold)} {outcome}")
    elif result.threshold is not None:
        outcome = "MISSED" if result.exit else "met"
        lines.append(f"Threshold: {percent(result.threshold)} {outcome}, at {percent(result.counted_rate)}")
    return lines


def _verdict(progress: Progress) -> str:
    flat = progress.label is Label.NOT_SIGNIFICANT
    size = f"delta={round(progress.delta, 1) or 0:g}pp" + (f" < {NOISE_POINTS}pp threshold" if flat else "")
    return f"Verdict: {progress.label.value} vs baseline {percent(progress.last.pass_rate)} ({size})"


def _no_score(result: ScoreResult) -> list[str]:
    """One line for each reason, however many cases share it."""
    names: dict[str, list[str]] = {}
    for scores, suffix in ((result.card.cases, ""), (result.card.without_skill, " (no skill)")):
        for score in scores:
            if score.problem:
                names.setdefault(score.problem, []).append(score.case.name + suffix)
    if not names:
        return ["INCONCLUSIVE: no case could run, so there is no score."]
    return [
        "INCONCLUSIVE: there is no score until every case has a result. Finished trials are kept for the next run.",
        *(f"{one_line(', '.join(cases), 70)}: {problem}" for problem, cases in list(names.items())[: Section.shown]),
    ]


def _fallen(progress: Progress) -> Section:
    items = [
        Item(
            f"{each.case.name} / {one_line(each.assertion.label, 90)}: was {percent(each.was)}, now {percent(each.now)}"
        )
        for each in progress.fallen
    ]
    return Section("Fell since the last score (unconfirmed; `eval-regression run` confirms a drop):", items=items)


def _runs(result: ScoreResult) -> Section:
    card = result.card
    return Section(
        f"📊 Multi-Run Summary (runs={result.repeats.runs}):",
        lines=[
            "  ".join(f"Run {number}: {percent(rate)}" for number, rate in enumerate(card.run_rates, 1)),
            f"Mean: {card.pass_rate:.1%} | \N{GREEK SMALL LETTER SIGMA}: {card.sigma * 100:.1f}pp",
        ],
    )


def _votes(result: ScoreResult) -> Section:
    repeats = result.repeats
    rows = [("Scenario", "Run", "Try", "Votes", "Final", "Confidence")] + [
        (
            score.case.name,
            str(run),
            str(attempt),
            f"{vote.for_pass:g}/{repeats.passes} PASS",
            vote.final.value,
            vote.confidence,
        )
        for score in result.card.decided
        for run, votes in enumerate(score.votes, 1)
        for attempt, vote in enumerate(votes, 1)
    ]
    wanted = (True, repeats.runs > 1, repeats.tries > 1, True, True, True)
    return Section(f"📊 Majority Vote (passes={repeats.passes}):", [list(compress(row, wanted)) for row in rows])


def _reliability(result: ScoreResult) -> Section:
    card, k = result.card, result.repeats.tries
    rows = [
        (
            score.case.name,
            f"{sum(vote.passed for run in score.votes for vote in run)}/{len(score.finals)}",
            percent(score.pass_at_k),
            percent(score.pass_all_k),
        )
        for score in card.cases
    ]
    return Section(
        f"📊 Reliability (k={k}):",
        [("Scenario", "Passed", f"pass@{k}", f"pass^{k}"), *rows],
        [f"pass@{k}: {percent(card.pass_at_k)} | pass^{k}: {percent(card.pass_all_k)}"],
    )


def _discrimination(result: ScoreResult) -> Section:
    card = result.card
    if card.discrimination is None:
        return Section()
    health = (
        "healthy" if card.discrimination > HEALTHY_DISCRIMINATION else "low: add cases that only the skill can pass"
    )
    return Section(
        lines=[
            f"Discrimination: {percent(card.discrimination)} of {counted(len(card.without_skill), 'case')} pass "
            f"only with the skill ({health}; aim above {percent(HEALTHY_DISCRIMINATION)})"
        ],
        items=[Item(f"{case.name} passes without the skill") for case in card.passing_without_skill],
    )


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


_FIGURES = ("pass_rate", "passed", "stars", "run_rates", "sigma", "pass_at_k", "pass_all_k", "discrimination")
_CASE_FIGURES = ("pass_rate", "pass_at_k", "pass_all_k")


def _fields(result: ScoreResult) -> dict[str, Any]:
    card, repeats = result.card, result.repeats
    without = {score.case.id: score.rate for score in card.without_skill if not score.problem}
    return {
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
        "cases": [
            *({**_case(score), "without_skill": without.get(score.case.id)} for score in card.cases),
            *({**_unscored(case, Status.SKIPPED, why), "without_skill": None} for case, why in result.skipped),
        ],
        "written": [str(path) for path in result.end.written],
    }


def trend_json(result: ScoreResult, records: Sequence[CaseRecord], target: Target, content: str) -> dict[str, Any]:
    """A case's rate here is its share of assertions passed, as in a comparison, so that the two can be compared."""
    cases = []
    for score, record in zip(result.card.cases, records, strict=True):
        evidence = record.evidence()
        details = {"content_hash": record.content_hash, "security": record.security}
        cases.append({**_case(score), **details, "pass_rate": mean_score(evidence.new, evidence.weights)})
    cases += [_unscored(case, Status.SKIPPED, why) for case, why in result.skipped]
    place = {"target": target.name, "path": target.path, "root": target.root}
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
