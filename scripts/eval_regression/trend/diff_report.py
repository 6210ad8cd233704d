"""A review and the gate's findings, as Markdown and as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from eval_regression.sarif import Finding
from eval_regression.text import counted, markdown
from eval_regression.trend.diff import Change, Diff, Kind
from eval_regression.trend.gate import Gate
from eval_regression.trend.line_format import to_line
from eval_regression.trend.review import AgentReview, Review
from eval_regression.trend.scores import decimal, signed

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
