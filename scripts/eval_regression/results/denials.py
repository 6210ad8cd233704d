"""What refused tool calls mean for a result. An agent that was stopped may never have reached the mistake."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from eval_regression.edit.findings import Untested
from eval_regression.results.record import CaseRecord, Run, graded_trials
from eval_regression.suite.mocks import VIOLATION
from eval_regression.suite.model import Assertion
from eval_regression.trial import GRANTABLE, Trial, how_to_allow
from eval_regression.verdict.findings import CaseFinding, Findings, Reason, Status, Verdict

_MILD = (Status.STABLE_PASS, Status.IMPROVEMENT, Status.FLAKY, Status.STABLE_FAIL)
_WITHOUT_A_FLAG = (
    ("Read|Glob|Grep", "a trial reads only its own folder and the skill, so list the file among the case's files"),
    ("Write|Edit|Bash", "a trial writes only in its own folder, and never to a protected file such as .git/config"),
    ("AskUserQuestion", 'nobody answers questions unless the case has "follow_ups" or a "user"'),
    ("mcp__.*", 'no MCP server runs in a trial, so give the case "mocks"'),
)


def denial_remedy(trials: Iterable[Trial]) -> str:
    """Names a flag only for the tools that it would allow."""
    helping = [(trial.denied, GRANTABLE if trial.grantable is None else trial.grantable) for trial in trials]
    denied = {tool: tool in grantable for tools, grantable in helping for tool in tools}
    allowable = [tool for tool, helps in denied.items() if helps]
    remedies = [how_to_allow(allowable)] if allowable else []
    for tool in (tool for tool, helps in denied.items() if not helps):
        known = (remedy for pattern, remedy in _WITHOUT_A_FLAG if re.fullmatch(pattern, tool))
        remedies.append(next(known, f"this case does not offer {tool}"))
    return "; ".join(dict.fromkeys(remedies))


def describe_denial(record: CaseRecord, finding: CaseFinding) -> str:
    """What a denial did to a case, with the remedy; empty unless one may have decided it."""
    trials = [trial for trial in record.trials if trial.denied]
    tools = ", ".join(dict.fromkeys(tool for trial in trials for tool in trial.denied))
    if finding.reason is Reason.DENIED:
        both_fail = any(not each.old.passed and not each.new.passed for each in finding.assertions)
        outcome = "it fails on both versions" if both_fail else "it may pass only because the agent was stopped"
        return f"{outcome} after a denied tool call ({tools}); {denial_remedy(trials)}"
    if any(_may_have_decided(record, trial) for trial in trials):
        return f"a denied tool call ({tools}) may have decided it; {denial_remedy(trials)}"
    return ""


def untested_after_denials(cases: Iterable[tuple[CaseRecord, CaseFinding]]) -> Iterator[Untested]:
    for record, finding in cases:
        if finding.status in _MILD and (reason := describe_denial(record, finding) or _lack(record) or _voided(record)):
            yield Untested(f"case {record.case.name}", reason)


def _lack(record: CaseRecord) -> str:
    old, new = ([each for run in runs for each in run.trial.transcript.missing] for runs in (record.old, record.new))
    return next((f"on both versions, a command lacked {each}" for each in new if each in old), "")


def _voided(record: CaseRecord) -> str:
    """A call that breaks a mock's `expect` fails every assertion. Only the grades keep that in a workspace."""
    grades = [each for trial in record.trials for each in trial.grades.values()]
    if grades and all(not each.passed and each.evidence.startswith(VIOLATION) for each in grades):
        return f"every run of both versions broke a mock's `expect`. {grades[0].evidence.rstrip('.')}"
    return ""


def doubting_denials(findings: Findings, records: Sequence[CaseRecord]) -> Findings:
    """A check on what the agent must not do has no result while the new version passes it only after denials."""
    cases = tuple(map(_doubted, records, findings.cases))
    unsure = cases != findings.cases and findings.verdict is not Verdict.REGRESSED
    return replace(findings, cases=cases, verdict=Verdict.INCONCLUSIVE if unsure else findings.verdict)


def _doubted(record: CaseRecord, finding: CaseFinding) -> CaseFinding:
    if finding.status not in _MILD or not any(run.trial.denied for run in record.new):
        return finding
    doubts = (each.forbids and _passed_only_when_denied(each, record.new) for each in record.case.assertions)
    pairs = zip(doubts, finding.assertions, strict=True)
    assertions = tuple(replace(it, status=Status.INCONCLUSIVE, confirmed=False) if doubt else it for doubt, it in pairs)
    if assertions == finding.assertions:
        return finding
    return replace(finding, status=Status.INCONCLUSIVE, assertions=assertions, reason=Reason.DENIED)


def _passed_only_when_denied(assertion: Assertion, runs: Sequence[Run]) -> bool:
    passed = [trial for trial in graded_trials(runs) if trial.grades[assertion.id].passed]
    return bool(passed) and all(trial.denied for trial in passed)


def _may_have_decided(record: CaseRecord, trial: Trial) -> bool:
    assertions = record.case.assertions if trial.finished else ()
    return any(each.forbids or not trial.grades[each.id].passed for each in assertions)
