"""The files that every iteration gets. `result.json` is also what --json prints: fields may be added, never changed."""

import html
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from eval_regression.codec import encode, picked
from eval_regression.collecting import by_key
from eval_regression.files import write_atomically
from eval_regression.reports.ci import comment
from eval_regression.reports.html import report_html
from eval_regression.reports.rendering import render_markdown
from eval_regression.reports.wording import UNKNOWN, broad_finding
from eval_regression.results.decisions import overruled_grades
from eval_regression.results.record import CULPRITS, Certainty, RunCounts
from eval_regression.results.result import AssertionResult, CaseResult, Overall, Result
from eval_regression.workspace.layout import NEW, OLD, defuse, eval_ids, grading_json, write_plan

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


_READ_BY_EYE = 200
_DELTA_FORMATS = {"pass_rate": "+.2f", "time_seconds": "+.1f", "tokens": "+.0f"}
_METHOD = "Means and deviations are over cases, so the extra runs of a suspect do not tilt them."


def benchmark_json(result: Result) -> dict[str, Any]:
    header = result.header
    runs = {side: list(_runs(result, side)) for side in (NEW, OLD)}
    both = {run["eval_id"] for run in runs[NEW]} & {run["eval_id"] for run in runs[OLD]}
    new, old = (_summary([run for run in runs[side] if run["eval_id"] in both]) for side in (NEW, OLD))
    delta = {key: format(new[key]["mean"] - old[key]["mean"], _DELTA_FORMATS[key]) for key in new if key in old}
    return {
        "metadata": {
            "skill_name": defuse(header.target),
            "skill_path": defuse(header.path),
            "executor_model": defuse(header.new.model or UNKNOWN),
            "analyzer_model": "none",
            "timestamp": html.escape(header.timestamp),  # the viewer shows this and the next as HTML
            "evals_run": [html.escape(each) if isinstance(each, str) else each for each in sorted(both)],
            "runs_per_configuration": header.policy.runs,
        },
        "runs": runs[NEW] + runs[OLD],
        "run_summary": {NEW: new, OLD: old, "delta": delta},
        "notes": [note for note in (broad_finding(result), _METHOD) if note],
    }


def _runs(result: Result, side: str) -> Iterator[dict[str, Any]]:
    for item, eval_id in zip(result.record.cases, eval_ids(result.record), strict=True):
        for number, run in enumerate(item.new if side == NEW else item.old, 1):
            trial = run.trial
            if not trial.finished:
                continue
            grading, calls = grading_json(item.case, trial.grades), trial.transcript.calls
            for each in grading["expectations"]:
                each["evidence"] = each["evidence"].replace('"', "'")  # it would end the viewer's tooltip attribute
            measures = {
                "time_seconds": None if trial.usage.seconds is None else round(trial.usage.seconds, 3),
                "tokens": trial.usage.tokens,
                "tool_calls": None if calls is None else len(calls),
                "errors": None if calls is None else sum(call.failed for call in calls),
            }
            yield {
                "eval_id": eval_id,
                "eval_name": defuse(item.case.name),
                "configuration": side,
                "run_number": number,
                "result": {**grading["summary"], **measures},
                "expectations": grading["expectations"],
                "notes": [],
            }


def _summary(runs: Sequence[dict[str, Any]]) -> dict[str, dict[str, float]]:
    summary = {}
    for key in _DELTA_FORMATS:
        by_case = by_key((run["eval_id"], run["result"][key]) for run in runs if run["result"][key] is not None)
        if means := list(map(fmean, by_case.values())):
            deviation = stdev(means) if means[1:] else 0.0
            figures = {"mean": fmean(means), "stddev": deviation, "min": min(means), "max": max(means)}
            summary[key] = {name: round(value, 4) for name, value in figures.items()}
    return summary


def save_reports(result: Result, folder: Path) -> None:
    benchmark = benchmark_json(result)
    write_atomically(folder / "benchmark.json", json.dumps(benchmark, ensure_ascii=False, check_circular=False))
    write_atomically(folder / "benchmark.md", render_markdown("benchmark.md.j2", benchmark=benchmark))
    write_atomically(folder / "regression-report.md", render_markdown("regression-report.md.j2", result=result))
    _save_page_and_json(Overall.of(result), folder)


def save_plan(whole: Overall, folder: Path) -> None:
    write_atomically(folder / "regression-report.md", comment(whole))
    _save_page_and_json(whole, folder)
    write_plan(folder, whole)


def _save_page_and_json(whole: Overall, folder: Path) -> None:
    write_atomically(folder / "report.html", report_html(whole))
    document = overall_json(whole)
    indent = 2 if len(document["cases"]) <= _READ_BY_EYE else None  # indenting makes the encoder five times slower
    write_atomically(folder / "result.json", json.dumps(document, indent=indent, ensure_ascii=False) + "\n")
