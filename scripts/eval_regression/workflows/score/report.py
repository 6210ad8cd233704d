"""A score as people read it, and as JSON: for --json and score.json, and for the trend. Rates run from 0 to 1."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

from eval_regression.codec import encode, picked
from eval_regression.collecting import by_key
from eval_regression.engine.identity import case_hash, full_case_hash
from eval_regression.messages import Exit, counted, one_line
from eval_regression.reports.sections import ROWS_SHOWN, Item, Section
from eval_regression.reports.summary import Answer
from eval_regression.reports.wording import percent
from eval_regression.results.record import CaseRecord
from eval_regression.selection.setup import Setup
from eval_regression.suite.checks import Triggered
from eval_regression.suite.model import Assertion, Case
from eval_regression.trend.from_results import Document
from eval_regression.verdict.counts import mean_score
from eval_regression.verdict.findings import Status, Tally, points
from eval_regression.workflows.comparison.gaming import NOISE_POINTS
from eval_regression.workflows.job import JobEnd
from eval_regression.workflows.score.card import STAR_FLOORS, CaseScore, Mark, Rates, Repeats, Scorecard
from eval_regression.workflows.score.history import Label, Progress

_HEALTHY_DISCRIMINATION = 0.3
_FIGURES = ("pass_rate", "passed", "stars", "run_rates", "sigma", "pass_at_k", "pass_all_k")
_CASE_FIGURES = ("pass_rate", "pass_at_k", "pass_all_k")
_OF_A_VOTE = ("run", "marks", "for_pass", "final", "confidence")


@dataclass(frozen=True)
class ScoreResult:
    setup: Setup
    card: Scorecard
    repeats: Repeats
    threshold: float | None
    version: str | None
    model: str | None
    date: str
    progress: Progress | None = None

    @cached_property
    def cases(self) -> list[dict[str, Any]]:
        skipped = [_unscored(case, Status.SKIPPED, why) for case in self.setup.cases if (why := case.skip_reason)]
        return [*map(_case, self.card.cases), *skipped]

    @property
    def lacks_fixture(self) -> bool:
        """Then the pass rate leaves out a case that might fail."""
        return any(case.missing_fixtures for case in self.setup.cases)

    @property
    def gaming_suspected(self) -> bool:
        return self.progress is not None and self.progress.label is Label.GAMING_SUSPECTED

    def answer(self, end: JobEnd) -> Answer:
        card, rates, repeats, progress = self.card, self.card.rates, self.repeats, self.progress
        code, gate = self._gate(rates) if rates else (Exit.INCONCLUSIVE, [])
        advice = [Item(f"{case['name']}: {each}") for case in self.cases for each in case["suggestions"]]
        sections = [
            self._table(),
            Section(lines=[*(self._totals(rates) if rates else _no_score(card)), *gate, *end.lines]),
            *(_progress(progress) if progress else ()),
            _runs(rates) if rates and repeats.runs > 1 else Section(),
            _votes(card, repeats) if card.decided and repeats.passes > 1 else Section(),
            _reliability(card, rates, repeats.tries) if rates and repeats.tries > 1 else Section(),
            _discrimination(card),
            Section("Suggestions:", items=advice),
        ]
        version = f" v{self.version.removeprefix('v')}" if self.version else ""
        return end.answer("score", f"🔬 Skill Eval: {end.target}{version}", sections, self._fields(end), code)

    def _gate(self, rates: Rates) -> tuple[Exit, list[str]]:
        """The exit code, and the line on --threshold. An improvement that the gaming gate discarded does not count."""
        if self.threshold is None:
            return Exit.OK, []
        rate = self.progress.last.pass_rate if self.progress and self.gaming_suspected else rates.pass_rate
        code = Exit.FAILED if points(rate) < points(self.threshold) else Exit.OK
        outcome = f"{'MISSED' if code else 'met'}, at {percent(rate)}"
        if self.lacks_fixture:
            code, outcome = Exit.INCONCLUSIVE, "INCONCLUSIVE, as not every case ran"
        elif self.gaming_suspected:
            outcome = "MISSED while the improvement is discarded" if code else "met, even without the improvement"
        return code, [f"Threshold: {percent(self.threshold)} {outcome}"]

    def _table(self) -> Section:
        rows = []
        for case in self.cases:
            note = "" if case["status"] == Status.INCONCLUSIVE.value else case["note"]  # the reasons follow the table
            rows.append((case["name"], case["status"], note or "-"))
        if len(rows) > ROWS_SHOWN:
            rows.sort(key=lambda cells: cells[1] == "PASS")
        return Section(table=[("Scenario", "Result", "Notes"), *rows])

    def _totals(self, rates: Rates) -> Iterator[str]:
        band = f">= {STAR_FLOORS[rates.stars - 1]}" if rates.stars > 1 else f"< {STAR_FLOORS[1]}"
        yield f"Pass rate: {round(rates.passed, 1):g}/{len(self.card.cases)} ({percent(rates.pass_rate)})"
        yield f"Grade: {'⭐' * rates.stars} ({band})"
        if self.lacks_fixture:
            yield "A fixture is missing, so this is neither compared with the last score nor kept. Restore it."
        elif self.setup.partial:
            yield "This is part of the suite, so it is neither compared with the last score nor kept."
        elif progress := self.progress:
            flat = f" < {NOISE_POINTS}pp threshold" if progress.label is Label.NOT_SIGNIFICANT else ""
            size = f"delta={round(points(progress.gain), 1) or 0:g}pp{flat}"
            yield f"Verdict: {progress.label.value} vs baseline {percent(progress.last.pass_rate)} ({size})"
        else:
            yield "There is no earlier score to compare with."
        if self.gaming_suspected:
            yield "The improvement is discarded. If it is real, run again with --accept, which costs no trial."

    def _fields(self, end: JobEnd) -> dict[str, Any]:
        card, repeats = self.card, self.repeats
        without = {score.case.id: score.rates.pass_rate for score in card.without_skill if not score.problem}
        return {
            **picked(self, "version", "model", "threshold", "gaming_suspected"),
            "timestamp": self.date,
            "complete": card.rates is not None,
            "partial": self.setup.partial,
            "total": len(card.cases),
            **{name: card.rates and getattr(card.rates, name) for name in _FIGURES},
            "discrimination": card.discrimination,
            "repeats": {"runs": repeats.runs, "passes": repeats.passes, "pass_k": repeats.tries},
            "change": self.progress and _change(self.progress),
            "cases": [{**case, "without_skill": without.get(case["id"])} for case in self.cases],
            "written": [str(path) for path in end.written],
        }


def trend_json(result: ScoreResult, records: Sequence[CaseRecord], judge: str | None) -> Document:
    """A case's rate here is its share of assertions passed, as in a comparison, so that the two can be compared."""
    setup, cases = result.setup, list(result.cases)
    for at, record in enumerate(records):
        evidence = record.evidence()
        hashes = {"content_hash": case_hash(record.case), "full_hash": full_case_hash(record.case)}
        rate = mean_score(evidence.new, evidence.weights)
        cases[at] = {**cases[at], **hashes, "security": record.security, "pass_rate": rate}
    place = {"target": setup.target.name, "path": setup.target.path, "root": setup.target.root}
    return {**place, "model": result.model, "judge": judge, "content": setup.sides[1].content_hash, "cases": cases}


def _no_score(card: Scorecard) -> list[str]:
    sides = ((card.cases, ""), (card.without_skill, " (no skill)"))
    names = by_key((each.problem, each.case.name + end) for scores, end in sides for each in scores if each.problem)
    if not names:
        return ["INCONCLUSIVE: no case could run, so there is no score."]
    return [
        "INCONCLUSIVE: there is no score until every case has a result. Finished trials are kept for the next run.",
        *(f"{one_line(', '.join(cases), 70)}: {problem}" for problem, cases in list(names.items())[: Section.shown]),
    ]


def _progress(progress: Progress) -> Iterator[Section]:
    rates = ((case, each, f"was {percent(was)}, now {percent(now)}") for case, each, was, now in progress.fallen())
    fallen = [Item(f"{case.name} / {one_line(each.label, 90)}: {fall}") for case, each, fall in rates]
    yield Section("Fell since the last score (unconfirmed; `eval-regression run` confirms a drop):", items=fallen)
    yield Section("Warnings:", items=list(map(Item, progress.warnings)))


def _runs(rates: Rates) -> Section:
    each = "  ".join(f"Run {number}: {percent(rate)}" for number, rate in enumerate(rates.run_rates, 1))
    mean = f"Mean: {rates.pass_rate:.1%} | \N{GREEK SMALL LETTER SIGMA}: {rates.sigma * 100:.1f}pp"
    return Section(f"📊 Multi-Run Summary (runs={len(rates.run_rates)}):", lines=[each, mean])


def _votes(card: Scorecard, repeats: Repeats) -> Section:
    rows = [("Scenario", "Run", "Try", "Votes", "Final", "Confidence")]
    for score in card.decided:
        for vote in score.votes:
            count = f"{vote.for_pass:g}/{repeats.passes} PASS"
            rows.append((score.case.name, str(vote.run), str(vote.attempt), count, vote.final.value, vote.confidence))
    wanted = (True, repeats.runs > 1, repeats.tries > 1, True, True, True)
    return Section(f"📊 Majority Vote (passes={repeats.passes}):", [list(compress(row, wanted)) for row in rows])


def _reliability(card: Scorecard, rates: Rates, k: int) -> Section:
    rows = [("Scenario", "Passed", f"pass@{k}", f"pass^{k}")]
    for score in card.cases:
        rows.append((score.case.name, _passed(score), percent(score.rates.pass_at_k), percent(score.rates.pass_all_k)))
    means = f"pass@{k}: {percent(rates.pass_at_k)} | pass^{k}: {percent(rates.pass_all_k)}"
    return Section(f"📊 Reliability (k={k}):", rows, [means])


def _discrimination(card: Scorecard) -> Section:
    if (share := card.discrimination) is None:
        return Section()
    health = "healthy" if share > _HEALTHY_DISCRIMINATION else "low: add cases that only the skill can pass"
    passing = f"{percent(share)} of {counted(len(card.without_skill), 'case')} pass only with the skill"
    line = f"Discrimination: {passing} ({health}; aim above {percent(_HEALTHY_DISCRIMINATION)})"
    easy = [Item(f"{each.case.name} passes without the skill") for each in card.without_skill if each.mostly_passes]
    return Section(lines=[line], items=easy)


def _change(progress: Progress) -> dict[str, Any]:
    return {
        "label": progress.label.value,
        "last_pass_rate": progress.last.pass_rate,
        "last_date": progress.last.date or None,
        "delta_points": points(progress.gain),
        "fallen": [
            {"case": case.id, "id": assertion.id, "text": assertion.text, "was": was, "now": now}
            for case, assertion, was, now in progress.fallen()
        ],
        "warnings": progress.warnings,
    }


def _case(score: CaseScore) -> dict[str, Any]:
    case = score.case
    if score.problem:
        return _unscored(case, Status.INCONCLUSIVE, score.problem)
    is_gap = all(mark is Mark.GAP for vote in score.votes for mark in vote.marks)
    return {
        **picked(case, "id", "name"),
        "status": score.mark.value,
        "note": _note(score, is_gap) if score.misses else "",
        **picked(score.rates, *_CASE_FIGURES),
        "votes": [picked(vote, *_OF_A_VOTE) | {"try": vote.attempt} for vote in score.votes],
        "assertions": [
            {"id": each.id, "text": each.text, **encode(score.tally(each)), "evidence": score.misses.get(each)}
            for each in case.assertions
        ],
        "suggestions": _suggestions(score, is_gap),
    }


def _unscored(case: Case, status: Status, reason: str) -> dict[str, Any]:
    nothing: dict[str, Any] = {**dict.fromkeys(_CASE_FIGURES), "votes": [], "assertions": [], "suggestions": []}
    return {"id": case.id, "name": case.name, "status": status.value, "note": reason, **nothing}


def _note(score: CaseScore, is_gap: bool) -> str:
    [first, *others] = sorted(score.misses, key=lambda each: not each.anti_pattern)
    often = f"Passed {_passed(score)}. " if len(set(score.finals)) > 1 else ""
    kind = "Would cause" if first.anti_pattern else "Not in the skill" if is_gap else "Missing"
    return f"{often}{kind}: {_subject(first)}" + (f" (and {len(others)} more)" if others else "")


def _passed(score: CaseScore) -> str:
    return f"{score.finals.count(Mark.PASS)}/{len(score.finals)}"


def _suggestions(score: CaseScore, is_gap: bool) -> list[str]:
    if is_gap:
        return [f"Add a section for this situation. It should lead to: {'; '.join(map(_subject, score.misses))}"]
    evidence = {each: one_line(text, 200) or "no evidence given" for each, text in score.misses.items()}
    return [f"{_remedy(each, score.tally(each))} ({text})" for each, text in evidence.items()]


def _remedy(missed: Assertion, tally: Tally) -> str:
    if isinstance(missed.check, Triggered):
        return f"{'Widen' if missed.check.expected else 'Narrow'} the skill's description for this prompt"
    if missed.anti_pattern:
        return f"Warn against this, and say what to do instead: {_subject(missed)}"
    if tally.passed:
        return f"Make this harder to overlook, as it held in {tally.passed} of {tally.total} trials: {_subject(missed)}"
    return f"Add or sharpen the guidance behind: {_subject(missed)}"


def _subject(assertion: Assertion) -> str:
    return one_line(assertion.label.removeprefix("Avoids: "))
