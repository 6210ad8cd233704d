"""The merge gate: the findings that make `pr` exit 1."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from posixpath import join
from typing import Any

from eval_regression.sarif import Finding, Rule
from eval_regression.suite.layout import PLUGIN_FILE, SKILL_FILE
from eval_regression.text import counted, markdown
from eval_regression.trend.diff import AgentReview, Change, Diff, Kind, Review, listed, overall_as_case
from eval_regression.trend.project import Project
from eval_regression.trend.record import CaseScores, decimal, difference, signed, to_line

REGRESSION = Rule("AGENT-EVAL-REGRESSION", "warning", "A score dropped by more than epsilon.")
SECURITY_REGRESSION = Rule("AGENT-EVAL-SECURITY-REGRESSION", "error", "A score of a security case dropped.")
AXIS_LOW = Rule("AGENT-EVAL-AXIS-LOW", "warning", "A case is below the threshold.")
MULTI_LOW = Rule("AGENT-EVAL-MULTI-LOW", "error", "A case is below the threshold on several axes.")


@dataclass(frozen=True)
class Gate:
    checked: Review
    """Only the agents that have a current record."""
    findings: tuple[Finding, ...]
    missing: Mapping[str, str]
    """Agents that should have a current record and do not, each with the command that makes one."""
    skipped: tuple[str, ...]
    """Agents without one that this change cannot have affected, or that are no longer evaluated."""
    gaps: tuple[str, ...]
    """Why a current record is too incomplete to pass, each with its remedy."""


def gate(project: Project, review: Review) -> Gate:
    checked = tuple(agent for agent in review.agents if agent.is_current)
    unchecked = [agent for agent in review.agents if not agent.is_current]
    missing = {each.diff.agent: _command(each, review.ref) for each in unchecked if each.needs_record or not checked}
    findings = [
        Finding(rule, message, _file(project, agent.diff, case))
        for agent in checked
        for rule, case, message in (*_regressions(agent.diff, project.epsilon), *_low_scores(agent.diff, project))
    ]
    return Gate(
        Review(review.ref, review.commit, checked),
        tuple(findings),
        missing=missing,
        skipped=tuple(agent.diff.agent for agent in unchecked if agent.diff.agent not in missing),
        gaps=tuple(gap for agent in checked for gap in _gaps(agent, project, review.ref)),
    )


def _command(agent: AgentReview, ref: str) -> str:
    origin = agent.diff.pair.current.origin
    if origin is None:
        return "agent-eval-trend record"
    target = shlex.quote(origin.path or ".")
    if agent.needs_record or agent.diff.pair.run:
        return f"eval-regression run {target} --base {shlex.quote(ref)}"
    return f"eval-regression score {target}"  # with no edit that can affect the target, `run` has nothing to compare


def _gaps(agent: AgentReview, project: Project, ref: str) -> Iterator[str]:
    name, pair = agent.diff.agent, agent.diff.pair
    again = f"`{_command(agent, ref)}`" if pair.current.origin else "the evaluation again"
    if pair.lost:
        yield f"{name} has no result for {listed(map(pair.current.name, pair.lost))}; mend the cause and run {again}"
    if agent.unmeasured and project.threshold_is_set:
        yield (
            f"the record of {name} measured another suite, so the threshold cannot be checked for "
            f"{listed(agent.unmeasured)}; run {again}"
        )


def _regressions(diff: Diff, epsilon: float) -> Iterator[tuple[Rule, str, str]]:
    for change in diff.of_kind(Kind.REGRESSED):
        rule, tolerated = (SECURITY_REGRESSION, 0.0) if change.security else (REGRESSION, epsilon)
        drop = decimal(-change.delta, unlike=tolerated)
        yield rule, change.case, f"{diff.agent}.{change.case}.{change.axis} regressed by {drop}"
    for mark in diff.broken:
        rule = SECURITY_REGRESSION if mark.security else REGRESSION
        yield rule, mark.case, f"{diff.agent}.{mark.case} regressed as a whole"
    if diff.broad_drop:
        yield REGRESSION, "", f"{diff.agent} regressed across its suite"


def _low_scores(diff: Diff, project: Project) -> Iterator[tuple[Rule, str, str]]:
    record, threshold = diff.pair.current, project.threshold
    if record.origin and not project.threshold_is_set:
        return
    for id_, case in (record.cases or overall_as_case(record)).items():
        name = record.name(id_)
        # One assertion's share of a few trials is too coarse for a threshold; the case's pass rate is not.
        scores = {"pass rate": case.score + _forgiven(diff, name, case)} if record.origin else case.axes
        low = [
            f"{axis} {decimal(at, unlike=threshold)}" for axis, at in scores.items() if difference(threshold, at) < 0
        ]
        if low:
            message = f"{diff.agent}.{name} is below the threshold of {threshold:g}: {', '.join(low)}"
            yield AXIS_LOW if len(low) == 1 else MULTI_LOW, name, message


def _forgiven(diff: Diff, name: str, case: CaseScores) -> float:
    """What accepted drops took off the case's pass rate. The history has no weights, so assertions count alike."""
    return -sum(each.delta for each in diff.of_kind(Kind.ACCEPTED) if each.case == name) / len(case.axes)


def _file(project: Project, diff: Diff, case: str) -> str:
    """The case's file or, for our own records, the file that stands for the target."""
    origin = diff.pair.current.origin
    if origin is None:
        return f"tests/agent-evals/{diff.agent}/{case}.json"
    files = (join(origin.path, name) for name in (SKILL_FILE, PLUGIN_FILE))
    return next((file for file in files if (project.root / file).is_file()), origin.path or ".")


TOOL = "agent-eval-trend"
_WIDEST_COLUMN = 40


def diff_markdown(review: Review) -> str:
    title = f"# Agent Eval Diff: HEAD vs {markdown(review.ref)} ({review.commit[:7]})"
    return "\n\n".join([title, *(block for agent in review.agents for block in _blocks(agent))])


def gate_markdown(gate: Gate) -> str:
    if gate.findings:
        lines = [f"- {finding.rule.level}: {markdown(finding.message)}" for finding in gate.findings]
        answer = "\n".join([f"Failed: {counted(len(lines), 'finding')}.\n", *lines])
    else:
        kinds = Counter(change.kind for agent in gate.checked.agents for change in agent.diff.changes)
        drops = [
            counted(kinds[kind], f"{kind.value} drop") for kind in (Kind.ACCEPTED, Kind.UNCONFIRMED) if kinds[kind]
        ]
        but = f", but {' and '.join(drops)}" if drops else ""
        answer = f"Passed: no findings for {counted(len(gate.checked.agents), 'agent')}{but}."
    return f"{answer}\n\n{diff_markdown(gate.checked)}"


def diff_json(review: Review) -> dict[str, Any]:
    agents = [_agent_json(agent) for agent in review.agents]
    return {"format": 1, "ref": review.ref, "commit": review.commit, "agents": agents}


def gate_json(gate: Gate) -> dict[str, Any]:
    return {
        **diff_json(gate.checked),
        "passed": not gate.findings,
        "findings": findings_json(gate.findings),
        "notChecked": [*gate.missing, *gate.skipped],
    }


def findings_json(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    return [
        {
            "ruleId": finding.rule.id,
            "severity": finding.rule.level,
            "message": finding.message,
            "file": finding.file,
            "line": finding.line,
            "tool": TOOL,
        }
        for finding in findings
    ]


def _agent_json(agent: AgentReview) -> dict[str, Any]:
    diff, pair = agent.diff, agent.diff.pair
    return {
        "agent": diff.agent,
        "current": to_line(diff.agent, pair.current),
        "baseline": pair.baseline and to_line(diff.agent, pair.baseline),
        "baselineCommit": pair.commit,
        "delta": pair.baseline and pair.current.change_since(pair.baseline),
        **{kind.value: [_change_json(change) for change in diff.of_kind(kind)] for kind in Kind},
        "brokenCases": [mark.case for mark in diff.broken],
        "broadDrop": diff.broad_drop,
        "newCases": [pair.current.name(case) for case in diff.new_cases],
        "removedCases": diff.removed_cases,
        "notes": agent.notes,
    }


def _change_json(change: Change) -> dict[str, Any]:
    fields = {name: getattr(change, name) for name in ("case", "axis", "old", "new", "delta", "security")}
    return fields | ({"reason": change.reason} if change.reason else {})


def _blocks(agent: AgentReview) -> Iterator[str]:
    diff, old, new = agent.diff, agent.diff.pair.baseline, agent.diff.pair.current
    yield f"## {markdown(diff.agent)}"
    yield from (f"> {markdown(note)}" for note in agent.notes)
    yield _list("Improved (axis-level)", _changes(diff.of_kind(Kind.IMPROVED)))
    yield _list("Regressed", [*_changes(diff.of_kind(Kind.REGRESSED)), *_whole_regressions(diff)])
    if accepted := diff.of_kind(Kind.ACCEPTED):
        yield _list("Accepted", _changes(accepted))
    if unconfirmed := diff.of_kind(Kind.UNCONFIRMED):
        yield _list("Dropped, not confirmed", _changes(unconfirmed))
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


def _changes(changes: Sequence[Change]) -> list[str]:
    labels = [f"{markdown(change.case)}: {markdown(change.axis)}" for change in changes]
    width = min(max(map(len, labels), default=0), _WIDEST_COLUMN)
    return [f"{label:<{width}} {_movement(change)}" for label, change in zip(labels, changes, strict=True)]


def _movement(change: Change) -> str:
    text = f"{decimal(change.old, change.new)} → {decimal(change.new, change.old)} ({signed(change.delta)})"
    if change.counts:
        text += ", passed " + " → ".join(f"{count.passed}/{count.total}" for count in change.counts)
    if change.reason:
        return (
            f"{text}{' ⚠️ SECURITY REGRESSION ACCEPTED' if change.security else ''}. Reason: {markdown(change.reason)}"
        )
    return text + (" ⚠️ security failure" if change.security and change.kind is Kind.REGRESSED else "")


def _whole_regressions(diff: Diff) -> Iterator[str]:
    yield from (f"{markdown(mark.case)}: the case as a whole" for mark in diff.broken)
    if diff.broad_drop:
        yield "the suite as a whole"
