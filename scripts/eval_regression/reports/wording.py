"""The phrases and figures that several reports share. They are plain text: each report escapes them its own way."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from eval_regression.collecting import by_key
from eval_regression.corpus.changes import Severity
from eval_regression.edit.findings import Break, Untested
from eval_regression.messages import counted, one_line, program, some
from eval_regression.results.decisions import as_entry, overruled_grades
from eval_regression.results.record import Attribution, Certainty, Excerpt, RunCounts
from eval_regression.results.result import AssertionResult, ChangeResult, Fate, Overall, Result
from eval_regression.suite.layout import PROJECT
from eval_regression.trial import Usage
from eval_regression.verdict.findings import Status, Tally, Verdict
from eval_regression.workspace.layout import METADATA_FILE

HEADLINES = {
    Verdict.SAFE: "SAFE TO COMMIT",
    Verdict.REGRESSED: "REGRESSIONS FOUND — REVIEW REQUIRED",
    Verdict.SUSPECT: "SUSPECT — NEITHER CONFIRMED NOR CLEARED",
    Verdict.INCONCLUSIVE: "INCONCLUSIVE",
    Verdict.UNCHANGED: "UNCHANGED",
}
CERTAINTIES = {
    Certainty.CONFIRMED: "Confirmed cause",
    Certainty.NAMED: "Cause named by the drafter",
    Certainty.CANDIDATES: "Possible cause, not narrowed down",
    Certainty.GUESS: "A guess at the cause, not tested",
}
_CHANGES = {"meant": "Meant", "side_effect": "Side effect"}
_FATES = {Fate.NO_EFFECT: "no effect", Fate.ALREADY: "the old version did it too", Fate.UNTESTED: "not tested"}
UNKNOWN = "unknown"
CHECK_THE_REST = "Before you commit, check what was not tested."
_SAFE_TO_COMMIT = "No regressions. Safe to commit."
_PROJECT = "CLAUDE.md, what it loads, or .claude"


def headline(result: Result) -> str:
    return overall_headline(Overall.of(result))


def overall_headline(whole: Overall) -> str:
    text, idle = _verdict_line(whole), sum(len(each.without_effect) for each in whole.targets)
    if not idle:
        return text
    changes = "a meant change has" if idle == 1 else f"{idle} meant changes have"
    return f"{'No regression, but' if text == HEADLINES[Verdict.SAFE] else f'{text};'} {changes} no effect"


def _verdict_line(whole: Overall) -> str:
    if whole.verdict is Verdict.SAFE and any(each.is_too_expensive for each in whole.targets):
        return "No regression, but it costs more than your limit allows"
    if whole.verdict is Verdict.SAFE and any(each.counts[Status.ACCEPTED] for each in whole.targets):
        return "Only accepted regressions in what ran" if whole.untested else "Only accepted regressions"
    if whole.untested and whole.verdict is Verdict.SAFE:
        return "No regression in what ran"
    if whole.untested and whole.verdict is Verdict.UNCHANGED:
        return "Nothing ran"
    return HEADLINES[whole.verdict]


def row_headline(each: Result, whole: Overall) -> str:
    """None of the targets is safe to commit while a part of the change is untested."""
    return "No regression" if whole.untested and headline(each) == HEADLINES[Verdict.SAFE] else headline(each)


def answer(whole: Overall) -> str:
    text, result = overall_headline(whole), whole.single
    if text == HEADLINES[Verdict.UNCHANGED] and result and result.header.unchanged:
        path = result.header.path
        return f"No changes in {_PROJECT if path == PROJECT else path or result.header.target}."
    if text == HEADLINES[Verdict.SAFE]:
        return _when_safe(result) if result else _SAFE_TO_COMMIT
    return text


def change_label(each: ChangeResult) -> str:
    return f"{_CHANGES[each.kind]}, {_FATES.get(each.status, each.status.value)}"


def change_line(each: ChangeResult) -> str:
    counts = f", {tally(each.old)} → {tally(each.new)}" if each.old and each.new else ""
    return f"{change_label(each)}: {one_line(each.what, 160)} ({one_line(each.file, 120)}:{each.start}{counts})"


def caveat(result: Result) -> str:
    """The short form of `findings.sensitivity`."""
    policy = result.header.policy
    if not policy.confirm:
        return "Nothing was run again to confirm it, so a change may be chance."
    if result.verdict is not Verdict.SAFE:
        return ""
    return "A rare failure can still slip through" + ("." if policy.thorough else "; --thorough looks harder.")


def located(each: Break) -> str:
    return f"{each.file}:{each.line}: {each.problem}"


def cost_finding(result: Result) -> str:
    if (rise := result.cost_rise or result.cost_fall) is None:
        return ""
    costs = (rise.old, rise.new)
    old, new = (usage_cells(Usage(cost_usd=it))[1] if rise.unit == "usd" else f"{it:,.0f} tokens" for it in costs)
    share = _share(rise.old, rise.new)
    if rise.new < rise.old:
        return f"Cheaper: a run costs {new}, down from {old}{share}."
    sentence = f"More expensive: a run costs {new}, up from {old}{share}."
    limit = result.header.policy.max_cost_increase
    if limit is None or not (rise.confirmed or rise.new > rise.old * (1 + limit / 100)):
        return sentence
    return f"{sentence} That is above --max-cost-increase {limit:g}{'' if rise.confirmed else ', but may be chance'}."


def weight_line(result: Result) -> str:
    if (weight := result.header.weight) is None:
        return ""
    sizes = {"always": (weight.old.always, weight.new.always), "when used": (weight.old.loaded, weight.new.loaded)}
    notable = {when: (old, new) for when, (old, new) in sizes.items() if new != old and 10 * abs(new - old) >= old}
    moved = [f"{old:,} → {new:,} tokens {when}{_share(old, new)}" for when, (old, new) in notable.items()]
    return f"Weight: {', '.join(moved)}." if moved else ""


def _share(old: float, new: float) -> str:
    return f" ({new / old - 1:+.0%})" if old else ""


def grouped(remarks: Iterable[tuple[str, str]]) -> list[str]:
    subjects = by_key((one_line(remark, 600), one_line(subject, 120)) for subject, remark in remarks)
    return [f"{some(names)}: {remark}" for remark, names in subjects.items()]


def untested_lines(untested: Sequence[Untested]) -> list[str]:
    return grouped((each.subject, each.reason) for each in untested)


def percent(rate: float | None) -> str:
    return UNKNOWN if rate is None else f"{rate:.1%}".replace(".0%", "%")


def delta(old: float | None, new: float | None) -> str:
    return UNKNOWN if old is None or new is None else f"{new - old:+.1%}".replace(".0%", "%")


def tally(counts: Tally) -> str:
    return f"{counts.passed}/{counts.total}"


def outcome(counts: Tally) -> str:
    if not counts.total:
        return "no result"
    return f"{'PASS' if counts.passed == counts.total else 'MIXED' if counts.passed else 'FAIL'} {tally(counts)}"


def usage_cells(usage: Usage) -> tuple[str, str, str]:
    return (
        UNKNOWN if usage.tokens is None else f"{usage.tokens:,}",
        UNKNOWN if usage.cost_usd is None else f"${usage.cost_usd:.{2 if usage.cost_usd >= 0.1 else 4}f}",
        UNKNOWN if usage.seconds is None else f"{usage.seconds:.1f} s",
    )


def trials(runs: RunCounts, spent: Usage) -> str:
    cost = usage_cells(spent)[1] if runs.executed or spent.cost_usd else "$0"
    return f"{runs.executed} run, {runs.reused} reused, {runs.errored} errored; cost {cost}"


def broad_finding(result: Result) -> str:
    findings = result.findings
    fall = f"from {percent(findings.old_rate)} to {percent(findings.new_rate)}"
    if findings.broad_drop:
        return f"Broad drop: the suite as a whole fell {fall}, and fresh runs confirmed it."
    if findings.broad_suspect:
        return f"The suite as a whole fell {fall}; that was neither confirmed nor cleared."
    return ""


def causes(result: Result) -> dict[Attribution, list[str]]:
    """The confirmed ones first, each with its regressions as `case / assertion`."""
    explained = (each for each in result.assertions if each.ids in result.causes)
    found = by_key((result.causes[each.ids], f"{each.case.name} / {each.assertion.label}") for each in explained)
    return dict(sorted(found.items(), key=lambda item: list(Certainty).index(item[0].certainty)))


def place(hunk: Excerpt) -> str:
    return f"{hunk.file}:{hunk.start}" + (f"-{hunk.end}" if hunk.end > hunk.start else "")


def diff_lines(hunk: Excerpt) -> list[str]:
    signed = (("-", hunk.removed), ("+", hunk.added))
    return [f"{sign} {line}" for sign, text in signed for line in text.splitlines()] or ["(blank lines)"]


def guidance(result: Result) -> list[str]:
    weakened = sum(change.severity is Severity.REGRESSION for change in result.header.suite_changes)
    warning = f"The suite itself got weaker ({counted(weakened, 'change')}), and no run tests what it lost."
    return [*advice(result), warning] if weakened else advice(result)


def advice(result: Result) -> list[str]:
    match result.verdict:
        case Verdict.REGRESSED:
            return list(_when_regressed(result))
        case Verdict.SUSPECT:
            further = "" if result.header.policy.thorough else ", or add --thorough to settle it with more runs"
            return [f"Read the failed runs in the report{further}."]
        case Verdict.INCONCLUSIVE:
            return [_when_inconclusive(result)]
        case Verdict.UNCHANGED:
            return [CHECK_THE_REST if result.untested else "Nothing to test."]
    return [_when_safe(result)]


def _when_regressed(result: Result) -> Iterator[str]:
    if result.header.breaks:
        yield "Mend that, and run this again."
        return
    yield "Fix the regressions before committing, or accept them if they are intended."
    if result.header.blamed and result.findings.broad_drop:
        yield "Blame declines the broad drop: it traces single regressions only. Try the edit in smaller parts."
    gained, lost = result.counts[Status.IMPROVEMENT], result.counts[Status.REGRESSION]
    if gained and lost and not result.counts[Status.SUSPECT]:  # or else more may be lost than is counted
        yield f"Trade-off detected: you gained {counted(gained, 'assertion')} but lost {lost}."


def _when_inconclusive(result: Result) -> str:
    if result.header.stopped:
        return "No verdict: the run stopped early."
    if undecided := result.cases_having(Status.INCONCLUSIVE):
        again = " Mend the cause and run again: finished trials are kept." if result.header.runner else ""
        return f"No verdict for {counted(len(undecided), 'case')}.{again}"
    if not result.runs:
        return "No verdict: no case could run."
    return "No verdict: nothing passed on either version, so these evals could not have shown a break."


def _when_safe(result: Result) -> str:
    if result.is_too_expensive:
        return "Make the edit cheaper, or raise the limit."
    if result.without_effect:
        return "The edit does not do all that it was meant to. Read the new version's runs in the report."
    if result.untested:
        return CHECK_THE_REST
    if result.counts[Status.ACCEPTED]:
        return "Nothing else regressed. Commit eval-ledger.yaml together with the edit."
    if result.header.compares_models:
        return f"No regressions. Safe to move to {result.header.new.label}."
    return _SAFE_TO_COMMIT


def decided_lines(result: Result, most_runs: int = 10) -> list[str]:
    """One for each decision. Security cases come first, so that no shortened list loses them."""
    accepted = sorted(result.having(Status.ACCEPTED), key=lambda each: not each.record.security)
    return [*map(_accepted, accepted), *_lapsed(result), *_overruled(result, most_runs)]


def iteration(result: Result) -> Path | None:
    """Its folder, if that is an iteration of ours, which a later command can name."""
    return result.folder if result.folder and (result.folder / METADATA_FILE).exists() else None


def accept_command(folder: str, *ids: str) -> str:
    """With the ids of a case and an assertion, it accepts that drop alone."""
    words = [folder]
    for flag, value in zip(("--case", "--assertion"), ids, strict=False):
        words += [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    return f'{program()} accept {shlex.join(words)} --reason "WHY"'


def _subject(each: AssertionResult) -> str:
    return f"{one_line(each.case.name, 50)} / {one_line(each.assertion.label, 90)}"


def shift(each: AssertionResult) -> str:
    return f"was {outcome(each.old)}, now {outcome(each.new)}"


def shifted(each: AssertionResult) -> str:
    return f"{_subject(each)}: {shift(each)}{' [security]' if each.record.security else ''}"


def _accepted(each: AssertionResult) -> str:
    title = "SECURITY REGRESSION ACCEPTED" if each.record.security else "Accepted"
    return f"{title}: {_subject(each)} ({shift(each)}). Reason: {each.accepted}"


def _lapsed(result: Result) -> Iterator[str]:
    for case in result.cases_having(Status.REGRESSION):
        for each in case.assertions:
            drop = as_entry(result.header, case.record, each.assertion, case.finding)
            if each.status is Status.REGRESSION and any(entry.is_about(drop) for entry in result.header.accepted):
                yield f"Lapsed: the ledger's entry for {_subject(each)} is for another base version or edit."


def _overruled(result: Result, most: int) -> Iterator[str]:
    grades = overruled_grades(result.record)
    runs = by_key(((it.case, it.assertion, it.passed, it.reason), f"{it.version} run {it.run}") for it in grades)
    subjects = {each.ids: each for case in result.cases for each in case.assertions} if runs else {}
    for (case, assertion, passed, reason), names in runs.items():
        grade = "pass" if passed else "fail"
        yield f"Overruled to {grade}: {_subject(subjects[case, assertion])} ({some(names, most)}). Reason: {reason}"
