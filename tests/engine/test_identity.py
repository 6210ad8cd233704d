"""Histories, ledgers and caches hold these names. A value here that changes would orphan what users have stored."""

import json
from dataclasses import dataclass, fields, replace

import pytest

from eval_regression.engine.identity import case_hash, full_case_hash, inputs_hash
from eval_regression.suite import model
from eval_regression.suite.load import load_suite
from eval_regression.suite.model import Assertion, Case, Depth
from eval_regression.tree import DiskTree
from tests.support.model import AGENT, JUDGE, follow_steps
from tests.support.release import CASES, SKILL, SKILL_TEXT, SUITE, reword_it
from tests.support.sandbox import PROJECT
from tests.support.suites import load

PINNED = json.loads((PROJECT / "tests/engine/pinned_identity.json").read_bytes())
"""As the first release computed them. Never regenerate a value."""

EVALS = "skills/release/evals"
CHECKS = [
    {"type": "contains", "value": "tag"},
    {"type": "not_contains", "value": "force"},
    {"type": "regex", "pattern": "t.g", "flags": "i", "match": "count:1"},
    {"type": "regex", "pattern": "x", "match": "not_contains", "target": {"source": "file", "path": "notes.md"}},
    {"type": "file_exists", "path": "*.md", "exists": False},
    {"type": "tool_used", "tool": "Read", "input_match": "notes", "min": 0, "max": 2},
    {"type": "tool_order", "before": "Read", "after": {"tool": "Write", "input_match": "notes"}},
    {"text": "says tag", "pass_criteria": "It names the tag.", "weight": 2},
]
SUITES = {
    "checks": {SUITE: [{"id": n, "prompt": "Ship it.", "assertions": [check]} for n, check in enumerate(CHECKS)]},
    "one text for all": {SUITE: [{"prompt": "Ship it.", "assertions": [{**each, "text": "same"} for each in CHECKS]}]},
    "fixtures": {
        SUITE: [{"id": "a", "prompt": "Read it.", "expected_output": "A tag.", "files": ["evals/files/in.txt"]}],
        f"{EVALS}/files/in.txt": "2.0\n",
    },
    "decisions": {SUITE: [{"id": 1, "prompt": "Go.", "assertions": [{"check": "Asks", "pass_criteria": "It asks."}]}]},
    "scenarios": {
        f"{EVALS}/release.eval.yaml": {
            "scenarios": [{"id": "a", "context": "Friday.", "expected_behavior": "Asks", "anti_patterns": ["Pushes"]}]
        }
    },
    "triggers": {f"{EVALS}/trigger.json": {"should_trigger": ["Ship it"], "should_not_trigger": ["Write a poem"]}},
    "case folders": {
        f"{EVALS}/a/prompt.md": "Ship it.",
        f"{EVALS}/a/graders/ok.md": "---\ntype: regex\n---\ntag\n",
        f"{EVALS}/a/graders/kind.md": "---\ntype: llm\n---\nIt is kind.\n",
    },
}
PASS_ALL = (
    'python3 -c "import json, sys; print(json.dumps(dict(expectations='
    "[dict(id=a['id'], passed=True, evidence='') for a in json.load(sys.stdin)['assertions']])))\""
)
SCRIPTED = ["--command", "echo tag", "--judge-command", PASS_ALL]


def edited(repo, suite):
    repo.commit({SKILL: SKILL_TEXT, **suite})
    reword_it(repo)


def cached(repo):
    """The path of each cached trial and series, and the keys of the grades."""
    cache = repo.path / ".eval-workspace/release/trial-cache/v1"
    trials = {path: json.loads(path.read_bytes()) for path in cache.glob("trials/*/*.json")}
    return {
        "trials": sorted(path.relative_to(cache).as_posix() for path in trials),
        "series": sorted(path.name for path in cache.glob("series/*.json")),
        "grades": sorted({key for trial in trials.values() for key in trial["grades"]}),
    }


def pinned(name, found):
    assert found == PINNED[name]


@pytest.mark.parametrize("name", SUITES)
def test_case_hashes_and_assertion_ids(repo, cli, name):
    edited(repo, SUITES[name])
    cases = cli("run", "release", "--json", *SCRIPTED).json["cases"]
    pinned(name, {case["id"]: [case["content_hash"], *(each["id"] for each in case["assertions"])] for case in cases})


@pytest.mark.parametrize("name", ["fixtures", "decisions", "scenarios"])
def test_cache_keys_of_a_command(repo, cli, name):
    edited(repo, SUITES[name])
    cli("run", "release", "--no-confirm", *SCRIPTED)
    pinned(f"cache: {name}", cached(repo))


@pytest.mark.parametrize("name", ["checks", "triggers", "case folders"])
def test_cache_keys_of_claude(repo, cli, claude, name):
    searching = {"steps": [{"tool": "Glob", "input": {"pattern": "*"}}, *AGENT["steps"]]}  # so no trial stands for two
    vote = {"user": "PASS or FAIL", "steps": [{"text": "PASS"}]}
    claude.rules = [vote, JUDGE, searching if name == "triggers" else AGENT]
    edited(repo, SUITES[name])
    cli("run", "release", "--no-confirm", *(["--case", "7"] if name == "checks" else []), "--judge-model", "haiku")
    pinned(f"claude's cache: {name}", cached(repo)["trials"])


def test_cache_keys_of_subagents(repo, cli):
    edited(repo, {SUITE: CASES})
    follow_steps(cli, "start", "release", "--no-confirm", "--runner", "subagents")
    pinned("subagents' cache", cached(repo)["trials"])


def test_every_field_of_a_case_is_hashed_or_exempt():
    exempt = {
        "only change how a trial is graded": ("assertions", "expected_output"),
        "labels": ("name", "tags", "category", "drafted", "aim", "owners"),
        "a label, except to --command, whose runner adds it to the key": ("id",),
        "a suite may move": ("file",),
        "such a case never runs": ("missing_fixtures", "obstacle"),
        "a note on what the other fields lack": ("unhonoured",),
        "its runner adds the whole folder to the key": ("folder",),
    }
    lists = (model.CASE_INPUTS, model.LATER_CASE_INPUTS, *exempt.values())
    listed = [name for names in lists for name in names]
    assert sorted(listed) == sorted(field.name for field in fields(Case))


def test_a_new_field_of_an_assertion_counts_only_once_it_is_set():
    later = dataclass(frozen=True)(type("Assertion", (Assertion,), {"__annotations__": {"new": int}, "new": 0}))
    plain, unset, used = (
        Case("1", "1", "Go.", (each,)) for each in (Assertion("a", "b"), later("a", "b"), later("a", "b", new=1))
    )
    assert case_hash(plain) == case_hash(unset) != case_hash(used)
    assert model.spelled(plain.assertions[0]) == model.spelled(unset.assertions[0])


def one_check(kind):
    return [{"id": 1, "prompt": "Go.", "assertions": [{"id": "a", "text": "The word", "type": kind, "value": "tag"}]}]


def test_the_full_hash_sees_the_kind_of_a_check_and_the_depth(repo):
    [wanted], [unwanted] = (load(repo, one_check(kind)).cases for kind in ("contains", "not_contains"))
    cases = (wanted, unwanted, replace(wanted, depth=Depth.DECIDE))
    assert len(set(map(case_hash, cases))) == 1
    assert len(set(map(full_case_hash, cases))) == 3
    assert inputs_hash(wanted) == inputs_hash(unwanted)


def test_the_full_hash_sees_a_mock_and_ignores_where_the_suite_lies(repo):
    def full_hash(evals, answer):
        files = {path.replace(EVALS, evals): text for path, text in SUITES["case folders"].items()}
        repo.write({**files, f"{evals}/mocks/tracker/get_issue.md": answer})
        return full_case_hash(load_suite(DiskTree(repo.path), evals).cases[0])

    assert full_hash("a/evals", "Open") == full_hash("b/evals", "Open") != full_hash("a/evals", "Closed")


def test_the_trend_says_that_a_check_was_turned_around(repo, cli, trend):
    repo.commit({SKILL: SKILL_TEXT, SUITE: one_check("contains")})
    cli("score", "release", "--no-write", *SCRIPTED)
    repo.git("checkout", "--quiet", "-b", "edit")
    reword_it(repo)
    repo.commit({SUITE: one_check("not_contains")})
    cli("score", "release", "--no-write", *SCRIPTED)
    assert "The content of these cases differs" in trend("diff", "--base", "main").out


def test_a_command_leaves_a_case_folder_without_a_verdict(repo, cli):
    edited(repo, SUITES["case folders"])
    ran = cli("run", "release", *SCRIPTED)
    assert ran.code == 3
    assert "only `claude plugin eval` grades a case folder" in ran.out
