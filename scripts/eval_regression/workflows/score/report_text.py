"""A score for people: the same sections as a terminal summary and as Markdown."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

from eval_regression.reports.rendering import render_markdown
from eval_regression.reports.wording import percent, rest, trials
from eval_regression.text import counted, one_line, printable, shown_path
from eval_regression.verdict.findings import Status
from eval_regression.workflows.comparison.gaming import NOISE_POINTS
from eval_regression.workflows.score.card import HEALTHY_DISCRIMINATION, STAR_FLOORS, CaseScore, stars
from eval_regression.workflows.score.progress import Label, Progress, ScoreResult
from eval_regression.workflows.score.report_json import case_note, suggestions

_ROWS_SHOWN = 40
_ITEMS_SHOWN = 10
_NAME_WIDTH = 48
_CELL_WIDTH = 100


@dataclass(frozen=True)
class Section:
    title: str = ""
    table: Sequence[Sequence[str]] = ()
    """The header first."""
    lines: Sequence[str] = ()
    items: Sequence[str] = ()


def score_summary(result: ScoreResult) -> str:
    paths = [f"Updated:      {shown_path(path)}" for path in result.written]
    paths.append(f"Full report:  {shown_path(result.folder / 'score-report.md')}")
    blocks = [[_title(result), "━" * 60], *map(_as_text, _sections(result)), paths]
    return "\n\n".join("\n".join(block) for block in blocks)


def score_markdown(result: ScoreResult) -> str:
    return render_markdown("score-report.md.j2", title=_title(result), sections=_sections(result))


def _title(result: ScoreResult) -> str:
    version = f" v{result.version.removeprefix('v')}" if result.version else ""
    return one_line(f"🔬 Skill Eval: {result.target}{version}")


def _sections(result: ScoreResult) -> list[Section]:
    card, repeats, progress = result.card, result.repeats, result.progress
    advice = [f"{score.case.name}: {each}" for score in card.decided for each in suggestions(score)]
    sections = [
        _cases(result),
        Section(
            lines=[
                *(_totals(result) if card.complete else _no_score(result)),
                f"Trials: {trials(result.runs, result.spent)}",
            ]
        ),
        _fallen(progress) if progress else Section(),
        Section("Warnings:", items=progress.warnings if progress else ()),
        _runs(result) if card.complete and repeats.runs > 1 else Section(),
        _votes(result) if card.decided and repeats.passes > 1 else Section(),
        _reliability(result) if card.complete and repeats.tries > 1 else Section(),
        _discrimination(result) if card.complete else Section(),
        Section("Suggestions:", items=advice),
        Section("Notes:", items=result.notes),
    ]
    return [section for section in sections if section.table or section.lines or section.items]


def _cases(result: ScoreResult) -> Section:
    def row(score: CaseScore) -> tuple[str, str, str]:
        if score.problem:
            return score.case.name, Status.INCONCLUSIVE.value, "-"
        return score.case.name, score.mark.value, case_note(score) or "-"

    rows = [*map(row, result.card.cases), *((case.name, Status.SKIPPED.value, why) for case, why in result.skipped)]
    if len(rows) > _ROWS_SHOWN:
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
        *(f"{one_line(', '.join(cases), 70)}: {problem}" for problem, cases in list(names.items())[:_ITEMS_SHOWN]),
        *([f"Stopped: {result.stopped}"] if result.stopped else []),
    ]


def _fallen(progress: Progress) -> Section:
    return Section(
        "Fell since the last score (unconfirmed; `eval-regression run` confirms a drop):",
        items=[
            f"{each.case.name} / {one_line(each.assertion.label, 90)}: was {percent(each.was)}, now {percent(each.now)}"
            for each in progress.fallen
        ],
    )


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
        items=[f"{case.name} passes without the skill" for case in card.passing_without_skill],
    )


def _as_text(section: Section) -> list[str]:
    return [
        *([section.title] if section.title else []),
        *_aligned(section.table[: _ROWS_SHOWN + 1]),
        *rest(section.table[_ROWS_SHOWN + 1 :]),
        *(" ".join(line.splitlines()) for line in section.lines),
        *(f"  {one_line(item, 400)}" for item in section.items[:_ITEMS_SHOWN]),
        *rest(section.items[_ITEMS_SHOWN:]),
    ]


def _aligned(table: Sequence[Sequence[str]]) -> list[str]:
    rows = [
        [printable(one_line(cell, _CELL_WIDTH if column else _NAME_WIDTH)) for column, cell in enumerate(row)]
        for row in table
    ]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = [
        "   ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]
    return [lines[0], "─" * 60, *lines[1:]] if lines else []


def _width(text: str) -> int:
    """Columns on a terminal, where a Chinese sign takes two."""
    return sum(2 if unicodedata.east_asian_width(sign) in "WF" else not unicodedata.combining(sign) for sign in text)
