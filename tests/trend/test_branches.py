"""The merge gate over a branch's life, through the real commands."""

import json
import shlex

import pytest

from tests.support.agent import RECITE
from tests.support.release import CASES, SKILL, SKILL_TEXT, SUITE, break_it, reword_it

REGRESSED = ["release.asks-first.says Ask before regressed by 1.00"]
CRASHING = f'[ "$EVAL_CASE_ID" = 1 ] && exit 9; {RECITE}'


@pytest.fixture
def run(cli, agent):
    return lambda *arguments, script=RECITE: cli("run", *arguments, *agent.flags(script)).code


@pytest.fixture
def score(cli, agent):
    return lambda *arguments: cli("score", *arguments, "--no-write", *agent.flags()).code


def skills(repo, *folders, plugins=()):
    """Commit a copy of the release skill in each folder, and start a branch."""
    repo.write({f"{plugin}/.claude-plugin/plugin.json": {"name": plugin} for plugin in plugins})
    for folder in folders:
        repo.write({f"{folder}/SKILL.md": SKILL_TEXT, f"{folder}/evals/evals.json": {"evals": CASES[:1]}})
    repo.commit()
    repo.git("switch", "--quiet", "--create", "topic")


def findings(trend, *flags):
    return [finding["message"] for finding in trend("pr", "--ci", *flags).json]


def remedy(ran):
    """The arguments of the `run` that `pr` asks for."""
    assert (ran.code, ran.out) == (2, "")
    program, command, *arguments = shlex.split(ran.err.split("`")[1])
    assert (program, command) == ("eval-regression", "run")
    return arguments


@pytest.mark.parametrize("first", [break_it, lambda repo: repo.replace(SKILL, "Ask before", "Always Ask before")])
def test_runs_of_single_edits_do_not_add_up_to_a_verdict_on_the_branch(topic, run, trend, first):
    first(topic)
    code = run("release")
    topic.commit()
    reword_it(topic)
    assert run("release") == 0

    arguments = remedy(trend("pr"))

    assert arguments == ["skills/release", "--base", "main"]
    assert run(*arguments) == trend("pr").code == code


def test_a_break_that_no_run_saw_does_not_pass(topic, run, trend):
    break_it(topic)
    topic.commit()
    reword_it(topic)
    assert run("release") == 0

    assert run(*remedy(trend("pr"))) == 1
    assert findings(trend) == REGRESSED


def test_the_comparison_holds_while_the_two_contents_do(topic, run, trend):
    break_it(topic)
    run("release")
    topic.commit({"README.md": "Other work."})
    topic.git("switch", "--quiet", "main")
    topic.commit({"NOTES.md": "More."})
    topic.git("switch", "--quiet", "topic")
    assert findings(trend) == REGRESSED

    topic.git("switch", "--quiet", "main")
    reword_it(topic)
    topic.commit()
    topic.git("switch", "--quiet", "topic")
    assert remedy(trend("pr")) == ["skills/release", "--base", "main"]
    assert findings(trend, "--vs", "main...") == REGRESSED


def test_a_moved_skill_is_gated_in_its_new_place(topic, run, trend):
    topic.git("mv", "skills", "tools")
    topic.replace(SKILL.replace("skills", "tools"), "Ask before", "Never ask before")
    topic.commit()

    assert run("release", "--base", "main") == 1
    assert findings(trend) == REGRESSED


def test_two_skills_of_one_name_stay_apart(repo, run, trend):
    skills(repo, "x/skills/review", "y/skills/review", plugins=["x", "y"])
    repo.replace("x/skills/review/SKILL.md", "Ask before", "Never ask before")
    repo.replace("y/skills/review/SKILL.md", "# Release", "# Releasing")
    assert (run("x/skills/review"), run("y/skills/review")) == (1, 0)

    assert findings(trend) == ["review (x/skills/review).asks-first.says Ask before regressed by 1.00"]
    shown = {each["agent"]: [one["overall"] for one in each["runs"]] for each in trend("show", "--json").json["agents"]}
    assert shown == {"review (x/skills/review)": [0.5, 1], "review (y/skills/review)": [1, 1]}


def test_scores_from_outside_do_not_hide_a_failed_run(topic, run, record, trend):
    break_it(topic)
    run("release")
    record({"greet": 1}, "release")

    assert trend("pr").code == 1


def test_an_inconclusive_run_clears_nothing(topic, run, trend):
    break_it(topic)
    assert (run("release"), run("release", script=CRASHING)) == (1, 3)

    assert findings(trend) == REGRESSED


def test_an_inconclusive_run_does_not_pass_until_it_is_completed(topic, run, trend):
    reword_it(topic)
    assert run("release", script=CRASHING) == 3
    ran = trend("pr")
    assert ran.code == 2 and "no result for asks-first" in ran.err

    assert (run("release"), trend("pr").code) == (0, 0)


@pytest.mark.parametrize("weaker", [[{**CASES[0], "assertions": ["says tag"]}, CASES[1]], CASES[1:]])
def test_a_score_of_a_weaker_suite_does_not_meet_the_threshold(release, score, trend, weaker):
    break_it(release)
    release.commit()
    release.write({SUITE: {"evals": weaker}})
    score("release")
    release.git("restore", SUITE)
    ran = trend("pr", "--threshold", 0.85)
    assert ran.code == 2 and "measured another suite" in ran.err and "another suite" in trend("pr").out

    score("release")
    release.write({SUITE: {"evals": weaker}})
    score("release")
    release.git("restore", SUITE)
    assert findings(trend, "--threshold", 0.85) == ["release.asks-first is below the threshold of 0.85: pass rate 0.50"]


def test_only_a_skill_that_the_edit_can_affect_needs_a_record(repo, run, score, trend):
    skills(repo, "p/skills/a", "p/skills/b", plugins=["p"])
    score("b")
    repo.replace("p/skills/a/SKILL.md", "# Release", "# Releasing")
    assert (run("a"), trend("pr").code) == (0, 0)

    repo.write({"p/hooks/shared.sh": "true"})
    run("a")
    assert "no current record for b;" in trend("pr").err


def test_a_new_file_makes_scores_dirty_but_the_result_itself_does_not(repo, trend):
    def record(value):
        repo.write({"out/scores.json": {"perCase": {"greet": value}}})
        return trend("record", "bot", "out/scores.json", "--json").json["recorded"][0]["git"]["dirty"]

    repo.commit()
    assert not record(1)
    repo.git("switch", "--quiet", "--create", "topic")
    repo.write({"agent.md": "new"})
    assert record(0.9)
    repo.commit()
    record(0.9)

    assert findings(trend) == ["bot.greet.score regressed by 0.10"]


def test_with_no_cases_the_overall_score_is_gated(repo, record, trend):
    repo.commit()
    record({"greet": 0.97})
    repo.git("switch", "--quiet", "--create", "topic")
    repo.commit()
    trend("record", "bot", '{"overall": 0.1}')
    assert findings(trend) == [
        "bot.overall.score regressed by 0.87",
        "bot.overall is below the threshold of 0.85: score 0.10",
    ]

    trend("record", "bot", '{"overall": 0.95}')
    assert trend("pr").code == 0


def test_the_result_of_a_score_is_named_for_what_it_is(release, cli, agent, trend):
    document = cli("score", "release", "--json", *agent.flags()).json

    ran = trend("record", "release", json.dumps(document))

    assert ran.code == 2 and "`eval-regression score`, which records itself" in ran.err


def test_a_run_in_which_nothing_passed_is_no_record(topic, run, trend, history):
    reword_it(topic)

    assert (run("release", script="echo Not logged in"), trend("pr").code) == (3, 2)
    assert not history.exists()


def test_a_version_that_crashes_on_every_case_fails_the_gate_until_it_is_mended(topic, run, trend):
    script = f'grep -q Releasing "$EVAL_SKILL_DIR/SKILL.md" && exit 9; {RECITE}'
    reword_it(topic)
    assert run("release", script=script) == 1
    assert findings(trend) == ["release.asks-first regressed as a whole", "release.tests regressed as a whole"]
    assert (trend("pr").code, trend("show", "--html").code) == (1, 0)

    topic.replace(SKILL, "# Releasing", "# Shipping")
    assert (run("release", script=script), trend("pr").code) == (0, 0)


@pytest.mark.parametrize(
    "cases", [[*CASES, {**CASES[1], "id": 3, "name": "more"}], [CASES[0], {**CASES[1], "prompt": "Go."}]]
)
def test_a_threshold_needs_the_cases_added_or_edited_since_the_run(topic, run, trend, cases):
    reword_it(topic)
    run("release")
    topic.commit({SUITE: {"evals": cases}})

    assert (run(*remedy(trend("pr", "--threshold", 0.5))), trend("pr", "--threshold", 0.5).code) == (0, 0)


@pytest.fixture
def run_in_plugin(repo, run):
    skills(repo, "p/skills/a", "p/skills/b", plugins=["p"])
    script = 'cat "$EVAL_SKILL_DIR/SKILL.md" "$EVAL_SKILL_DIR/skills/${EVAL_CASE_ID%/*}/SKILL.md" 2>/dev/null; true'
    return lambda *arguments: run(*arguments, script=script)


@pytest.mark.parametrize(("earlier", "now"), [("p/skills/a", "p"), ("p", "p/skills/a")])
def test_a_plugins_run_and_its_skills_stand_in_for_each_other(repo, run_in_plugin, trend, earlier, now):
    repo.replace("p/skills/a/SKILL.md", "# Release", "# Releasing")
    run_in_plugin(earlier)
    repo.git("branch", "--force", "main", repo.commit())
    repo.replace("p/skills/a/SKILL.md", "# Releasing", "# Shipping")
    repo.commit()
    assert (run_in_plugin(now, "--base", "main"), trend("pr").code) == (0, 0)

    repo.replace("p/skills/b/SKILL.md", "# Release", "# Shipping")
    repo.commit()
    assert f"`eval-regression run {earlier} --base main`" in trend("pr").err
    run_in_plugin("p/skills/a", "--base", "main")
    assert "`eval-regression run p --base main`" in trend("pr").err  # nothing has measured b
    assert (run_in_plugin("p", "--base", "main"), trend("pr").code) == (0, 0)


def test_a_plugins_later_run_does_not_hide_its_skills_failed_one(repo, run_in_plugin, trend):
    repo.replace("p/skills/a/SKILL.md", "Ask before", "Never ask before")
    assert run_in_plugin("a") == 1
    repo.commit()
    repo.replace("p/skills/a/SKILL.md", "# Release", "# Releasing")

    assert (run_in_plugin("p"), trend("pr").code) == (0, 2)


def test_a_retry_on_the_same_commit_does_not_become_the_baseline(topic, record, trend):
    for value in (0.99, 0.9, 0.9):
        record({"greet": value})

    assert findings(trend) == ["bot.greet.score regressed by 0.09"]
    assert "its first record is the baseline" in trend("pr").out


def test_committing_only_the_history_keeps_its_record_current(repo, record, trend):
    repo.commit({".claude/eval-regression.yaml": "history-dir: scores"})
    record({"greet": 0.95})
    repo.commit()
    repo.git("switch", "--quiet", "--create", "topic")
    repo.commit({"agent.md": "v2"})
    for value, code in [(0.95, 0), (0.9, 1)]:
        record({"greet": value})
        repo.commit()
        assert trend("pr").code == code

    repo.commit({"agent.md": "v3"})
    assert trend("pr").code == 2


def test_settings_may_stand_at_the_top_of_the_config_file(topic, run, trend):
    topic.write({".claude/eval-regression.yaml": "threshold: 0.6\nepsilon: 0.1\nproject: x\nhistory_dir: scores\n"})
    break_it(topic)

    assert run("release") == 1 and (topic.path / "scores/release.jsonl").is_file()
    assert findings(trend) == [*REGRESSED, "release.asks-first is below the threshold of 0.6: pass rate 0.50"]


def test_shared_flags_may_stand_before_the_command(topic, trend):
    for value in (0.99, 0.9):
        trend("--project", "show", "record", "bot", json.dumps({"overall": value}))

    assert trend("--project", "show", "pr").code == 1
    assert trend("--epsilon", 0.1, "--json", "pr", "--project", "show").json["findings"] == []
