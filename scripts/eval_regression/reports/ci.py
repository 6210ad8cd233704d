"""A result as a comment, SARIF, annotations and JUnit. It has an `error` exactly when the exit code is not 0."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from eval_regression.collecting import by_key
from eval_regression.corpus.changes import Severity
from eval_regression.files import json_text
from eval_regression.messages import Exit, for_log, one_line, printable, workflow_command
from eval_regression.reports import wording
from eval_regression.reports.rendering import render_markdown
from eval_regression.results.record import Excerpt
from eval_regression.results.result import AssertionResult, CaseResult, Overall, Result
from eval_regression.results.sarif import Finding, Rule, sarif_log
from eval_regression.verdict.findings import Status

TOOL = "eval-regression"

REGRESSION = Rule("REGRESSION", "error", "An assertion regressed")
SUSPECT = Rule("SUSPECT", "warning", "A drop was neither confirmed nor cleared")
BROAD_DROP = Rule("BROAD_DROP", "error", "The suite as a whole fell")
NO_VERDICT = Rule("NO_VERDICT", "error", "The comparison reached no verdict")
INCONCLUSIVE = Rule("INCONCLUSIVE", "warning", "A case has no verdict")
SUITE_WEAKENED = Rule("SUITE_WEAKENED", "warning", "The suite got weaker")
UNTESTED = Rule("UNTESTED", "warning", "A part of the edit or of the suite was not tested")
BREAK = Rule("BREAK", "error", "The edit broke a file")
DECIDED = Rule("DECIDED", "warning", "A person accepted a regression or overruled a grade")
COST_RISE = Rule("COST_RISE", "warning", "The agent got more expensive")
NO_EFFECT = Rule("NO_EFFECT", "warning", "A meant change has no effect")
SKIPPED = Rule("SKIPPED", "note", "A case was skipped")


def ci_findings(whole: Overall) -> list[Finding]:
    return [*(finding for each in whole.worst_first for finding in _findings(each)), *_outside_findings(whole)]


def _findings(result: Result) -> Iterator[Finding]:
    yield from _suite_findings(result)
    yield from (Finding(DECIDED, one_line(line, 600), _edit(result)) for line in wording.decided_lines(result))
    for each in (*result.having(Status.REGRESSION), *result.having(Status.SUSPECT)):
        yield from _drop_findings(result, each)
    for status, rule in ((Status.INCONCLUSIVE, INCONCLUSIVE), (Status.SKIPPED, SKIPPED)):
        for case in result.cases_having(status):
            yield Finding(rule, one_line(f"{case.case.name}: {case.explanation}", 500), case.case.file or _edit(result))
    for change in result.header.suite_changes:
        if change.severity is Severity.REGRESSION:
            yield Finding(SUITE_WEAKENED, change.message, change.suite)


def _suite_findings(result: Result) -> Iterator[Finding]:
    code, place, gate = result.exit(), _edit(result), result.gate
    failed = code is Exit.FAILED
    if result.findings.broad_drop:
        yield Finding(BROAD_DROP, wording.broad_finding(result), place)
    elif result.findings.broad_suspect:
        yield _gated(gate.fail_on_suspect and code is not Exit.OK, SUSPECT, wording.broad_finding(result), place)
    if result.cost_rise:
        yield _gated(result.is_too_expensive and failed, COST_RISE, wording.cost_finding(result), place)
    for each in result.header.breaks:
        yield Finding(BREAK, each.problem, each.file, each.line)
    for change in result.without_effect:
        line = wording.change_line(change)
        yield _gated(gate.fail_on_no_effect and failed, NO_EFFECT, line, change.file, change.start)
    if untested := wording.untested_lines(result.untested):
        yield _gated(gate.fail_on_untested and failed, UNTESTED, "\n".join(untested), place)
    if code is Exit.INCONCLUSIVE:
        yield Finding(NO_VERDICT, one_line(result.header.stopped or wording.advice(result)[0], 1000), place)


def _outside_findings(whole: Overall) -> Iterator[Finding]:
    if untested := wording.untested_lines(whole.outside):
        yield _gated(whole.gate.fail_on_untested, UNTESTED, "\n".join(untested), whole.outside[0].subject)


def _gated(fails: bool, rule: Rule, message: str, file: str, line: int = 1) -> Finding:
    return Finding(rule, message, file, line, level="error" if fails else None)


def _drop_findings(result: Result, each: AssertionResult) -> Iterator[Finding]:
    fails = each.fails_gate(result.gate.fail_on_suspect)
    rule = REGRESSION if each.status is Status.REGRESSION else SUSPECT
    subject = f"{one_line(each.case.name, 80)} / {one_line(each.assertion.label, 200)}"
    message = f"{subject}: {wording.shift(each)}.\nEvidence: {one_line(each.evidence, 300)}"
    if not ((cause := result.causes.get(each.ids)) and cause.hunks):
        yield _gated(fails, rule, message, _edit(result, each.case.file))
        return
    for hunk in cause.guilty:
        blame = f"{wording.CERTAINTIES[cause.certainty]}: {wording.place(hunk)}"
        yield replace(_gated(fails, rule, f"{message}\n{blame}", hunk.file, hunk.start), end_line=hunk.end)


def _edit(result: Result, otherwise: str = "") -> str:
    """Where a finding goes when no line is known: code scanning rejects one without a file."""
    files = sorted(result.header.changed_files, key=lambda file: (not file.behavioural, file.change == "deleted"))
    return files[0].path if files else otherwise or result.header.path or "."


def sarif_json(whole: Overall) -> str:
    """Each target is a category of its own, so that one job of a matrix does not close another's alerts."""
    category = (whole.single.header.path or whole.single.header.target) if whole.single else "changed"
    return json_text(sarif_log(TOOL, ci_findings(whole), category))


_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
# GitHub drops what exceeds these without a word.
_PER_LEVEL = 10
_MESSAGE_CHARACTERS = 4096
_ROOM_FOR_THE_COUNT = 50


def annotations(target: str, findings: Sequence[Finding]) -> Iterator[str]:
    """One workflow command for each rule and place, however many findings share them."""
    for level, name in _LEVELS.items():
        own = (each for each in findings if each.severity == level)
        groups = list(by_key(((each.rule, each.file, each.line, each.end_line), each) for each in own).values())
        shown = groups if len(groups) <= _PER_LEVEL else groups[: _PER_LEVEL - 1]
        for group in shown:
            first = group[0]
            place = {"file": first.file, "line": first.line, "endLine": max(first.end_line or 0, first.line)}
            yield workflow_command(name, _message(group), **place, title=f"{target}: {first.rule.description}")
        if left := sum(map(len, groups[len(shown) :])):
            yield workflow_command(name, _more(left), title=target)


def _message(group: Sequence[Finding]) -> str:
    messages: list[str] = []
    room = _MESSAGE_CHARACTERS - _ROOM_FOR_THE_COUNT
    for each in group:
        message = for_log(each.message)
        if messages and len(message) > room:
            messages.append(_more(len(group) - len(messages)))
            break
        messages.append(message[:room])
        room -= len(message) + 2
    return "\n\n".join(messages)


def _more(number: int) -> str:
    return f"And {number} more, in the full report."


_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_xml(whole: Overall) -> str:
    suites = list(map(_target_suite, whole.worst_first))
    if not whole.single:
        test = _element("testcase", classname=TOOL, name="the change as a whole")
        for finding in _outside_findings(whole):
            test.append(_element("failure" if finding.severity == "error" else "skipped", message=finding.message))
        suites.append(_group("testsuite", [test], name="the change"))
    root = _group("testsuites", suites, name=TOOL)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _target_suite(result: Result) -> Element:
    header, code = result.header, result.exit()
    tests = [_verdict_test(result), *(test for case in result.cases for test in _case_tests(result, case, code))]
    return _group("testsuite", tests, name=header.target, timestamp=header.timestamp.removesuffix("Z"))


def _group(tag: str, children: Sequence[Element], **attributes: str) -> Element:
    tests = [test for child in children for test in child.iter("testcase")]
    totals = {name: str(sum(test.find(mark) is not None for test in tests)) for name, mark in _COUNTS.items()}
    group = _element(tag, **attributes, **totals, tests=str(len(tests)))
    group.extend(children)
    return group


def _verdict_test(result: Result) -> Element:
    """Holds what no assertion does. It also keeps an unchanged target's file from being empty, which CI may reject."""
    test = _element("testcase", classname=result.header.target, name="the suite as a whole")
    for finding in _suite_findings(result):
        if finding.severity == "error":
            tag = "error" if finding.rule is NO_VERDICT else "failure"
            place = f"{finding.file}:{finding.line}: " if finding.rule is BREAK else ""
            test.append(_element(tag, type=finding.rule.id, message=place + finding.message))
    said = [*wording.untested_lines(result.untested), *wording.decided_lines(result), *wording.guidance(result)]
    test.append(_element("system-out", "\n".join([wording.headline(result), *said])))
    return test


def _case_tests(result: Result, case: CaseResult, code: Exit) -> Iterator[Element]:
    name = one_line(case.case.id if case.case.name == case.case.id else f"{case.case.id} {case.case.name}")
    place = {"classname": f"{result.header.target}.{name}", **({"file": case.case.file} if case.case.file else {})}
    if case.status is Status.SKIPPED:
        test = _element("testcase", name="the whole case", **place)
        test.append(_element("skipped", message=case.explanation))
        yield test
        return
    undecided = "error" if code is Exit.INCONCLUSIVE else "skipped"
    for each in case.assertions:
        test = _element("testcase", name=one_line(each.assertion.label), **place)
        message = f"{each.status.value}: {wording.shift(each)}"
        if each.fails_gate(result.gate.fail_on_suspect):
            test.append(_element("failure", _detail(result, each), type=each.status.value, message=message))
        elif each.status is Status.ACCEPTED:
            test.append(_element("skipped", message=f"{message}. Reason: {each.accepted}"))
        elif each.status is Status.INCONCLUSIVE:
            test.append(_element(undecided, message=f"{each.status.value}: {case.explanation}"))
        elif each.status in (Status.SUSPECT, Status.FLAKY, Status.STABLE_FAIL):  # not a pass, and no failed gate
            test.append(_element("skipped", _detail(result, each), message=message))
        yield test


def _detail(result: Result, each: AssertionResult) -> str:
    if not ((cause := result.causes.get(each.ids)) and cause.hunks):
        return each.evidence
    return f"{each.evidence}\n{wording.CERTAINTIES[cause.certainty]}: {', '.join(map(wording.place, cause.guilty))}"


def _element(tag: str, text: str = "", /, **attributes: str) -> Element:
    element = Element(tag, {name: printable(value) for name, value in attributes.items()})
    element.text = printable(text) or None
    return element


# GitHub counts 65,536 characters. Bytes are never fewer, and the rest is room for a line of the poster's own.
COMMENT_BYTES = 65_000
_MOST_ROWS = 64
_SHARES = 4  # one target among many gets at most this part of the room that is left
_DIFF_LINES = 16
_DIFF_WIDTH = 200
_GATES = {Exit.OK: "passes", Exit.FAILED: "fails", Exit.INCONCLUSIVE: "fails for want of a verdict"}


def comment(whole: Overall) -> str:
    if result := whole.single:
        return _fitted(result, wording.headline(result), COMMENT_BYTES)
    text = render_markdown("overall.md.j2", result=whole, rows=_MOST_ROWS // 2, gate=_GATES[whole.exit()])
    for position, each in enumerate(whole.worst_first):
        room = COMMENT_BYTES - len(text.encode()) - 1
        section = _fitted(each, wording.row_headline(each, whole), room // min(len(whole.targets) - position, _SHARES))
        text += f"\n{section}" if len(section.encode()) <= room else ""
    return text


def _fitted(result: Result, headline: str, room: int) -> str:
    values = {"result": result, "headline": headline, "diff": _diff, "gate": _GATES[result.exit()]}
    rows = _MOST_ROWS
    while len((text := render_markdown("comment.md.j2", rows=rows, **values)).encode()) > room and rows:
        rows //= 2
    return text


def _diff(hunk: Excerpt) -> str:
    lines = wording.diff_lines(hunk)
    shown = [line[:_DIFF_WIDTH] + "…" * (len(line) > _DIFF_WIDTH) for line in lines[:_DIFF_LINES]]
    return "\n".join([*shown, "…"] if lines[_DIFF_LINES:] else shown)
