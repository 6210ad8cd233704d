"""Runs that a release began in steps go on, and the cases that it drafted can still be kept."""

import gzip
import json

import pytest

from tests.support.model import follow_steps
from tests.support.release import SUITE
from tests.support.sandbox import PROJECT


def unpack(repo, name):
    bundle = json.loads((PROJECT / f"tests/stored/runs/{name}.json").read_bytes())
    repo.commit(bundle["committed"])
    for path, text in bundle["written"].items():
        content = text.replace("<ROOT>", str(repo.path)).encode()
        repo.write({path: gzip.compress(content) if path.endswith(".gz") else content})


@pytest.mark.parametrize(
    ("name", "workspace", "verdicts"),
    [
        ("first-release-blame", "release", ["regressed"]),
        ("blame", "release", ["regressed"]),
        ("with-drafts", "release", ["regressed"]),
        ("plan", "all-changed", ["regressed", "safe"]),
    ],
)
def test_a_run_in_steps_goes_on(repo, cli, name, workspace, verdicts):
    unpack(repo, name)

    result = follow_steps(cli, "next", f".eval-workspace/{workspace}/iteration-1")[0].json

    assert [each["verdict"] for each in result["targets"]] == verdicts
    if name != "with-drafts":
        assert result["culprits"][0]["hunks"][0]["added"] == "- Push at once."


def test_a_finished_run_with_drafts_is_reported_and_its_cases_are_kept(repo, cli):
    unpack(repo, "finished-drafts")

    ran = cli("report", ".eval-workspace/release")

    assert (ran.code, "the rule was at skills/release/SKILL.md:9" in ran.out) == (1, True)
    assert cli("init", "--from", ".eval-workspace/release/iteration-1").code == 0
    assert json.loads(repo.read(SUITE))["evals"][0]["prompt"] == "Push it."
