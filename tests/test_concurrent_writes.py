"""Commands that change one of the user's files at the same moment lose nothing."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from eval_regression import files
from eval_regression.corpus.ledger import (
    Acceptance,
    Retired,
    Retirement,
    append_acceptances,
    append_entry,
    entries,
    parse_ledger,
)
from eval_regression.selection.choices import resolve_target
from eval_regression.selection.suites import add_cases
from eval_regression.tree import DiskTree
from tests.support.release import SUITE


@pytest.fixture
def at_once(monkeypatch):
    """A slow disk makes every writer read before the first has written, unless it waits for the lock."""
    write = files.write_atomically
    monkeypatch.setattr(files, "write_atomically", lambda *given: time.sleep(0.03) or write(*given))

    def run(*calls):
        start = threading.Barrier(len(calls))
        with ThreadPoolExecutor(len(calls)) as pool:
            return list(pool.map(lambda call: (start.wait(), call())[1], calls))

    return run


def test_the_ledger_keeps_every_entry_and_no_lock_file_is_left(release, at_once):
    accept = [partial(append_acceptances, release.path, [Acceptance(SUITE, id_, "a", "b", "meant")]) for id_ in "1231"]
    retire = [partial(append_entry, release.path, Retired(SUITE, id_), Retirement("gone", None)) for id_ in "45"]

    at_once(*accept, *retire)

    assert sorted(entry["case"] for entry, _ in entries(release.read("eval-ledger.yaml").encode(), "accepted")) == [
        *"123"
    ]
    assert len(parse_ledger(release.read("eval-ledger.yaml").encode())) == 2
    assert release.git("status", "--porcelain", "--ignored") == "?? eval-ledger.yaml\n"


@pytest.mark.parametrize("suite", [SUITE, "skills/release/evals/new.json"])
def test_a_suite_gets_every_case_once(release, at_once, suite):
    target = resolve_target(DiskTree(release.path), release.path, "release")
    cases = [{"name": name, "prompt": "Go", "assertions": [f"says {name}"]} for name in "abab"]

    added = at_once(*(partial(add_cases, release.path, suite, target, [case]) for case in cases))

    saved = json.loads(release.read(suite))["evals"]
    assert sorted(case["name"] for case in saved if case["prompt"] == "Go") == ["a", "b"]
    assert len({case["id"] for case in saved}) == len(saved) and sum(map(len, added)) == 2
