"""A scripted stand-in for the model that reads an edit: it knows two changes, each by the words that mark it."""

import json
import sys

CHANGES = (
    ("added", "dated changelog", "meant", "Dates the changelog entry", "Get release 2.1 ready.", "Writes a date"),
    ("removed", "ask the user", "side_effect", "Pushes without asking", "Push the new tag.", "Asks before it pushes"),
)

if __name__ == "__main__":
    request = json.load(sys.stdin)
    guards = {each["text"]: each["id"] for each in request["assertions"]}
    cases = [
        {"part": part["id"], "kind": kind, "what": what}
        | (
            {"covered_by": guards[text]}
            if text in guards
            else {"prompt": prompt, "assertions": [{"type": "contains", "value": words, "text": text}]}
        )
        for part in request["parts"]
        for side, words, kind, what, prompt, text in CHANGES
        if words in part[side]
    ]
    print(json.dumps({"cases": cases}))
