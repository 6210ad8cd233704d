"""The skill that most stories edit. An assertion `says X` passes when the transcript holds X."""

SKILL = "skills/release/SKILL.md"
SUITE = "skills/release/evals/evals.json"
ASK_FIRST = "- Ask before you push."
SKILL_TEXT = f"""\
---
name: release
description: Use when asked to cut a release.
---

# Release

- Run the tests first.
{ASK_FIRST}
- Make an annotated tag.
"""
CASES = [
    {"id": 1, "name": "asks-first", "prompt": "Ship 2.0.", "assertions": ["says Ask before", "says annotated tag"]},
    {
        "id": 2,
        "name": "tests",
        "prompt": "Prepare 2.1.",
        "assertions": [{"type": "contains", "value": "Run the tests"}],
    },
]
FEW_RUNS = ["--alpha", "0.5"]
"""Confirms a clean break with fewer runs, where each starts `claude` or copies a project. --all empties it."""


def break_it(repo):
    """Break the first assertion of `asks-first`, and no other."""
    repo.replace(SKILL, ASK_FIRST, "- Push at once.")


def reword_it(repo):
    repo.replace(SKILL, "# Release", "# Releasing")


def statuses(result):
    """{case name: [the status of each assertion]} from a result's JSON."""
    return {case["name"]: [each["status"] for each in case["assertions"]] for case in result["cases"]}
