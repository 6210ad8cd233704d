"""The merge gate: the findings that make `pr` exit 1."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from posixpath import join

from eval_regression.sarif import Finding, Rule
from eval_regression.suite.layout import PLUGIN_FILE, SKILL_FILE
from eval_regression.trend.diff import Diff, Kind, overall_as_case
from eval_regression.trend.project import Project
from eval_regression.trend.record import CaseScores
from eval_regression.trend.review import AgentReview, Review, listed
from eval_regression.trend.scores import decimal, difference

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
    # With no edit that can affect the target, `run` may have nothing to compare.
    return f"eval-regression run {target} --base {ref}" if agent.needs_record else f"eval-regression score {target}"


def _gaps(agent: AgentReview, project: Project, ref: str) -> Iterator[str]:
    name, pair = agent.diff.agent, agent.diff.pair
    if pair.lost:
        again = f"`eval-regression run --base {ref}`" if pair.current.origin else "the evaluation again"
        yield f"{name} has no result for {listed(map(pair.current.name, pair.lost))}; mend the cause and run {again}"
    if agent.unmeasured and project.threshold_is_set:
        yield (
            f"the record of {name} measured another suite, so the threshold cannot be checked for "
            f"{listed(agent.unmeasured)}; run `eval-regression score`"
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
