"""Loading a suite that a test has just written."""

from eval_regression.suite.load import load_suite
from eval_regression.tree import DiskTree

EVALS = "skills/release/evals/evals.json"


def load(repo, content, path=EVALS):
    repo.write({"skills/release/SKILL.md": "Ask first.\n", path: content})
    return load_suite(DiskTree(repo.path), path)


def load_case(repo, **fields):
    [case] = load(repo, {"evals": [{"id": 1, "prompt": "Ship it", **fields}]}).cases
    return case


def texts(case):
    return [assertion.text for assertion in case.assertions]
