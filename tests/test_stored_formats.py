"""What a release stored still opens. Each file in stored/ is a repository as that format version left it."""

import gzip
import json

import pytest

from tests.support.model import follow_steps
from tests.support.release import ASK_FIRST, SKILL
from tests.support.sandbox import PROJECT

WORKSPACE = ".eval-workspace/release"


@pytest.fixture(autouse=True, params=sorted(PROJECT.glob("tests/stored/*.json")), ids=lambda path: path.stem)
def stored(request, repo):
    """A case was retired and the skill scored; then a bad edit was compared, and a comparison in steps was begun."""
    bundle = json.loads(request.param.read_bytes())
    repo.commit(bundle["committed"])
    for name, text in bundle["written"].items():
        content = text.replace("<ROOT>", str(repo.path)).encode()
        repo.write({name: gzip.compress(content) if name.endswith(".gz") else content})


def test_an_iteration_gives_the_result_that_it_had(repo, cli):
    saved = json.loads(repo.read(f"{WORKSPACE}/iteration-2/result.json"))

    result = cli("report", f"{WORKSPACE}/iteration-2", "--json").json

    assert [result[key] for key in ("verdict", "runs", "pass_rate")] == [
        saved[key] for key in ("verdict", "runs", "pass_rate")
    ]
    assert result["cases"][0]["assertions"][0].items() >= saved["cases"][0]["assertions"][0].items()


def test_the_cache_serves_every_trial_and_grade(cli):
    assert "0 runs planned" in cli("run", "release", "--dry-run").out


def test_a_job_in_steps_goes_on(cli):
    assert follow_steps(cli, "next", f"{WORKSPACE}/iteration-3")[0].json["verdict"] == "regressed"


def test_the_trend_still_gates(trend):
    ran = trend("pr")

    assert (ran.code, ran.err) == (1, "")


def test_the_last_score_is_the_baseline(repo, cli):
    repo.replace(SKILL, "- Push at once.", f"{ASK_FIRST} Always.")

    assert cli("score", "release", "--json").json["change"]["last_pass_rate"] == 1


def test_the_ledger_and_the_index_still_hold(cli):
    assert [change["kind"] for change in cli("corpus", "diff", "--json").json["changes"]] == ["retired"]
    assert cli("corpus", "check").code == 0
