"""A scripted judge for --judge-command: `says X` passes when the transcript holds X. Its argument names a log."""

import json
import sys


def grades(assertions, transcript, evidence=lambda phrase, passed: phrase):
    phrases = {each["id"]: each["text"].splitlines()[0].removeprefix("says ") for each in assertions}
    return {
        "expectations": [
            {"id": key, "passed": text in transcript, "evidence": evidence(text, text in transcript)}
            for key, text in phrases.items()
        ]
    }


def reply(asked, log):
    question = json.loads(asked)
    with open(log, "a") as file:  # noqa: PTH123 (pathlib would double the time that a start takes)
        file.write(json.dumps(question) + "\n")
    return json.dumps(grades(question["assertions"], question["transcript"], _found_or_missing))


def _found_or_missing(phrase, passed):
    return f"{'found' if passed else 'missing'} {phrase}"


if __name__ == "__main__":
    print(reply(sys.stdin.read(), sys.argv[1]))
