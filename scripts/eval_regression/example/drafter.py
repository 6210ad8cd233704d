"""A scripted stand-in for the model that drafts cases. It knows two behaviours, each by the words that mark it."""

import json
import sys
from typing import Any

CHANGES = (
    ("added", "dated changelog", "meant", "Dates the changelog entry", "Get release 2.1 ready.", "Writes a date"),
    ("removed", "ask the user", "side_effect", "Pushes without asking", "Push the new tag.", "Asks before it pushes"),
)

if __name__ == "__main__":
    request = json.load(sys.stdin)
    guards = {each["text"]: {"covered_by": each["id"]} for each in request.get("assertions", ())}
    cases: list[dict[str, Any]] = []
    for side, words, kind, what, prompt, text in CHANGES:
        check = {"type": "contains", "value": words, "text": text}
        case = guards.get(text) or {"prompt": prompt, "assertions": [check]}
        if "parts" in request:
            parts = (part["id"] for part in request["parts"] if words in part[side])
            cases += [{"part": part, "kind": kind, "what": what, **case} for part in parts]
        else:
            cases += [{"rule": rule["id"], **case} for rule in request["rules"] if words in rule["text"]]
    print(json.dumps({"cases": cases}))
