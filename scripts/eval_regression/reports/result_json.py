"""`result.json`, which is also what --json prints. Fields may be added; none may change."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from eval_regression.codec import encode, picked
from eval_regression.results.decisions import overruled_grades
from eval_regression.results.record import CULPRITS, Certainty, RunCounts
from eval_regression.results.result import AssertionResult, CaseResult, Overall, Result

FORMAT = 1
_PLACE = ("file", "start", "end")


def overall_json(whole: Overall) -> dict[str, Any]:
    """Every run has the same fields: those of one target's result, and `targets`."""
    targets = list(map(result_json, whole.targets))
    return {**(targets[0] if whole.single else _joined(whole, targets)), "targets": targets}


def _joined(whole: Overall, targets: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Lists are joined, with each case as TARGET/ID. Any other field that does not add up is the first target's."""
    joined: dict[str, Any] = {"cases": [], "changes": [], "changed_files": []}
    for target in targets:
        for name, value in target.items():
            if isinstance(value, list):
                joined.setdefault(name, []).extend(_qualified(target["target"], name, each) for each in value)
            else:
                joined.setdefault(name, value)
    rated = [case["pass_rate"] for case in joined["cases"] if None not in case["pass_rate"].values()]
    if blamed := [each.header.blamed for each in whole.targets if each.header.blamed]:
        runs = sum((each.runs for each in blamed), RunCounts())
        joined["blame"] = {"runs": encode(runs), "patch": next((each.patch for each in blamed if each.patch), None)}
    if weights := [each["weight"] for each in targets if each["weight"]]:
        joined["weight"] = {
            side: {when: sum(each[side][when] for each in weights) for when in sizes}
            for side, sizes in weights[0].items()
        }
    return joined | {
        "format": FORMAT,
        "target": ", ".join(each["target"] for each in targets),
        "verdict": whole.verdict.value,
        "pass_rate": {side: fmean(rates[side] for rates in rated) if rated else None for side in ("old", "new")},
        **{name: any(each[name] for each in targets) for name in ("broad_drop", "broad_suspect", "partial", "paused")},
        "iteration_dir": str(whole.folder) if whole.folder else None,
        "stopped": next(filter(None, (each["stopped"] for each in targets)), None),
        "runs": encode(whole.run_counts),
        "usage": {**joined.get("usage", {}), "spent": encode(whole.spent)},
        "changed_files": list({each["path"]: each for each in joined["changed_files"]}.values()),
        **picked(whole, "base", "untested", "unreached", "notes"),
    }


def _qualified(target: str, listing: str, entry: Any) -> Any:
    key = "id" if listing == "cases" else "case"
    is_a_case = listing != "suite_changes" and isinstance(entry, dict) and entry.get(key)
    return {**entry, key: f"{target}/{entry[key]}"} if is_a_case else entry


def result_json(result: Result) -> dict[str, Any]:
    header, findings = result.header, result.findings
    old_usage, new_usage = result.mean_usage
    return {
        "format": FORMAT,
        "target": header.target,
        "verdict": result.verdict.value,
        "pass_rate": {"old": findings.old_rate, "new": findings.new_rate},
        **picked(findings, "broad_drop", "broad_suspect", "sensitivity"),
        "iteration_dir": str(result.folder) if result.folder else None,
        **picked(header, "timestamp", "path", "root", "base", "runner", "judge", "partial", "paused"),
        "version": {"old": header.old.label, "new": header.new.label},
        "model": {"old": header.old.model, "new": header.new.model},
        "content": {"old": header.old.content_hash or None, "new": header.new.content_hash or None},
        "stopped": header.stopped or None,
        "runs": encode(result.run_counts),
        "usage": {"old": encode(old_usage), "new": encode(new_usage), "spent": encode(header.spent)},
        **picked(header, "weight", "intent", "arguments", "changed_files", "breaks", "notes"),
        **picked(result, "cost_rise", "cost_fall", "changes", "untested"),
        "parts": [{"id": it.id, **picked(it.excerpt, *_PLACE), "seen_by": it.trials} for it in header.parts],
        "suite_changes": [change.to_json() for change in header.suite_changes],
        "denied": [
            {"case": item.case.id, "version": version, "tool": tool, "trials": trials}
            for item in result.record.cases
            for version, runs in item.sides.items()
            for tool, trials in Counter(tool for run in runs for tool in run.trial.denied).items()
        ],
        "overruled": encode(overruled_grades(result.record)),
        "cases": [_case(case) for case in result.cases],
        **_attributions(result),
    }


def _attributions(result: Result) -> dict[str, Any]:
    def having(*certainties: Certainty) -> list[dict[str, Any]]:
        own = (each for each in result.header.attributions if each.certainty in certainties)
        return [picked(each, "case", "assertion", "hunks", "note") for each in own]

    keys: dict[str, Any] = {"guesses": having(Certainty.GUESS)}
    if blamed := result.header.blamed:
        keys |= {"culprits": having(*CULPRITS), "candidates": having(Certainty.CANDIDATES)}
        keys["blame"] = picked(blamed, "runs", "patch")
    return keys


def _case(result: CaseResult) -> dict[str, Any]:
    return {
        **picked(result.case, "id", "name", "file"),
        "status": result.status.value,
        "explanation": result.explanation or None,
        "content_hash": result.record.content_hash or None,
        "full_hash": result.record.full_hash or None,
        "security": result.record.security,
        **({"drafted": True, "rule": encode(result.case.aim)} if result.case.drafted else {}),
        "pass_rate": {"old": result.finding.old_rate, "new": result.finding.new_rate},
        "assertions": [_assertion(each) for each in result.assertions],
    }


def _assertion(result: AssertionResult) -> dict[str, Any]:
    return {
        **picked(result.assertion, "id", "text"),
        **({"turn": result.assertion.turn} if result.assertion.turn else {}),
        **picked(result, "status", "confirmed", "evidence", "old", "new"),
        **({"accepted": result.accepted} if result.accepted else {}),
    }
