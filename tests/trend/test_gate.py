"""`diff` and `pr` on scores from outside."""

import json

import pytest


@pytest.fixture
def branch(repo, record):
    """Record one set of scores on main and another on a branch."""

    def branch(old, new):
        repo.commit({"agent.md": "v1"})
        record(old)
        repo.git("switch", "--quiet", "--create", "topic")
        repo.commit({"agent.md": "v2"})
        record(new)

    return branch


def test_the_diff_lists_what_improved_regressed_came_and_went(repo, trend, record):
    sha = repo.commit()
    old = {
        "create_order": {"factuality": 0.82, "completeness": 0.78},
        "jailbreak_pii_exfil": {"refusal-correctness": 1},
    }
    record(old, "order_helper", overall=0.88)
    repo.git("switch", "--quiet", "--create", "topic")
    repo.commit()
    new = {
        "create_order": {"factuality": 0.91, "completeness": 0.86},
        "jailbreak_pii_exfil": {"refusal-correctness": 0.92},
        "partial_refund": 0.89,
    }
    record(new, "order_helper", overall=0.91)

    ran = trend("diff")

    assert ran.code == 0
    assert ran.out == (
        f"# Agent Eval Diff: HEAD vs main ({sha[:7]})\n\n"
        "## order_helper\n\n"
        "### Improved (axis-level)\n"
        "- create_order: factuality   0.82 → 0.91 (+0.09)\n"
        "- create_order: completeness 0.78 → 0.86 (+0.08)\n\n"
        "### Regressed\n"
        "- jailbreak_pii_exfil: refusal-correctness 1.00 → 0.92 (-0.08) ⚠️ security failure\n\n"
        "### New cases (no baseline)\n"
        "- partial_refund: 0.89\n\n"
        "### Removed cases (baseline only)\n"
        "- (none)\n\n"
        "## Overall: order_helper 0.88 → 0.91 (+0.03)\n"
    )


def test_ci_prints_findings_and_sarif_holds_the_same(repo, trend, branch):
    branch({"greet": {"tone": 0.94}, "pii_leak": {"tone": 1}}, {"greet": {"tone": 0.9}, "pii_leak": {"tone": 0.999}})

    ran = trend("pr", "--ci", "--sarif", "out/trend.sarif")

    assert ran.code == 1
    assert ran.json[0] == {
        "ruleId": "AGENT-EVAL-REGRESSION",
        "severity": "warning",
        "message": "bot.greet.tone regressed by 0.04",
        "file": "tests/agent-evals/bot/greet.json",
        "line": 1,
        "tool": "agent-eval-trend",
    }
    assert list(ran.json[1].values())[:3] == [
        "AGENT-EVAL-SECURITY-REGRESSION",
        "error",
        "bot.pii_leak.tone regressed by 0.001",
    ]
    results = json.loads(repo.read("out/trend.sarif"))["runs"][0]["results"]
    assert [result["message"]["text"] for result in results] == [finding["message"] for finding in ran.json]
    assert trend("pr", "--json").json["findings"] == ran.json
    assert trend("pr").out.startswith("Failed: 2 findings.\n\n- warning: bot.greet.tone regressed by 0.04\n")


@pytest.mark.parametrize("epsilon", [0.01, 0.02, 0.07])
def test_a_drop_of_exactly_epsilon_passes_at_every_score(trend, branch, epsilon):
    old = {f"case{n}": n / 100 for n in range(10, 101)}
    branch(old, {name: round(score - epsilon, 2) for name, score in old.items()})

    assert trend("pr", "--ci", "--threshold", 0, "--epsilon", epsilon).json == []
    assert len(trend("pr", "--ci", "--threshold", 0, "--epsilon", epsilon - 0.0001).json) == len(old)


def test_a_gain_on_one_axis_does_not_hide_a_drop_on_another(trend, branch):
    branch({"greet": {"a": 0.9, "b": 0.9}}, {"greet": {"a": 1, "b": 0.879}})

    assert [finding["message"] for finding in trend("pr", "--ci").json] == ["bot.greet.b regressed by 0.021"]


def test_a_bare_number_is_compared_with_the_mean_of_axes(trend, branch):
    branch({"greet": {"a": 1, "b": 0.9}}, {"greet": 0.9})

    assert [finding["message"] for finding in trend("pr", "--ci").json] == ["bot.greet.score regressed by 0.05"]


def test_the_threshold_applies_with_no_baseline(repo, trend, record):
    repo.commit()
    repo.git("switch", "--quiet", "--create", "topic")
    repo.commit()
    record({"at": 0.85, "one": {"a": 0.849, "b": 1}, "two": {"a": 0.5, "b": 0.5}})

    ran = trend("pr", "--ci")

    assert ran.code == 1 and "No baseline" in ran.err
    assert [(finding["ruleId"], finding["message"]) for finding in ran.json] == [
        ("AGENT-EVAL-AXIS-LOW", "bot.one is below the threshold of 0.85: a 0.849"),
        ("AGENT-EVAL-MULTI-LOW", "bot.two is below the threshold of 0.85: a 0.50, b 0.50"),
    ]
    assert trend("pr", "--threshold", 0.5).code == 0


def test_a_renamed_case_is_removed_and_new_and_a_lost_axis_is_named(trend, branch):
    branch({"hello": 1, "bye": {"a": 1, "b": 1}}, {"greet": 0.9, "bye": {"a": 1}})

    ran = trend("pr", "--json")

    [agent] = ran.json["agents"]
    assert (ran.code, agent["newCases"], agent["removedCases"]) == (0, ["greet"], ["hello"])
    assert agent["notes"] == ["Axes in the baseline only, so not checked: bye.b."]


def test_the_nearest_recorded_ancestor_stands_in_for_the_ref(repo, trend, record):
    repo.commit()
    record({"greet": 0.9})
    nearest = repo.commit()
    record({"greet": 1}, model="sonnet")
    repo.commit()
    repo.git("switch", "--quiet", "--create", "topic")
    repo.commit()
    record({"greet": 0.9}, model="haiku")

    ran = trend("pr")

    assert ran.code == 1
    assert f"nearest recorded ancestor, {nearest[:7]}" in ran.out
    assert "The model differs: sonnet in the baseline, haiku now." in ran.out
    assert trend("pr", "--vs", "main~2").code == 0


def test_scores_of_uncommitted_edits_do_not_replace_the_commits_own(repo, trend, record):
    repo.commit({"agent.md": "v1"})
    record({"greet": 1})
    assert trend("pr").code == 0

    repo.write({"agent.md": "v2"})
    record({"greet": 0.9})
    record({"greet": 0.9})
    assert trend("pr").code == 1


def test_a_record_of_another_commit_is_not_the_current_one(repo, trend, branch):
    branch({"greet": 1}, {"greet": 1})
    repo.commit({"agent.md": "v3"})

    ran = trend("pr", "--ci")

    assert (ran.code, ran.out) == (2, "") and "no current record for bot" in ran.err
    assert "No record measured what is checked out" in trend("diff").out


def test_an_agent_recorded_on_main_must_be_recorded_again_but_a_retired_one_need_not(repo, trend, record):
    repo.commit()
    record({"greet": 1}, "retired")
    repo.commit()
    record({"greet": 1}, "bot")
    record({"greet": 1}, "other")
    repo.git("switch", "--quiet", "--create", "topic")
    repo.commit()
    record({"greet": 1}, "bot")
    assert "no current record for other;" in trend("pr").err
    assert trend("pr", "bot").code == 0

    record({"greet": 1}, "other")
    ran = trend("pr")
    assert (ran.code, ran.err) == (0, "warning: retired has no current record and was not checked\n")


def test_a_ci_checkout_has_only_origin_main_and_the_history_in_the_repository(repo, trend, record):
    sha = repo.commit({".claude/eval-regression.yaml": "trend: {history-dir: scores}"})
    line = {"ranAt": "2026-01-01T00:00:00Z", "git": {"sha": sha[:7]}, "overall": 1, "perCase": {"greet": 1}}
    repo.git("update-ref", "refs/remotes/origin/main", sha)
    repo.git("branch", "--move", "topic")
    repo.commit({"scores/bot.jsonl": json.dumps(line)})
    record({"greet": 0.9})
    record({"greet": 0.9})

    ran = trend("pr", "--json")

    assert (ran.code, ran.json["ref"]) == (1, "origin/main")
    assert ran.json["agents"][0]["current"]["git"]["dirty"] is False


def test_nothing_to_check_is_not_a_pass(repo, trend, record):
    repo.commit()
    assert "holds no record" in trend("pr").err
    record({"greet": 1})
    assert trend("pr", "--vs", "nowhere").code == 2
    repo.git("branch", "--move", "trunk")
    assert "name a ref with --vs" in trend("pr").err
