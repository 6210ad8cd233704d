"""The merge gate, which makes `pr` exit 1 or 2, and what `diff` and `pr` print."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from posixpath import join
from typing import Any

from eval_regression.codec import picked
from eval_regression.messages import InputError, counted, markdown, some
from eval_regression.results.sarif import Finding, Rule
from eval_regression.suite.layout import PLUGIN_FILE, SKILL_FILE
from eval_regression.trend.diff import Base, Change, Diff, Kind, overall_as_case
from eval_regression.trend.project import Project
from eval_regression.trend.record import decimal, difference, signed, to_line

REGRESSION = Rule("AGENT-EVAL-REGRESSION", "warning", "A score dropped by more than epsilon.")
SECURITY_REGRESSION = Rule("AGENT-EVAL-SECURITY-REGRESSION", "error", "A score of a security case dropped.")
AXIS_LOW = Rule("AGENT-EVAL-AXIS-LOW", "warning", "A case is below the threshold.")
MULTI_LOW = Rule("AGENT-EVAL-MULTI-LOW", "error", "A case is below the threshold on several axes.")
TOOL = "agent-eval-trend"
_WIDEST_COLUMN = 40


def gate(base: Base, diffs: Sequence[Diff]) -> list[Finding]:
    """What the agents with a current record fail on. With no finding, a missing or incomplete record is an error."""
    checked, (project, ref, _) = [diff for diff in diffs if diff.is_current], base
    found = ((diff, *each) for diff in checked for each in (*_regressions(diff), *_low_scores(diff, project)))
    findings = [Finding(rule, message, _file(diff, case)) for diff, rule, case, message in found]
    missing = {it.agent: _command(it) for it in diffs if not it.is_current and (it.needs_record or not checked)}
    if missing and not findings:
        commands = "` and `".join(dict.fromkeys(missing.values()))
        rule = f". Only a comparison of {ref} with what is checked out counts; cached trials are reused"
        remedy = f"add one with `{commands}`{rule if '--base' in commands else ''}"
        raise InputError(f"{project.history.folder}: no current record for {', '.join(missing)}; {remedy}")
    for diff in () if findings else checked:
        again = f"`{_command(diff)}`" if diff.new.origin else "the evaluation again"
        if diff.lost:
            raise InputError(f"{diff.agent} has no result for {some(diff.lost)}; mend the cause and run {again}")
        if diff.unmeasured and project.threshold_is_set:
            problem = f"the threshold cannot be checked for {some(diff.unmeasured)}"
            raise InputError(f"the record of {diff.agent} measured another suite, so {problem}; run {again}")
    return findings


def _command(diff: Diff) -> str:
    if diff.new.origin is None:
        return "agent-eval-trend record"
    target = shlex.quote(diff.new.origin.path or ".")
    if diff.needs_record or diff.met:
        return f"eval-regression run {target} --base {shlex.quote(diff.base.ref)}"
    return f"eval-regression score {target}"  # with no edit that can affect the target, `run` has nothing to compare


def _regressions(diff: Diff) -> Iterator[tuple[Rule, str, str]]:
    for change in diff.of_kind(Kind.REGRESSED):
        rule, tolerated = (SECURITY_REGRESSION, 0.0) if change.security else (REGRESSION, diff.base.project.epsilon)
        drop = decimal(-change.delta, unlike=tolerated)
        yield rule, change.case, f"{diff.agent}.{change.case}.{change.axis} regressed by {drop}"
    for mark in diff.broken:
        rule = SECURITY_REGRESSION if mark.security else REGRESSION
        yield rule, mark.case, f"{diff.agent}.{mark.case} regressed as a whole"
    if diff.broad_drop:
        yield REGRESSION, "", f"{diff.agent} regressed across its suite"


def _low_scores(diff: Diff, project: Project) -> Iterator[tuple[Rule, str, str]]:
    record, threshold, accepted = diff.new, project.threshold, diff.of_kind(Kind.ACCEPTED)
    if record.origin and not project.threshold_is_set:
        return
    for id_, case in (record.cases or overall_as_case(record)).items():
        name, scores = record.name(id_), case.axes
        if record.origin:
            # One assertion's share of a few trials is too coarse for a threshold; the case's pass rate is not.
            # Accepted drops are given back. The history has no weights, so assertions count alike.
            scores = {"pass rate": case.score - sum(each.delta for each in accepted if each.case == name) / len(scores)}
        if low := [f"{axis} {decimal(at, threshold)}" for axis, at in scores.items() if difference(threshold, at) < 0]:
            message = f"{diff.agent}.{name} is below the threshold of {threshold:g}: {', '.join(low)}"
            yield AXIS_LOW if len(low) == 1 else MULTI_LOW, name, message


def _file(diff: Diff, case: str) -> str:
    if (origin := diff.new.origin) is None:
        return f"tests/agent-evals/{diff.agent}/{case}.json"
    files = (join(origin.path, name) for name in (SKILL_FILE, PLUGIN_FILE))
    return next((file for file in files if (diff.base.project.root / file).is_file()), origin.path or ".")


def finding_json(finding: Finding) -> dict[str, Any]:
    rule, place = finding.rule, {"file": finding.file, "line": finding.line}
    return {"ruleId": rule.id, "severity": rule.level, "message": finding.message, **place, "tool": TOOL}


def diff_json(base: Base, diffs: Sequence[Diff]) -> dict[str, Any]:
    return {"format": 1, "ref": base.ref, "commit": base.commit, "agents": list(map(_agent_json, diffs))}


def _agent_json(diff: Diff) -> dict[str, Any]:
    return {
        "agent": diff.agent,
        "current": to_line(diff.agent, diff.new),
        "baseline": diff.old and to_line(diff.agent, diff.old),
        "baselineCommit": diff.commit,
        "delta": diff.old and diff.new.change_since(diff.old),
        **{kind.value: [_change_json(change) for change in diff.of_kind(kind)] for kind in Kind},
        "brokenCases": [mark.case for mark in diff.broken],
        "broadDrop": diff.broad_drop,
        "newCases": [diff.new.name(case) for case in diff.new_cases],
        "removedCases": diff.removed_cases,
        "notes": list(diff.notes()),
    }


def _change_json(change: Change) -> dict[str, Any]:
    reason = {"reason": change.reason} if change.reason else {}
    return picked(change, "case", "axis", "old", "new", "delta", "security") | reason


def gate_markdown(checked: Sequence[Diff], findings: Sequence[Finding]) -> str:
    if findings:
        lines = (f"- {finding.rule.level}: {markdown(finding.message)}" for finding in findings)
        return "\n".join([f"Failed: {counted(len(findings), 'finding')}.\n", *lines])
    kinds = Counter(change.kind for diff in checked for change in diff.changes)
    drops = [counted(kinds[kind], f"{kind.value} drop") for kind in (Kind.ACCEPTED, Kind.UNCONFIRMED) if kinds[kind]]
    but = f", but {' and '.join(drops)}" if drops else ""
    return f"Passed: no findings for {counted(len(checked), 'agent')}{but}."


def diff_markdown(base: Base, diffs: Sequence[Diff]) -> str:
    title = f"# Agent Eval Diff: HEAD vs {markdown(base.ref)} ({base.commit[:7]})"
    return "\n\n".join([title, *(block for diff in diffs for block in _blocks(diff))])


def _blocks(diff: Diff) -> Iterator[str]:
    old, new = diff.old, diff.new
    yield f"## {markdown(diff.agent)}"
    yield from (f"> {markdown(note)}" for note in diff.notes())
    yield _list("Improved (axis-level)", _changes(diff, Kind.IMPROVED))
    whole = [f"{markdown(mark.case)}: the case as a whole" for mark in diff.broken]
    yield _list("Regressed", _changes(diff, Kind.REGRESSED) + whole + ["the suite as a whole"] * diff.broad_drop)
    for heading, kind in (("Accepted", Kind.ACCEPTED), ("Dropped, not confirmed", Kind.UNCONFIRMED)):
        if diff.of_kind(kind):
            yield _list(heading, _changes(diff, kind))
    added = [f"{markdown(new.name(case))}: {decimal(new.cases[case].score)}" for case in diff.new_cases]
    yield _list("New cases (no baseline)", added)
    yield _list("Removed cases (baseline only)", [markdown(name) for name in diff.removed_cases])
    change = new.change_since(old) if old else None
    since = f"{decimal(old.overall)} → " if old else ""
    among = " on the cases that both scored" if old and not new.covers_the_same(old) else ""
    by = "" if change is None else f" ({signed(change)}{among})"
    yield f"## Overall: {markdown(diff.agent)} {since}{decimal(new.overall)}{by}"


def _list(heading: str, items: Sequence[str]) -> str:
    return "\n".join([f"### {heading}", *(f"- {item}" for item in items or ["(none)"])])


def _changes(diff: Diff, kind: Kind) -> list[str]:
    changes = diff.of_kind(kind)
    labels = [f"{markdown(change.case)}: {markdown(change.axis)}" for change in changes]
    width = min(max(map(len, labels), default=0), _WIDEST_COLUMN)
    return [f"{label:<{width}} {_movement(change)}" for label, change in zip(labels, changes, strict=True)]


def _movement(change: Change) -> str:
    text = f"{decimal(change.old, change.new)} → {decimal(change.new, change.old)} ({signed(change.delta)})"
    if change.counts:
        text += ", passed " + " → ".join(f"{count.passed}/{count.total}" for count in change.counts)
    alarms = {Kind.ACCEPTED: " ⚠️ SECURITY REGRESSION ACCEPTED", Kind.REGRESSED: " ⚠️ security failure"}
    alarm = alarms.get(change.kind, "") if change.security else ""
    return text + alarm + (f". Reason: {markdown(change.reason)}" if change.reason else "")
