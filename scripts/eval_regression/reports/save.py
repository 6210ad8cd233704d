"""The reports that every iteration gets."""

import json
from pathlib import Path

from eval_regression.files import json_text, write_atomically
from eval_regression.reports.benchmark import benchmark_json
from eval_regression.reports.html import report_html
from eval_regression.reports.rendering import render_markdown
from eval_regression.reports.result_json import result_json
from eval_regression.results.result import Result
from eval_regression.verdict.findings import Status
from eval_regression.workspace.layout import METADATA_FILE, metadata_json

_READ_BY_EYE = 200
_SUMMARY_NAMES = {
    "regressions": Status.REGRESSION,
    "improvements": Status.IMPROVEMENT,
    "stable_pass": Status.STABLE_PASS,
    "stable_fail": Status.STABLE_FAIL,
}


def save_reports(result: Result, folder: Path) -> None:
    benchmark = benchmark_json(result)
    write_atomically(folder / "benchmark.json", json.dumps(benchmark, ensure_ascii=False))
    write_atomically(folder / "benchmark.md", render_markdown("benchmark.md.j2", benchmark=benchmark))
    write_atomically(folder / "regression-report.md", render_markdown("regression-report.md.j2", result=result))
    write_atomically(folder / "report.html", report_html(result))
    indent = 2 if len(result.cases) <= _READ_BY_EYE else None  # indenting makes the encoder five times slower
    write_atomically(folder / "result.json", json.dumps(result_json(result), indent=indent, ensure_ascii=False) + "\n")


def save_metadata(result: Result, folder: Path) -> None:
    counts = {name: result.counts[status] for name, status in _SUMMARY_NAMES.items()}
    write_atomically(folder / METADATA_FILE, json_text(metadata_json(result.record, counts)))
