"""Findings as a SARIF 2.1.0 log, which code scanning shows at the lines concerned."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote

from eval_regression import __version__
from eval_regression.messages import printable

Level = Literal["error", "warning", "note"]

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
# In a SARIF message, brackets can make a link and braces a placeholder.
_INERT = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})


@dataclass(frozen=True)
class Rule:
    id: str
    level: Level
    description: str


@dataclass(frozen=True)
class Finding:
    rule: Rule
    message: str
    file: str
    """Relative to the repository's root, with forward slashes."""
    line: int = 1
    end_line: int | None = None
    level: Level | None = None

    @property
    def severity(self) -> Level:
        return self.level or self.rule.level


def sarif_log(tool: str, findings: Sequence[Finding], category: str = "") -> dict[str, Any]:
    """One run of `tool`. Uploading it closes the earlier alerts of its `category`, even with no findings."""
    rules = [
        {"id": rule.id, "shortDescription": {"text": rule.description}, "defaultConfiguration": {"level": rule.level}}
        for rule in dict.fromkeys(finding.rule for finding in findings)
    ]
    driver = {"name": tool, "version": __version__, "rules": rules}
    run: dict[str, Any] = {"tool": {"driver": driver}, "results": [_result(finding) for finding in findings]}
    if category:
        run["automationDetails"] = {"id": f"{tool}/{category}/"}
    return {"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}


def _result(finding: Finding) -> dict[str, Any]:
    line = max(finding.line, 1)
    location = {
        "artifactLocation": {"uri": quote(finding.file, errors="replace"), "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": line, "endLine": max(finding.end_line or line, line)},
    }
    return {
        "ruleId": finding.rule.id,
        "level": finding.severity,
        "message": {"text": printable(finding.message).translate(_INERT)},
        "locations": [{"physicalLocation": location}],
    }
