"""The reports on several targets at once."""

from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from eval_regression.codec import encode
from eval_regression.files import json_text, write_atomically
from eval_regression.reports.comment import comment
from eval_regression.reports.html import report_html
from eval_regression.reports.result_json import FORMAT, result_json
from eval_regression.reports.summary import findings, in_order, joined, listed, next_steps, remarks
from eval_regression.reports.wording import CHECK_THE_REST, NOTHING_TO_TEST, answer, row_headline, trials
from eval_regression.results.combined import Combined
from eval_regression.results.result import Result
from eval_regression.text import counted, one_line, shown_path
from eval_regression.verdict.findings import Verdict
from eval_regression.workspace.combined import COMBINED_FILE, combined_record

_TARGETS_SHOWN = 12
_TARGETS_IN_DETAIL = 3


def combined_summary(combined: Combined, blame_commands: Mapping[str, str]) -> str:
    targets = combined.worst_first
    rows = [f"{one_line(each.header.target, 40)}: {row_headline(each, combined).capitalize()}" for each in targets]
    details = [block for each in targets if (block := _detail(each, blame_commands.get(each.header.path, "")))]
    advice = CHECK_THE_REST if combined.untested else NOTHING_TO_TEST if combined.verdict is Verdict.UNCHANGED else ""
    figures = [f"Trials:         {trials(combined.run_counts, combined.spent)}"]
    return joined(
        [answer(combined)],
        *in_order(combined, [listed(f"{counted(len(rows), 'target')}:", rows, _TARGETS_SHOWN)]),
        *details[:_TARGETS_IN_DETAIL],
        listed("Notes:", [one_line(note) for note in combined.notes]),
        [advice],
        [*figures, f"In a browser:   {shown_path(combined.folder / 'report.html')}"] if combined.folder else [],
    )


def combined_json(combined: Combined) -> dict[str, Any]:
    """It also has the main fields of one target's result, which a bare `run` in a plugin has always printed."""
    targets = list(map(result_json, combined.targets))
    cases = [{**case, "id": f"{each['target']}/{case['id']}"} for each in targets for case in each["cases"]]
    rated = [case["pass_rate"] for case in cases if None not in case["pass_rate"].values()]
    return {
        "format": FORMAT,
        "target": ", ".join(each["target"] for each in targets),
        "verdict": combined.verdict.value,
        "pass_rate": {side: fmean(rates[side] for rates in rated) if rated else None for side in ("old", "new")},
        "broad_drop": any(each["broad_drop"] for each in targets),
        "iteration_dir": str(combined.folder) if combined.folder else None,
        "base": combined.base,
        "paused": any(each["paused"] for each in targets),
        "stopped": next(filter(None, (each["stopped"] for each in targets)), None),
        "runs": encode(combined.run_counts),
        "usage": {"spent": encode(combined.spent)},
        "untested": encode(combined.untested),
        "unreached": list(combined.unreached),
        "notes": list(combined.notes),
        "targets": targets,
        "cases": cases,
    }


def save_combined(combined: Combined, folder: Path) -> None:
    write_atomically(folder / "report.html", report_html(combined))
    write_atomically(folder / "regression-report.md", comment(combined))
    write_atomically(folder / "result.json", json_text(combined_json(combined)))
    write_atomically(folder / COMBINED_FILE, json_text(combined_record(combined, folder)))


def _detail(result: Result, blame_command: str) -> list[str]:
    text = joined(*findings(result), *remarks(result), *next_steps(result, blame_command))
    return [f"== {one_line(result.header.target)} ==", text] if text else []
