"""The reports that every iteration gets."""

import html
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from eval_regression.collecting import by_key
from eval_regression.files import write_atomically
from eval_regression.reports.ci import comment
from eval_regression.reports.html import report_html
from eval_regression.reports.rendering import render_markdown
from eval_regression.reports.result_json import overall_json
from eval_regression.reports.wording import UNKNOWN, broad_finding
from eval_regression.results.result import Overall, Result
from eval_regression.workspace.layout import NEW, OLD, defuse, eval_ids, grading_json, write_plan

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
    """A measure that no run knows is left out."""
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
