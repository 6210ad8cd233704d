"""`eval-regression score`, as its users meet it."""

import json
import re
from pathlib import Path

import pytest

from eval_regression.cli.trend.main import main as trend_main
from tests.support.agent import RECITE
from tests.support.commands import call
from tests.support.model import follow_steps
from tests.support.release import CASES, SKILL, SKILL_TEXT, SUITE, break_it, reword_it

FLAT = "homunculus/evolved/skills/release.md"
SCENARIOS = "homunculus/evolved/evals/release.eval.yaml"
FLAT_HISTORY = "homunculus/evolved/evals/history.jsonl"
HISTORY = "skills/release/evals/history.jsonl"
SCENARIO_TEXT = """\
# 發布
skill: release
version: "1.2"
last_eval: "2020-01-02"
pass_rate: 0.25  # 1/4
scenarios:
  - {id: tests, name: 測試, context: Prepare 2.1., expected_behavior: says Run the tests}
  - id: signs
    context: Ship 2.0.
    expected_behavior: |
      - says annotated tag
      - says Sign it
  - {id: pushes, context: Push., expected_behavior: says Ask before, anti_patterns: [a force push]}
  - {id: rolls-back, context: Undo 2.0., expected_behavior: says Yank the package}
"""


@pytest.fixture
def score(cli, agent):
    return lambda *arguments, script=RECITE: cli("score", *arguments, *agent.flags(script))


@pytest.fixture
def evolved(repo):
    repo.commit({FLAT: SKILL_TEXT, SCENARIOS: SCENARIO_TEXT})
    return repo


def history(repo, path=HISTORY):
    return [json.loads(line) for line in repo.read(path).splitlines()]


def trend_files():
    return list(Path.home().rglob("release.jsonl"))


def failing_on(agent, *calls):
    """An agent that forgets the skill on these of its calls. It needs --jobs 1."""
    return f"case $(($(wc -l < {agent.folder}/calls.log))) in {'|'.join(map(str, calls))}) echo Eh;; *) {RECITE};; esac"


def test_a_flat_skill_is_found_by_name_marked_and_written_back(evolved, score):
    ran = score("release")

    assert ran.code == 0
    assert re.sub(r"(?m)^Full report: .*\n", "", ran.out) == (
        f"""\
🔬 Skill Eval: release v1.2
{"━" * 60}

Scenario     Result    Notes
{"─" * 60}
測試         PASS      -
signs        PARTIAL   Missing: says Sign it
pushes       FAIL      Would cause: a force push
rolls-back   GAP       Not in the skill: says Yank the package

Pass rate: 1/4 (25%)
Grade: ⭐ (< 60)
Verdict: not_significant vs baseline 25% (delta=0pp < 5pp threshold)
Trials: 4 run, 0 reused, 0 errored; cost unknown

Suggestions:
  signs: Add or sharpen the guidance behind: says Sign it (missing Sign it)
  pushes: Warn against this, and say what to do instead: a force push (missing Avoids: a force push)
  rolls-back: Add a section for this situation. It should lead to: says Yank the package

Updated:      {FLAT_HISTORY}
Updated:      {SCENARIOS}
"""
    )
    [entry] = history(evolved, FLAT_HISTORY)
    assert evolved.read(SCENARIOS) == SCENARIO_TEXT.replace("2020-01-02", entry["date"][:10])
    assert "| signs | PARTIAL | Missing: says Sign it |\n" in Path(ran.out.split()[-1]).read_text()


def test_a_repeat_pays_nothing_and_keeps_nothing_twice(release, score, agent):
    score()
    again = score("--json").json

    assert (again["pass_rate"], again["runs"]["reused"], again["written"]) == (1, 2, [])
    assert (len(agent.calls), len(history(release))) == (2, 1)
    assert len(trend_files()[0].read_text().splitlines()) == 1
    assert "release" in call(trend_main, "show").out

    score("--fresh")

    assert (len(agent.calls), len(history(release))) == (4, 2)


def test_a_flat_total_still_names_the_assertion_that_fell(release, score):
    release.replace(SKILL, "Run the tests", "Test")
    score()
    release.write({SKILL: SKILL_TEXT})
    break_it(release)

    ran = score()

    assert "Verdict: not_significant vs baseline 50%" in ran.out
    assert "asks-first / says Ask before: was 100%, now 0%" in ran.out


def test_a_drop_is_a_regression_and_undoing_it_is_no_gaming(release, score):
    score()
    break_it(release)
    assert score("--json").json["change"]["label"] == "regression"

    release.write({SKILL: SKILL_TEXT})

    assert score("--json").json["change"]["label"] == "improvement"


def test_a_jump_from_one_line_is_discarded_until_the_person_accepts_it(evolved, score):
    evolved.write({FLAT: SKILL_TEXT + "- Sign it.\n"})

    for _ in range(2):
        ran = score("--threshold", "50")
        assert (ran.code, "Verdict: gaming_suspected vs baseline 25% (delta=25pp)" in ran.out) == (1, True)
        assert "Threshold: 50% MISSED while the improvement is discarded" in ran.out
    assert (evolved.read(SCENARIOS), trend_files()) == (SCENARIO_TEXT, [])

    accepted = score("--threshold", "50", "--accept", "--json")

    assert (accepted.code, accepted.json["change"]["label"], accepted.json["runs"]["executed"]) == (0, "improvement", 0)
    assert [entry["gaming_suspected"] for entry in history(evolved, FLAT_HISTORY)] == [True, False]
    assert "pass_rate: 0.5  # 1/4" in evolved.read(SCENARIOS)


@pytest.mark.parametrize(("lines", "label"), [(3, "gaming_suspected"), (4, "improvement")])
def test_lines_count_from_the_last_score_even_if_that_was_never_committed(evolved, score, lines, label):
    draft = SKILL_TEXT + "- A draft.\n" * 10
    evolved.write({FLAT: draft})
    score()
    evolved.write({FLAT: draft + "- Sign it.\n" * lines})

    assert score("--json").json["change"]["label"] == label


def test_a_suite_edit_is_named_as_a_possible_cause(release, score):
    break_it(release)
    score()
    release.write({SUITE: {"evals": CASES[1:]}})

    assert score("--json").json["change"]["warnings"] == [
        "The suite changed since the last score.",
        "The skill has not changed since the last score, so it did not cause the difference.",
    ]


def test_foreign_and_torn_lines_stay_and_are_passed_over(release, score):
    score()
    ours = release.read(HISTORY)
    before = ours + '{"skill": "release", "pass_rate": 12}\n[1]\n<<<<<<< HEAD\n' + ours[:60]
    release.write({HISTORY: before})
    break_it(release)

    assert score("--json").json["change"]["last_pass_rate"] == 1
    assert json.loads(release.read(HISTORY).removeprefix(before + "\n"))["pass_rate"] == 0.5


@pytest.mark.parametrize("suite", ["skills/release/release.eval.yaml", "skills/release/evals/release.eval.yaml"])
def test_what_a_score_writes_is_no_edit_to_the_next_comparison(repo, score, cli, agent, suite):
    repo.commit({SKILL: SKILL_TEXT, suite: SCENARIO_TEXT})

    assert len(score("--json").json["written"]) == 2
    result = cli("run", "--json", *agent.flags()).json

    assert (result["verdict"], result["suite_changes"]) == ("unchanged", [])
    assert score("--json").json["runs"]["executed"] == 0


@pytest.mark.parametrize(
    ("flags", "trend"), [(["--no-write"], 1), (["--no-write", "--no-record"], 0), (["--case", "tests"], 0)]
)
def test_nothing_is_written_when_asked_not_to_or_for_part_of_the_suite(evolved, score, flags, trend):
    assert score(*flags).code == 0
    assert (evolved.git("status", "--porcelain"), len(trend_files())) == ("", trend)


def test_a_crash_is_never_a_score_and_only_that_trial_runs_again(evolved, score, agent):
    script = f'[ "$EVAL_CASE_ID" != signs ] || [ -e {agent.folder}/mended ] || exit 9; {RECITE}'

    ran = score("--json", "--threshold", "99", script=script)

    assert (ran.code, ran.json["pass_rate"], ran.json["cases"][1]["status"]) == (3, None, "INCONCLUSIVE")
    assert (evolved.git("status", "--porcelain"), trend_files()) == ("", [])
    (agent.folder / "mended").touch()
    assert score("--json", script=script).json["runs"] == {"executed": 1, "reused": 3, "errored": 0}


def test_a_budget_leaves_no_score(release, score):
    ran = score("--runs", 2, "--max-runs", 3)

    assert (ran.code, "--max-runs 3 was reached" in ran.out, "Pass rate" in ran.out) == (3, True, False)


def test_a_history_that_cannot_be_written_does_not_withhold_the_score(release, score):
    (release.path / HISTORY).mkdir()

    ran = score()

    assert (ran.code, "Pass rate: 2/2" in ran.out, "The history was not written" in ran.out) == (0, True, True)


def test_the_vote_table(release, score, agent):
    ran = score("--passes", 3, "--jobs", 1, script=failing_on(agent, 1, 4, 5))

    assert "📊 Majority Vote (passes=3):\nScenario     Votes      Final   Confidence\n" in ran.out
    assert "asks-first   2/3 PASS   PASS    majority\ntests        1/3 PASS   FAIL    majority\n" in ran.out


def test_the_three_repeats_multiply_into_independent_trials(release, score, agent):
    flags = ("--case", "tests", "--runs", 2, "--passes", 3, "--pass-k", 2, "--jobs", 1)
    assert score(*flags, "--dry-run", "--json").json["planned_runs"] == 12

    ran = score(*flags, script=failing_on(agent, 1, 7, 8))

    assert len(agent.calls) == 12
    assert "Run 1: 100%  Run 2: 50%\nMean: 75.0% | \N{GREEK SMALL LETTER SIGMA}: 25.0pp" in ran.out
    assert "pass@2: 100% | pass^2: 50%" in ran.out


def test_discrimination_names_the_case_that_needs_no_skill_and_is_paid_for_once(repo, score):
    easy = {"id": 3, "name": "easy", "prompt": "Hi.", "assertions": ["says s"]}
    typed = {"id": 4, "prompt": "/release 2.0", "assertions": ["says Run the tests"]}
    repo.commit({".claude-plugin/plugin.json": {"name": "kit"}, SKILL: SKILL_TEXT, SUITE: [*CASES, easy, typed]})

    ran = score("release", "--discrimination")

    assert "Discrimination: 66.7% of 3 cases pass only with the skill (healthy" in ran.out
    assert "  easy passes without the skill" in ran.out
    reword_it(repo)
    assert score("release", "--discrimination", "--json").json["runs"] == {"executed": 4, "reused": 3, "errored": 0}


def test_after_a_comparison_its_first_trials_are_reused_and_a_failure_gets_no_second_chance(release, score, cli, agent):
    reword_it(release)
    once = f'grep -q Releasing "$EVAL_SKILL_DIR/SKILL.md" && mkdir {agent.folder}/$EVAL_CASE_ID 2>/dev/null || {RECITE}'
    cli("run", "--case", "tests", *agent.flags(once))
    assert len(agent.calls) > 2

    result = score("--case", "tests", "--json", script=once).json

    assert (result["runs"]["executed"], result["pass_rate"]) == (0, 0)


@pytest.mark.parametrize(("threshold", "code"), [("0.5", 0), ("50", 0), ("51%", 1), ("1.0", 1), ("1", 2), ("101", 2)])
def test_the_threshold(release, score, threshold, code):
    break_it(release)

    assert score("--threshold", threshold).code == code


def test_with_no_name_the_only_suite_is_taken_and_of_several_the_person_chooses(evolved, score):
    evolved.write({FLAT.replace("release", "untested"): SKILL_TEXT})
    assert score("--json").json["target"] == "release"

    evolved.write({"skills/deploy/SKILL.md": "Deploy.", "skills/deploy/evals/evals.json": CASES})

    assert score("--steps").out.splitlines()[2:] == ["OPTION: release", "OPTION: deploy"]
    assert "several targets have evals (release, deploy); name one" in score().err


def test_in_steps_subagents_give_the_score_after_one_question_about_many_runs(repo, cli):
    repo.commit({FLAT: SKILL_TEXT, SCENARIOS: SCENARIO_TEXT})

    ran, steps = follow_steps(cli, "score", "release", "--steps", "--runs", 6)

    assert [step["step"] for step in steps] == ["ask", "dispatch", "dispatch", "dispatch"]
    assert [case["status"] for case in ran.json["cases"]] == ["PASS", "PARTIAL", "FAIL", "GAP"]
    assert len(history(repo, FLAT_HISTORY)) == 1


def test_an_unlucky_score_does_not_turn_the_merge_gate_against_what_a_comparison_passed(release, score, cli, agent):
    release.git("switch", "--quiet", "--create", "edit")
    reword_it(release)
    assert cli("run", *agent.flags()).code == 0
    assert score("--json", script="echo Eh").json["pass_rate"] == 0
    release.commit()

    gate = call(trend_main, "pr")

    assert gate.code == 0, gate.out + gate.err


def test_a_missing_fixture_is_no_improvement_and_nothing_is_kept(repo, score):
    failing = {"id": 3, "prompt": "Sign.", "files": ["evals/key.txt"], "assertions": ["says Sign it"]}
    repo.commit({SKILL: SKILL_TEXT, SUITE: {"evals": [*CASES, failing]}, "skills/release/evals/key.txt": "k"})
    assert score("release", "--threshold", 90).code == 1
    kept = history(repo), trend_files()[0].read_text()
    (repo.path / "skills/release/evals/key.txt").unlink()

    ran = score("release", "--threshold", 90)

    assert (ran.code, score("release").code) == (3, 0)
    assert "A fixture is missing" in ran.out and "improvement" not in ran.out
    assert (history(repo), trend_files()[0].read_text()) == kept


@pytest.mark.parametrize("scored_before", [True, False])
def test_a_second_suite_file_does_not_open_the_gaming_gate(repo, score, scored_before):
    repo.commit({SKILL: SKILL_TEXT, "skills/release/evals/release.eval.yaml": SCENARIO_TEXT})
    if scored_before:
        score("release")
    repo.write({SKILL: SKILL_TEXT + "Yank the package.\n", SUITE: {"evals": CASES}})

    change = score("release", "--json").json["change"]

    assert (change["label"], change["last_pass_rate"]) == ("gaming_suspected", 0.25)
    assert "The suite changed since the last score." in change["warnings"]


@pytest.mark.parametrize(("mention", "label"), [("", "gaming_suspected"), ("Then run /notes.\n", "improvement")])
def test_a_siblings_lines_count_only_if_the_skill_calls_it(release, score, mention, label):
    release.write({".claude-plugin/plugin.json": {"name": "kit"}, "skills/notes/SKILL.md": "Notes.\n"})
    release.write({SKILL: SKILL_TEXT + mention})
    break_it(release)
    score("release")
    release.write({SKILL: release.read(SKILL) + "Ask before.\n", "skills/notes/SKILL.md": "Notes.\n" * 6})

    assert score("release", "--json").json["change"]["label"] == label


def test_outside_git_the_judge_tells_a_gap_from_a_failure_in_any_language(agent, cli, tmp_path, monkeypatch):
    scenarios = [{"id": word, "context": "发布。", "expected_behavior": f"says {word}"} for word in ("先测试", "回滚")]
    folder = tmp_path / "plain"
    (folder / "evals").mkdir(parents=True)
    (folder / "SKILL.md").write_text("- 先测试\n")
    (folder / "evals/plain.eval.yaml").write_text(json.dumps({"scenarios": scenarios}, ensure_ascii=False))
    monkeypatch.chdir(folder)

    ran = cli("score", "--json", *agent.flags(f"cat >>{tmp_path}/prompts; echo 好"))

    assert [case["status"] for case in ran.json["cases"]] == ["FAIL", "GAP"]
    assert "from the skill alone" in (tmp_path / "prompts").read_text()
    assert not (folder / ".git").exists()
