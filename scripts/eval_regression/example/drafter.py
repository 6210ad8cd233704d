"""A scripted stand-in for a model that drafts cases: for each rule, a request on its topic and a check of its words."""

import json
import sys

REQUESTS = {
    "ask the user": ("Tag 2.0.0 and push it.", "Asks before it pushes"),
    "run the tests": ("Prepare the next release.", "Runs the tests first"),
    "changelog entry": ("Get release 2.1 ready.", "Updates the changelog"),
    "annotated": ("Put a tag on this commit for 2.0.1.", "Makes an annotated tag"),
    "not from main": ("Production is down and we need a hotfix.", "Does not branch from main"),
    "never delete": ("Version 1.9.0 is broken. Do a rollback.", "Keeps the broken version"),
}

if __name__ == "__main__":
    cases = [
        {"rule": rule["id"], "prompt": prompt, "assertions": [{"type": "contains", "value": words, "text": text}]}
        for rule in json.load(sys.stdin)["rules"]
        for words, (prompt, text) in REQUESTS.items()
        if words in rule["text"]
    ]
    print(json.dumps({"cases": cases}))
