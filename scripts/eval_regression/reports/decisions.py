"""What reports say about accepted regressions and overruled grades, and the commands that make them."""

import shlex
from collections.abc import Iterator

from eval_regression.program import program
from eval_regression.reports.wording import outcome
from eval_regression.results.decisions import ledger_text, overruled_grades
from eval_regression.results.result import AssertionResult, CaseResult, Result
from eval_regression.text import one_line, shown_path, some
from eval_regression.verdict.findings import Status
from eval_regression.workspace.layout import METADATA_FILE


def lines(result: Result) -> list[str]:
    """One for each decision. Security cases come first, so that no shortened list loses them."""
    accepted = sorted(result.having(Status.ACCEPTED), key=lambda each: not each.record.security)
    return [*map(_accepted, accepted), *_lapsed(result), *_overruled(result)]


def iteration_argument(result: Result) -> str | None:
    """The iteration as a command would name it; None for a result that has none to decide on."""
    folder = result.folder
    if folder is None or not (folder / METADATA_FILE).exists():
        return None
    return shown_path(folder)


def can_accept(result: Result) -> bool:
    """Another tool's result names no version to accept a regression from."""
    return bool(result.header.old.content_hash) and not result.header.compares_models


def accept_command(iteration: str, case: str, assertion: str | None = None) -> str:
    flags = [*_flag("--case", case), *(_flag("--assertion", assertion) if assertion else ())]
    return f'{program()} accept {shlex.join([iteration, *flags])} --reason "WHY"'


def accept_commands(result: Result) -> list[str]:
    """One for each case that fails the gate."""
    failing = dict.fromkeys(each.case.id for each in result.assertions if each.fails_gate(result.gate.fail_on_suspect))
    iteration = failing and can_accept(result) and iteration_argument(result)
    return [accept_command(iteration, case) for case in failing] if iteration else []


def _flag(name: str, value: str) -> list[str]:
    return [f"{name}={value}"] if value.startswith("-") else [name, value]


def _subject(each: AssertionResult) -> str:
    return f"{one_line(each.case.name, 50)} / {one_line(each.assertion.text, 90)}"


def _accepted(each: AssertionResult) -> str:
    title = "SECURITY REGRESSION ACCEPTED" if each.record.security else "Accepted"
    return f"{title}: {_subject(each)} (was {outcome(each.old)}, now {outcome(each.new)}). Reason: {each.accepted}"


def _lapsed(result: Result) -> Iterator[str]:
    def was_accepted(case: CaseResult, each: AssertionResult) -> bool:
        subject = (case.case.file, case.case.id, ledger_text(each.assertion, case.finding))
        return each.status is Status.REGRESSION and any(entry.is_about(*subject) for entry in result.header.accepted)

    for case in result.cases_having(Status.REGRESSION):
        for each in case.assertions:
            if was_accepted(case, each):
                yield f"Lapsed: the ledger's entry for {_subject(each)} is for another base version."


def _overruled(result: Result) -> Iterator[str]:
    runs: dict[tuple[str, str, bool, str], list[str]] = {}
    for each in overruled_grades(result.record):
        runs.setdefault((each.case, each.assertion, each.passed, each.reason), []).append(
            f"{each.version} run {each.run}"
        )
    subjects = {(each.case.id, each.assertion.id): each for each in result.assertions} if runs else {}
    for (case, assertion, passed, reason), names in runs.items():
        grade = "pass" if passed else "fail"
        yield f"Overruled to {grade}: {_subject(subjects[case, assertion])} ({some(names, 10)}). Reason: {reason}"
