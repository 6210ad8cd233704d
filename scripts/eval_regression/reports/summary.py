"""The summary for a terminal: the answer, what was found, one next step and the cost. The page has the rest."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eval_regression.config import claude_folder
from eval_regression.corpus.changes import Severity
from eval_regression.messages import Exit, counted, one_line, program, shown_path, some
from eval_regression.reports import wording
from eval_regression.reports.save import overall_json
from eval_regression.results.record import Attribution, Certainty
from eval_regression.results.result import AssertionResult, ChangeResult, Fate, Overall, Result
from eval_regression.verdict.findings import Status, Verdict
from eval_regression.workspace.iteration import iterations

MOST_LINES = 16
_QUIET = (Verdict.SAFE, Verdict.UNCHANGED)


@dataclass
class _List:
    """With no title, its entries stand at the margin. Only the first shows more than its first line."""

    title: str
    entries: list[str]
    least: int = 0
    shown: int = 0  # at 0, the first entry shares the title's line

    def lines(self) -> list[str]:
        if not self.entries:
            return []
        lines = [each.partition("\n")[0] for each in self.entries[: self.shown or 1]]
        if hidden := len(self.entries) - len(lines):
            lines[-1] += f" (and {hidden} more)"
        lines[0] += "".join(self.entries[0].partition("\n")[1:])
        joint = ("\n  " if self.shown else " ") if self.title else "\n"
        return joint.join(filter(None, [self.title, *lines])).split("\n")


@dataclass(frozen=True)
class Answer:
    """As text and for --json, with the exit code."""

    text: str
    document: Any
    exit: Exit = Exit.OK
    result: Overall | None = None
    """For the outputs to CI, if the job has a verdict."""

    @staticmethod
    def of(whole: Overall, blame_commands: Mapping[str, str]) -> "Answer":
        return Answer(summary(whole, blame_commands), overall_json(whole), whole.exit(), whole)


def summary(whole: Overall, blame_commands: Mapping[str, str]) -> str:
    """The commands are keyed by the targets' paths."""
    answer, figures, accept = [wording.answer(whole)], _figures(whole), _accepting(whole)
    steps = [line for line in _next_step(whole, blame_commands) if line and line not in answer]
    room = MOST_LINES - len(answer + steps + figures)
    found = _fitted(_lists(whole), room - len(accept))
    steps += [*accept, *_viewer(whole)][: max(room - len(found), not steps)]
    parts = [part for part in (answer, found, steps, figures) if part]
    gaps = MOST_LINES - sum(map(len, parts))
    for part in parts[:0:-1][: max(0, gaps)]:
        part.insert(0, "")
    return "\n".join(line for part in parts for line in part)


def _fitted(lists: Sequence[_List], room: int) -> list[str]:
    """The longest list gives way first, and of equals the last."""
    for each in lists:
        each.shown = min(len(each.entries), max(room, each.least))
    while len(lines := [line for each in lists for line in each.lines()]) > room:
        if not (yielding := [each for each in reversed(lists) if each.shown > each.least]):
            break
        max(yielding, key=lambda each: each.shown).shown -= 1
    return lines


def _lists(whole: Overall) -> list[_List]:
    """What was not tested comes before the findings, unless they are worse. With no report, none of it is left out."""
    targets = whole.worst_first
    changes = [_change(each, whole.single) for each in whole.changes]
    gaps = wording.untested_lines(whole.untested)
    untested = _List("Not tested:", gaps, 0 if whole.folder else len(gaps))
    rows = wording.grouped((each.header.target, wording.row_headline(each, whole).capitalize()) for each in targets)
    findings = _shared(whole, [list(_findings(each)) for each in targets])
    return [
        _List("", changes, 2 if whole.folder else len(changes)),
        *([untested, *findings] if whole.verdict in _QUIET else [*findings, untested]),
        _List(f"{counted(len(targets), 'target')}:", [] if whole.single else rows),
        *_shared(whole, [list(_remarks(each)) for each in targets]),
        _List("Notes:", [one_line(note, 600) for note in whole.notes]),
    ]


def _shared(whole: Overall, by_target: Sequence[Sequence[tuple[str, list[str]]]]) -> list[_List]:
    """Every target has the same lists, in the same order."""
    owners = ["" if whole.single else f"{one_line(each.header.target, 40)}: " for each in whole.worst_first]
    return [
        _List(same[0][0], [owner + each for owner, (_, own) in zip(owners, same, strict=True) for each in own if each])
        for same in zip(*by_target, strict=True)
    ]


def _findings(result: Result) -> Iterator[tuple[str, list[str]]]:
    suspect = wording.shifted if result.verdict is Verdict.REGRESSED else _with_evidence
    causes, improved = _causes(result), result.having(Status.IMPROVEMENT)
    undecided = result.cases_having(Status.INCONCLUSIVE)
    yield "Broken, so nothing was run:", [one_line(wording.located(each)) for each in result.header.breaks]
    yield "REGRESSIONS DETECTED:", list(map(_with_evidence, result.having(Status.REGRESSION)))
    yield "", [_cause(each, regressions if len(causes) > 1 else ()) for each, regressions in causes.items()]
    yield "Decided by a person:", [one_line(line, 500) for line in wording.decided_lines(result)]
    yield "", [wording.broad_finding(result)]
    yield "Suspects, neither confirmed nor cleared:", list(map(suspect, result.having(Status.SUSPECT)))
    yield "Inconclusive:", wording.grouped((each.case.name, each.explanation) for each in undecided)
    yield "", [wording.weight_line(result)]
    yield "", [wording.cost_finding(result)]
    yield "Improved, and confirmed:", [wording.shifted(each) for each in improved if each.confirmed]
    yield "Improved, though that may be chance:", [wording.shifted(each) for each in improved if not each.confirmed]


def _remarks(result: Result) -> Iterator[tuple[str, list[str]]]:
    header, harmless = result.header, len(_suite_changes(result, Severity.BENIGN))
    benign = counted(harmless, "benign change") if harmless else ""
    yield "Errored, and settled by other trials:", _strays(result)
    yield "The suite itself got weaker:", _suite_changes(result, Severity.REGRESSION)
    yield "The suite changed too:", [*_suite_changes(result, Severity.MATERIAL), benign]
    yield "Notes:", [one_line(note, 600) for note in header.notes]
    yield "", [header.stopped and f"Stopped: {header.stopped}"]


def _change(each: ChangeResult, alone: Result | None) -> str:
    """The counts of a drop stand with its assertion, and so may its place."""
    if each.status not in (Fate.CONFIRMED, Fate.SUSPECT):
        return wording.change_line(each)
    shown = next(iter(_causes(alone)), None) if alone else None
    is_shown = shown and any((hunk.file, hunk.start) == (each.file, each.start) for hunk in shown.hunks[:1])
    place = "" if is_shown else f" ({one_line(each.file, 120)}:{each.start})"
    return f"{wording.change_label(each)}: {one_line(each.what, 160)}{place}"


def _with_evidence(each: AssertionResult) -> str:
    aim = each.case.aim  # one with no part is listed as no change, so its rule is told here
    rule = f"; the rule was at {aim.place}" if aim and not aim.part else ""
    return f"{wording.shifted(each)}\n    -> {one_line(each.evidence, 160)}{rule}"


def _causes(result: Result) -> dict[Attribution, list[str]]:
    """A confirmed side effect knows its line better than a guess does."""
    is_placed, causes = any(each.status is Fate.CONFIRMED for each in result.changes), wording.causes(result)
    return {each: causes[each] for each in causes if not (is_placed and each.certainty is Certainty.GUESS)}


def _cause(cause: Attribution, regressions: Sequence[str]) -> str:
    of = f", for {one_line(some(regressions, 1), 90)}" if regressions else ""
    title = f"{wording.CERTAINTIES[cause.certainty]}{of}: {some(list(map(wording.place, cause.guilty)), 3) or 'none'}."
    sides = [side for hunk in cause.hunks[:1] for side in (("-", hunk.removed), ("+", hunk.added))]
    diff = [f"  {sign} {one_line(text, 160)}" for sign, text in sides if text.strip()]
    return "\n".join([one_line(title if cause.certainty is Certainty.GUESS else f"{title} {cause.note}"), *diff])


def _strays(result: Result) -> list[str]:
    settled = (each for each in result.cases if not each.explanation)
    errors = dict.fromkeys((each.case.name, trial.problem) for each in settled for trial in each.record.trials)
    return [f"{one_line(name, 50)}: {one_line(problem, 160)}" for name, problem in errors if problem]


def _suite_changes(result: Result, severity: Severity) -> list[str]:
    own = (each for each in result.header.suite_changes if each.severity is severity)
    return [
        one_line(f"[{severity.value}] {f'case {it.case}' if it.case else it.suite}: {it.detail}", 200) for it in own
    ]


def _next_step(whole: Overall, blame_commands: Mapping[str, str]) -> list[str]:
    result = whole.single or max(whole.worst_first, key=lambda each: each.exit() is Exit.FAILED, default=None)
    if result is None or (not whole.single and result.verdict in _QUIET and result.exit() is Exit.OK):
        return [wording.CHECK_THE_REST] if whole.untested else []
    blamed, regressed = result.header.blamed, result.cases_having(Status.REGRESSION)
    iteration = wording.iteration(result)
    advice, *more = wording.advice(result)
    if blamed and blamed.patch:
        advice = f"To undo only those lines: {_undoing(Path(blamed.top), Path(blamed.patch))}"
    elif not blamed and any(not (each.case.aim and each.case.aim.part) for each in regressed):
        command = result.header.changed_files and blame_commands.get(result.header.path)
        advice = f"To find the lines that did it: {command}" if command else advice
    elif regressed:
        advice = "Fix that, and run this again."
    elif result.header.stopped:
        advice = ""  # it says how to go on
    elif result.verdict is Verdict.SAFE and any(each.case.aim for each in result.cases) and iteration:
        more.append(f"To keep the drafted cases: {program()} init --from {shlex.quote(shown_path(iteration))}")
    return [advice, *more, wording.caveat(result)]


def _undoing(top: Path, patch: Path) -> str:
    # Below the top, `git apply` skips the files outside its folder and says nothing.
    folder = [] if Path.cwd() == top else ["-C", str(top)]
    return shlex.join(["git", *folder, "apply", str(patch.relative_to(top) if patch.is_relative_to(top) else patch)])


def _accepting(whole: Overall) -> list[str]:
    own = (each for each in whole.targets if each.can_accept and wording.iteration(each))
    fails = any(each.fails_gate(whole.gate.fail_on_suspect) for result in own for each in result.assertions)
    return [f"If it is meant: {wording.accept_command(shown_path(whole.folder))}"] if fails and whole.folder else []


def _figures(whole: Overall) -> list[str]:
    lines = []
    if (result := whole.single) and result.cases:
        old, new = map(wording.percent, (result.findings.old_rate, result.findings.new_rate))
        compared = one_line(f"{result.header.target} {result.header.old.label} -> {result.header.new.label}")
        has_rates = not all(each.case.is_meant for each in result.cases)
        rates = f" | Old pass rate: {old} | New pass rate: {new}" if has_rates else ""
        lines.append(f"Regression Test: {compared}{rates}")
    if cases := [case for each in whole.targets for case in each.cases if case.status is not Status.SKIPPED]:
        lines.append(f"Evals run: {len(cases)} | Trials: {wording.trials(whole.run_counts, whole.spent)}")
    return [*lines, f"Full report: {shown_path(whole.folder / 'report.html')}"] if whole.folder else lines


def _viewer(whole: Overall) -> list[str]:
    """How to open skill-creator's viewer, if that is installed. Without --static it kills whatever has its port."""
    config, script = claude_folder(), "skills/skill-creator/eval-viewer/generate_review.py"
    viewers = sorted([*config.glob(f"plugins/cache/*/skill-creator/*/{script}"), *config.glob(script)])
    if not (viewers and (result := whole.single) and (folder := wording.iteration(result))):
        return []
    target = result.header.target
    command = ["python3", viewers[-1], folder, "--skill-name", target, "--benchmark", folder / "benchmark.json"]
    earlier = [each.folder for each in iterations(folder.parent) if (each.folder / "benchmark.json").exists()]
    if folder in earlier[1:]:
        command += ["--previous-workspace", earlier[earlier.index(folder) - 1]]
    return [f"Viewer: {shlex.join(map(str, [*command, '--static', folder / 'review.html']))}"]
