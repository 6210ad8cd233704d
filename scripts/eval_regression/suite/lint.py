"""Warnings about cases that cannot run, and checks that cannot fail or cannot pass."""

import json
import re
from collections.abc import Iterator

from eval_regression.suite import checks
from eval_regression.suite.checks import CallPattern, Check, FileExists, Regex, ToolOrder, ToolUsed
from eval_regression.suite.fields import by_case
from eval_regression.suite.model import Case, Suite
from eval_regression.suite.patterns import CheckError, compile_pattern, find
from eval_regression.tree import inside

_DEPENDS_ON_CONTEXT = re.compile(r"(?<!\[)\^|\$|\(\?<?!|\\B")


def lint(suite: Suite, skill_text: str) -> list[str]:
    cases = suite.cases
    problems = [f"{c.file or suite.path}: case {c.id}{each}" for c in cases for each in _case_problems(c, skill_text)]
    left_out = by_case(suite.path, ((case.id, sentence) for case in cases for sentence in case.unhonoured))
    return [*problems, *left_out, *suite.remarks]


def _case_problems(case: Case, skill_text: str) -> Iterator[str]:
    if not case.assertions:
        yield ' has nothing to grade, so it is skipped; add "assertions" or "expected_output"'
    if case.obstacle:
        yield f" is skipped: {case.obstacle}"
    for entry in case.missing_fixtures:
        yield f" is skipped: its fixture {entry} is missing, ignored by git or outside the repository; correct the path"
    for assertion in case.assertions:
        if problem := check_problem(assertion.check, case, skill_text):
            yield f", assertion {assertion.id} {problem}"


def check_problem(check: Check | None, case: Case, skill_text: str = "") -> str | None:
    try:
        match check:
            case checks.Contains(value=""):
                return f'{_fixed(check.wanted)}: any answer contains the empty text; fill in "value"'
            case Regex():
                return _regex_problem(check, skill_text)
            case checks.FileContains(flags=str(flags)):
                return _slip(check.value, flags)
            case ToolUsed():
                return _call_problem(check.call, case) or _bounds_problem(check)
            case ToolOrder() if check.before == check.after:
                return 'cannot pass: no call comes before itself; tell "before" from "after" with "input_match"'
            case ToolOrder():
                return _call_problem(check.before, case) or _call_problem(check.after, case)
            case FileExists():
                return _file_problem(check, case)
            case checks.Triggered():
                return _call_problem(CallPattern("Skill"), case)
    except CheckError as error:
        return f"cannot be decided: {error}"
    return None


def _fixed(passes: bool) -> str:
    return "cannot fail" if passes else "cannot pass"


def _regex_problem(check: Regex, skill_text: str) -> str | None:
    matches_nothing = find(check.pattern, check.flags, "")
    if (slip := _slip(check.pattern, check.flags)) or check.count:
        return slip
    outcome = _fixed(check.count is None)
    if matches_nothing and not _DEPENDS_ON_CONTEXT.search(check.pattern):
        return f"{outcome}: /{check.pattern}/ matches any text; make it require something"
    as_traced = json.dumps(skill_text, ensure_ascii=False)[1:-1]
    if check.target == "trace" and not matches_nothing and find(check.pattern, check.flags, as_traced):
        problem = f"/{check.pattern}/ matches the skill's own text, which is in the trace"
        return f"{outcome} once the skill loads: {problem}; search last_message, or use tool_used"
    return None


def _slip(pattern: str, flags: str = "") -> str | None:
    compile_pattern(pattern, flags)
    if "\b" in pattern:
        return "looks for a backspace; inside double quotes, write the edge of a word as \\\\b"
    if re.fullmatch("/.+/[gims]{1,3}", pattern):
        return f'looks for the slashes in {pattern} too; leave them out, and put the flags in "flags"'
    return None


def _bounds_problem(check: ToolUsed) -> str | None:
    if check.max is not None and check.max < check.min:
        remedy = "add min: 0" if check.max == 0 else "lower min"
        return f"cannot pass: max: {check.max} is below min: {check.min} (1 unless given); {remedy}"
    if check.max is None and check.min <= 0:
        return "cannot fail: min: 0 without max allows any number of calls; add max"
    return None


def _call_problem(call: CallPattern, case: Case) -> str | None:
    if slip := _slip(call.input_match or ""):
        return slip
    if call.tool[:1].islower() and not call.tool.startswith("mcp__"):
        return f"never sees a call: tool names are case-sensitive, and none is {call.tool}; write it as in Read or Bash"
    if call.tool == "Skill" and case.slash_command:
        return "will not see the skill load: a /slash prompt makes no Skill call; ask in plain words"
    return None


def _file_problem(check: FileExists, case: Case) -> str | None:
    outcome = _fixed(not check.exists)
    if inside(check.path) != check.path or re.search(r"\{.*,.*\}", check.path) or not check.path:
        return f"{outcome}: {check.path} matches no file; write a relative path with no ./, braces or final slash"
    if not check.with_fixtures and any(fixture.path == check.path for fixture in case.fixtures):
        return f"{outcome}: {check.path} is a fixture, and only new files count; use a regex on that file"
    return None
