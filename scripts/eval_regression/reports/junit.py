"""A result as JUnit XML, with a test for each assertion. Something fails exactly when the exit code is not 0."""

from collections.abc import Iterator, Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from eval_regression.errors import Exit
from eval_regression.reports import wording
from eval_regression.reports.ci import BREAK, NO_VERDICT, TOOL, cause, lines, outside_findings, shift, suite_findings
from eval_regression.reports.wording import guidance, headline, untested_lines
from eval_regression.results.result import AssertionResult, CaseResult, Overall, Result
from eval_regression.sarif import Finding
from eval_regression.text import one_line, printable
from eval_regression.verdict.findings import Status

_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_xml(whole: Overall) -> str:
    suites = list(map(_target_suite, whole.worst_first))
    if not whole.single:
        test = _element("testcase", classname=TOOL, name="the change as a whole")
        for finding in outside_findings(whole):
            tag = "failure" if finding.severity == "error" else "skipped"
            test.append(_element(tag, message=finding.message))
        suites.append(_suite("the change", [test]))
    root = _element("testsuites", name=TOOL, **_totals([test for suite in suites for test in suite]))
    root.extend(suites)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _target_suite(result: Result) -> Element:
    header, code = result.header, result.exit()
    tests = [_verdict_test(result), *(test for case in result.cases for test in _case_tests(result, case, code))]
    return _suite(header.target, tests, timestamp=header.timestamp.removesuffix("Z"))


def _suite(name: str, tests: Sequence[Element], **attributes: str) -> Element:
    suite = _element("testsuite", name=name, **attributes, **_totals(tests))
    suite.extend(tests)
    return suite


def _totals(tests: Sequence[Element]) -> dict[str, str]:
    totals = {name: str(sum(test.find(tag) is not None for test in tests)) for name, tag in _COUNTS.items()}
    return {**totals, "tests": str(len(tests))}


def _verdict_test(result: Result) -> Element:
    """Holds what no assertion does. It also keeps an unchanged target's file from being empty, which CI may reject."""
    test = _element("testcase", classname=result.header.target, name="the suite as a whole")
    for finding in suite_findings(result):
        if finding.severity == "error":
            tag = "error" if finding.rule is NO_VERDICT else "failure"
            test.append(_element(tag, type=finding.rule.id, message=_message(finding)))
    said = [headline(result), *untested_lines(result.untested), *wording.decided_lines(result), *guidance(result)]
    test.append(_element("system-out", "\n".join(said)))
    return test


def _message(finding: Finding) -> str:
    return f"{finding.file}:{finding.line}: {finding.message}" if finding.rule is BREAK else finding.message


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
        message = f"{each.status.value}: {shift(each)}"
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
    certainty, hunks = cause(result, each)
    return each.evidence + (f"\n{certainty}: {', '.join(map(lines, hunks))}" if hunks else "")


def _element(tag: str, text: str = "", /, **attributes: str) -> Element:
    element = Element(tag, {name: printable(value) for name, value in attributes.items()})
    element.text = printable(text) or None
    return element
