"""A result as SARIF."""

from eval_regression.files import json_text
from eval_regression.reports.ci import TOOL, ci_findings
from eval_regression.results.combined import Combined
from eval_regression.results.result import Result
from eval_regression.sarif import sarif_log


def sarif_json(result: Result | Combined) -> str:
    """Each target is a category of its own, so that one job of a matrix does not close another's alerts."""
    category = "changed" if isinstance(result, Combined) else result.header.path or result.header.target
    return json_text(sarif_log(TOOL, ci_findings(result), category))
