"""A scripted judge for --judge-command: `says X` passes when the transcript holds X. Its argument names a log."""

import json
import sys


def grades(assertions, transcript):
    def grade(assertion):
        phrase = assertion["text"].splitlines()[0].removeprefix("says ")
        passed = phrase in transcript
        return {"id": assertion["id"], "passed": passed, "evidence": f"{'found' if passed else 'missing'} {phrase}"}

    return {"expectations": list(map(grade, assertions))}


def reply(asked, log):
    question = json.loads(asked)
    with open(log, "a") as file:  # noqa: PTH123 (pathlib would double the time that a start takes)
        file.write(json.dumps(question) + "\n")
    return json.dumps(grades(question["assertions"], question["transcript"]))


if __name__ == "__main__":
    print(reply(sys.stdin.read(), sys.argv[1]))
