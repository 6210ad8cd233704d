"""The summary for a terminal: the answer first, and paths to the detail."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from eval_regression.config import claude_folder
from eval_regression.corpus.changes import Severity
from eval_regression.program import program
from eval_regression.reports import wording
from eval_regression.reports.ci import lines, shift
from eval_regression.reports.wording import (
    CERTAINTIES,
    CHECK_THE_REST,
    NOTHING_TO_TEST,
    Cause,
    answer,
    broad_finding,
    causes,
    caveat,
    cost_finding,
    diff_lines,
    guidance,
    headline,
    located,
    percent,
    rest,
    row_headline,
    trials,
    untested_lines,
)
from eval_regression.results.record import Certainty, Excerpt
from eval_regression.results.result import AssertionResult, Overall, Result
from eval_regression.suite.layout import PROJECT
from eval_regression.text import counted, one_line, shown_path, some
from eval_regression.verdict.findings import Status, Verdict
from eval_regression.workspace.iteration import iterations
from eval_regression.workspace.layout import METADATA_FILE

_SHOWN = 5
_IN_DETAIL = 2
"""So many entries of a list get their evidence too. The report has all of it."""
_LINES_SHOWN = 8
_TARGETS_SHOWN = 12
_TARGETS_IN_DETAIL = 3
_PROJECT = "CLAUDE.md, what it loads, or .claude"


def overall_summary(whole: Overall, blame_commands: Mapping[str, str]) -> str:
    """The commands are keyed by the targets' paths."""
    if result := whole.single:
        return summary(result, blame_commands.get(result.header.path, ""))
    targets = whole.worst_first
    rows = [f"{one_line(each.header.target, 40)}: {row_headline(each, whole).capitalize()}" for each in targets]
    details = [block for each in targets if (block := _detail(each, blame_commands.get(each.header.path, "")))]
    advice = CHECK_THE_REST if whole.untested else NOTHING_TO_TEST if whole.verdict is Verdict.UNCHANGED else ""
    figures = [f"Trials:         {trials(whole.run_counts, whole.spent)}"]
    return joined(
        [answer(whole)],
        *in_order(whole, [listed(f"{counted(len(rows), 'target')}:", rows, _TARGETS_SHOWN)]),
        *details[:_TARGETS_IN_DETAIL],
        listed("Notes:", [one_line(note, 600) for note in whole.notes]),
        [advice],
        [*figures, f"In a browser:   {shown_path(whole.folder / 'report.html')}"] if whole.folder else [],
    )


def _detail(result: Result, blame_command: str) -> list[str]:
    text = joined(*findings(result), *remarks(result), *next_steps(result, blame_command))
    return [f"== {one_line(result.header.target)} ==", text] if text else []


def summary(result: Result, blame_command: str = "") -> str:
    header, whole = result.header, Overall.of(result)
    if header.breaks or result.verdict is Verdict.UNCHANGED:
        same = (
            []
            if header.breaks or not header.unchanged
            else [f"No changes in {_PROJECT if header.path == PROJECT else header.path or header.target}."]
        )
        lead = [headline(result)] if header.breaks or result.untested else []
        return joined([*lead, *same], *in_order(whole, findings(result)), *remarks(result), guidance(result))
    return joined(
        [answer(whole)],
        *in_order(whole, findings(result)),
        *remarks(result),
        [*(each for each in guidance(result) if each != answer(whole)), caveat(result)],
        *next_steps(result, blame_command),
        [*_figures(result), *_paths(result)],
    )


def joined(*blocks: Sequence[str]) -> str:
    return "\n\n".join(filter(None, ("\n".join(filter(None, block)) for block in blocks)))


def in_order(whole: Overall, found: Sequence[list[str]]) -> list[list[str]]:
    """After the changes comes what was not tested, unless something worse was found. With no report, all is shown."""
    lines = untested_lines(whole.untested)
    gaps = listed("Not tested:", lines, _SHOWN if whole.folder else len(lines))
    changes = listed("What the edit changes:", list(map(wording.change_line, whole.changes)), len(whole.changes))
    return [changes, gaps, *found] if whole.verdict in (Verdict.SAFE, Verdict.UNCHANGED) else [changes, *found, gaps]


def findings(result: Result) -> list[list[str]]:
    """What the edit did, the worst first."""
    breaks, improved = result.header.breaks, result.having(Status.IMPROVEMENT)
    return [
        listed("Broken, so nothing was run:", [one_line(located(each)) for each in breaks], len(breaks)),
        _drops(result, Status.REGRESSION, "REGRESSIONS DETECTED:"),
        listed("Decided by a person:", [one_line(line, 500) for line in wording.decided_lines(result)]),
        [broad_finding(result)],
        _suspects(result),
        _undecided(result, Status.INCONCLUSIVE, "Inconclusive:"),
        [cost_finding(result)],
        listed("Improved, and confirmed:", [_shift(each) for each in improved if each.confirmed]),
        listed("Improved, though that may be chance:", [_shift(each) for each in improved if not each.confirmed]),
    ]


def remarks(result: Result) -> list[list[str]]:
    header = result.header
    return [
        _strays(result),
        _suite_changes(result),
        listed("Notes:", [one_line(note, 600) for note in header.notes]),
        [f"Stopped: {header.stopped}" if header.stopped else ""],
    ]


def next_steps(result: Result, blame_command: str) -> Iterable[list[str]]:
    """Blame's answers, and then the commands to go on with."""
    yield from _answers(result) if result.header.blamed else ()
    commands = _undoing(result) if result.header.blamed else _offer(result, blame_command)
    commands += listed("If the change is meant:", list(filter(None, [wording.bare_accept_command(result)])))
    if any(each.case.aim for each in result.cases) and (iteration := wording.iteration_argument(result)):
        commands += ["To keep the drafted cases:", f"  {program()} init --from {shlex.quote(iteration)}"]
    yield commands


def _figures(result: Result) -> list[str]:
    header, counts = result.header, result.counts
    files = header.changed_files
    cases = len(result.cases) - len(result.cases_having(Status.SKIPPED))
    behavioural = sum(file.behavioural for file in files)
    noise = f"Suspect:        {counts[Status.SUSPECT]:<4}|  Flaky:        {counts[Status.FLAKY]}"
    return [
        one_line(f"Regression Test: {header.target} {header.old.label} -> {header.new.label}"),
        f"Changed files:  {counted(len(files), 'file')} ({behavioural} behavioral)" if files else "",
        f"Evals run:      {cases} ({counted(len(result.assertions), 'assertion')})",
        f"Trials:         {trials(result.run_counts, header.spent)}",
        f"Old pass rate:  {percent(result.findings.old_rate)}",
        f"New pass rate:  {percent(result.findings.new_rate)}",
        f"Regressions:    {counts[Status.REGRESSION]:<4}|  Improvements: {counts[Status.IMPROVEMENT]}",
        f"Stable pass:    {counts[Status.STABLE_PASS]:<4}|  Stable fail:  {counts[Status.STABLE_FAIL]}",
        noise if counts[Status.SUSPECT] or counts[Status.FLAKY] else "",
    ]


def _drops(result: Result, status: Status, title: str) -> list[str]:
    lost = {each.case.id: each.lost_behaviour for each in result.cases_having(status)}
    entries = []
    for position, each in enumerate(result.having(status)):
        detail = one_line(lost.get(each.case.id, ""), 400) or (position < _IN_DETAIL and one_line(each.evidence, 160))
        entries.append(f"{_shift(each)}\n    -> {detail}" if detail else _shift(each))
    return listed(title, entries)


def _suspects(result: Result) -> list[str]:
    """Once a regression is confirmed, no runs are spent on them."""
    if result.verdict is not Verdict.REGRESSED or result.header.blamed:
        return _drops(result, Status.SUSPECT, "Suspects, neither confirmed nor cleared:")
    title = "These fell too, but are not confirmed (--thorough checks them all):"
    return listed(title, list(map(_shift, result.having(Status.SUSPECT))))


def _shift(each: AssertionResult) -> str:
    mark = " [security]" if each.record.security else ""
    return f"{one_line(each.case.name, 50)} / {one_line(each.assertion.label, 90)}: {shift(each)}{mark}"


def _offer(result: Result, blame_command: str) -> list[str]:
    unplaced = [each for each in result.cases_having(Status.REGRESSION) if not (each.case.aim and each.case.aim.part)]
    can_blame = blame_command and result.header.changed_files and unplaced
    return ["To find the lines that did it:", f"  {blame_command}"] if can_blame else []


def _answers(result: Result) -> Iterator[list[str]]:
    """A block for each of blame's first answers, and a line for each of the others."""
    answers = causes(result)
    for cause in answers[:_IN_DETAIL]:
        shown = _LINES_SHOWN if cause.certainty is Certainty.CONFIRMED else 2
        yield [*listed(_title(cause), [_hunk(hunk, shown) for hunk in cause.hunks]), f"  {cause.note}"]
    further = [f"{_title(cause)} {some(list(map(lines, cause.hunks)), 3)}" for cause in answers[_IN_DETAIL:]]
    yield [*map(one_line, further[:_SHOWN]), *rest(further[_SHOWN:])]
    if not result.cases_having(Status.REGRESSION):
        yield ["Nothing to blame: no single regression is confirmed."]


def _title(cause: Cause) -> str:
    others = f" and {len(cause.regressions) - 1} more" if cause.regressions[1:] else ""
    return f"{CERTAINTIES[cause.certainty]}, for {one_line(cause.regressions[0], 90)}{others}:"


def _undoing(result: Result) -> list[str]:
    if not ((blamed := result.header.blamed) and blamed.patch):
        return []
    # Below the top, `git apply` skips the files outside its folder and says nothing.
    top, patch = Path(blamed.top), Path(blamed.patch)
    words = [] if Path.cwd() == top else ["-C", str(top)]
    words += ["apply", str(patch.relative_to(top) if patch.is_relative_to(top) else patch)]
    return ["To undo only what was confirmed:", f"  git {shlex.join(words)}"]


def _hunk(hunk: Excerpt, most: int) -> str:
    text = [one_line(line, 160) for line in diff_lines(hunk)]
    if text[most:]:
        text[most // 2 : -(most // 2)] = ["…"]
    return "\n    ".join([one_line(lines(hunk)), *text])


def _undecided(result: Result, status: Status, title: str) -> list[str]:
    """One line for each reason, however many cases share it."""
    names: dict[str, list[str]] = {}
    for case in result.cases_having(status):
        names.setdefault(one_line(case.explanation), []).append(case.case.name)
    return listed(title, [f"{one_line(', '.join(cases), 70)}: {reason}" for reason, cases in names.items()])


def _strays(result: Result) -> list[str]:
    """Errors in cases that got a verdict from their other trials."""
    entries = [
        f"{one_line(each.case.name, 50)}: {one_line(problem, 160)}"
        for each in result.cases
        if not each.explanation
        for problem in dict.fromkeys(run.trial.problem for run in (*each.record.new, *each.record.old))
        if problem
    ]
    return listed("Errored, and settled by other trials:", entries)


def _suite_changes(result: Result) -> list[str]:
    changes = result.header.suite_changes
    entries = [
        one_line(
            f"[{change.severity.value}] {f'case {change.case}' if change.case else change.suite}: {change.detail}", 200
        )
        for change in changes
        if change.severity is not Severity.BENIGN
    ]
    benign = len(changes) - len(entries)
    return listed("The suite changed too:", [*entries, *([counted(benign, "benign change")] if benign else [])])


def listed(title: str, entries: Sequence[str], most: int = _SHOWN) -> list[str]:
    return [title, *(f"  {entry}" for entry in entries[:most]), *rest(entries[most:])] if entries else []


def _paths(result: Result) -> Iterator[str]:
    if result.folder is None:
        return
    yield f"Full report:    {shown_path(result.folder / 'regression-report.md')}"
    yield f"In a browser:   {shown_path(result.folder / 'report.html')}"
    yield f"Benchmark:      {shown_path(result.folder / 'benchmark.md')}"
    if command := _viewer_command(result.folder, result.header.target):
        yield f"Viewer:         {command}"


def _viewer_command(folder: Path, target: str) -> str | None:
    """How to open skill-creator's viewer, if that is installed. Without --static it kills whatever has its port."""
    config = claude_folder()
    script = "skills/skill-creator/eval-viewer/generate_review.py"
    viewers = sorted([*config.glob(f"plugins/cache/*/skill-creator/*/{script}"), *config.glob(script)])
    if not viewers or not (folder / METADATA_FILE).exists():  # a folder from `report --out` has no runs
        return None
    command = ["python3", viewers[-1], folder, "--skill-name", target, "--benchmark", folder / "benchmark.json"]
    earlier = [each.folder for each in iterations(folder.parent) if (each.folder / "benchmark.json").exists()]
    if folder in earlier[1:]:
        command += ["--previous-workspace", earlier[earlier.index(folder) - 1]]
    return shlex.join(map(str, [*command, "--static", folder / "review.html"]))
