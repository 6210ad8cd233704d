"""What a score's reports say about one case. It is plain text: each report escapes it its own way."""

from eval_regression.suite.checks import Triggered
from eval_regression.text import one_line
from eval_regression.workflows.score.card import CaseScore, Miss
from eval_regression.workflows.score.marks import Mark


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
    return one_line(miss.assertion.text.removeprefix("Avoids: "))
