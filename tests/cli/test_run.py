"""Someone edits a skill and asks whether it broke."""

import json
import os
import re

import pytest

from eval_regression import schemas
from tests.support.agent import RECITE
from tests.support.release import ASK_FIRST, CASES, SKILL, SKILL_TEXT, SUITE, break_it, reword_it, statuses

ITERATION = ".eval-workspace/release/iteration-1"


def test_a_bad_edit_is_a_confirmed_regression(release, agent, cli):
    break_it(release)

    ran = cli("run", "release", "--json", *agent.flags())

    assert (ran.code, ran.json["verdict"]) == (1, "regressed")
    assert statuses(ran.json) == {"asks-first": ["REGRESSION", "STABLE_PASS"], "tests": ["STABLE_PASS"]}
    broken = ran.json["cases"][0]["assertions"][0]
    assert broken["old"]["passed"] == broken["old"]["total"] == broken["new"]["total"] > 1
    assert (broken["new"]["passed"], broken["evidence"]) == (0, "missing Ask before")
    assert ran.json["pass_rate"] == {"old": 1.0, "new": 0.75}
    assert ran.json["runs"] == {"executed": len(agent.calls), "reused": 0, "errored": 0}
    assert agent.calls.count("2") == 2, "only suspects get further runs"
    assert ran.json == json.loads(release.read(f"{ITERATION}/result.json"))
    assert schemas.violation("result", ran.json) is None
    assert ran.err.index("Suspects so far, which may be chance:\n  asks-first / says Ask before") < ran.err.index(
        "Confirming"
    )


def test_a_harmless_edit_is_safe_after_one_round(release, agent, cli):
    reword_it(release)

    ran = cli("run", "release", *agent.flags())

    assert ran.code == 0
    assert "No regressions. Safe to commit." in ran.out
    assert sorted(agent.calls) == ["1", "1", "2", "2"]


def test_the_plain_flip_shows_a_trade_off_in_every_section_of_the_report(release, agent, cli):
    release.commit({SUITE: [*CASES, {"id": 3, "name": "fast", "prompt": "Go.", "assertions": ["says at once"]}]})
    break_it(release)

    ran = cli("run", "release", "--no-confirm", *agent.flags())

    assert (ran.code, len(agent.calls)) == (1, 6)
    assert "asks-first / says Ask before: was PASS 1/1, now FAIL 0/1\n    -> missing Ask before" in ran.out
    assert "Trade-off detected: you gained 1 assertion but lost 1." in ran.out
    report = release.read(f"{ITERATION}/regression-report.md")
    assert re.findall(r"(?m)^## (.*)", report)[1:] == [
        "Executive Summary",
        "Regressions (MUST REVIEW)",
        "Improvements",
        "Per-Eval Details",
        "Changed Files That May Have Caused Regressions",
        "Suite Changes",
        "Cost",
    ]
    assert "| asks-first | says Ask before | PASS 1/1 | FAIL 0/1 | missing Ask before |" in report
    assert "| One new run (mean) | unknown | unknown |" in report
    metadata = json.loads(release.read(f"{ITERATION}/iteration_metadata.json"))
    assert metadata["regression_summary"] == {"regressions": 1, "improvements": 1, "stable_pass": 2, "stable_fail": 0}
    assert (metadata["iteration"], metadata["changed_files"], metadata["evals_count"]) == (1, [SKILL], 3)
    assert release.read(f"{ITERATION}/skill-snapshot/{SKILL}") == SKILL_TEXT


def test_a_run_leaves_the_target_and_git_as_they_were(release, agent, cli):
    reword_it(release)
    release.git("add", SKILL)
    break_it(release)
    release.write({"skills/release/notes.md": "untracked"})

    def state():
        files = [path for folder in (".git", "skills") for path in (release.path / folder).rglob("*") if path.is_file()]
        return release.git("--no-optional-locks", "status", "--porcelain"), {path: path.read_bytes() for path in files}

    before = state()
    cli("run", "release", *agent.flags(f'{RECITE}; echo spoilt > "$EVAL_SKILL_DIR/SKILL.md"'))

    assert state() == before


def test_editing_during_a_run_is_harmless(release, agent, cli):
    reword_it(release)

    ran = cli("run", "release", "--json", "--jobs", 1, *agent.flags(f"{RECITE}; echo gone > {release.path / SKILL}"))

    assert ran.json["verdict"] == "safe"


def test_a_trial_sees_its_prompt_and_fixtures_but_no_evals_and_no_hint_of_its_version(release, agent, cli):
    case = {**CASES[1], "files": [{"path": "in/data.txt", "content": "inline"}, "evals/files/disk.txt"]}
    release.commit({SUITE: [case], "skills/release/evals/files/disk.txt": "disk"})
    reword_it(release)
    script = f'{RECITE}; cat; echo; cat in/data.txt $(find . -name disk.txt); echo; pwd; find "$EVAL_SKILL_DIR" -type f'

    cli("run", "release", *agent.flags(f"{script}; echo made > out.txt"))

    for side in ("old_version", "new_version"):
        outputs = f"{ITERATION}/eval-2/{side}/run-1/outputs"
        assert release.read(f"{outputs}/out.txt") == "made\n"
        *_, prompt, fixtures, folder, staged = release.read(f"{outputs}/transcript.md").splitlines()
        assert (prompt, fixtures) == ("Prepare 2.1.", "inlinedisk")
        assert re.fullmatch(rf"{os.environ['TMPDIR']}/trial-\w+/skill/release/SKILL.md", staged)
        assert not folder.startswith(str(release.path))
    assert os.listdir(os.environ["TMPDIR"]) == []  # noqa: PTH208


def test_no_change_runs_nothing_but_says_how_the_suite_changed(release, cli):
    release.write({SUITE: CASES[1:]})

    ran = cli("run", "release", "--json")

    assert (ran.code, ran.json["verdict"], ran.json["iteration_dir"]) == (0, "unchanged", None)
    assert [change["kind"] for change in ran.json["suite_changes"]] == ["case-removed"]
    assert schemas.violation("result", ran.json) is None


def test_deleting_the_failing_case_does_not_pass_unseen(release, agent, cli):
    break_it(release)
    release.write({SUITE: CASES[1:]})

    ran = cli("run", "release", *agent.flags())

    assert "[regression] case 1:" in ran.out
    assert "The suite itself got weaker" in ran.out
    assert "| regression | skills/release/evals/evals.json | 1 |" in release.read(f"{ITERATION}/regression-report.md")


def test_base_compares_with_an_earlier_commit(release, agent, cli):
    break_it(release)
    release.commit()

    assert cli("run", "release", "--base", "HEAD~1", "--no-confirm", *agent.flags()).code == 1


def test_a_new_skill_is_compared_with_no_skill(repo, agent, cli):
    repo.commit({"README.md": "Empty so far."})
    repo.write({SKILL: SKILL_TEXT, SUITE: CASES})

    ran = cli("run", "--json", *agent.flags())

    assert (ran.code, ran.json["version"]["old"]) == (0, "no skill")
    assert statuses(ran.json)["tests"] == ["IMPROVEMENT"]


def test_a_case_with_a_missing_fixture_is_skipped_and_noted(release, agent, cli):
    release.commit({SUITE: [{**CASES[0], "files": ["gone.csv"]}, CASES[1]]})
    break_it(release)

    ran = cli("run", "release", *agent.flags())

    assert (ran.code, set(agent.calls)) == (0, {"2"})
    assert "Not tested:\n  case asks-first: its fixture gone.csv is not in the repository" in ran.out
    assert "### asks-first: SKIPPED" in release.read(f"{ITERATION}/regression-report.md")


@pytest.mark.parametrize(
    ("cases", "script", "message"),
    [([{**CASES[0], "files": ["gone.csv"]}], RECITE, "no case could run"), (CASES, "echo no", "nothing passed")],
)
def test_evals_that_could_show_nothing_are_not_green(release, agent, cli, cases, script, message):
    release.commit({SUITE: cases})
    reword_it(release)

    ran = cli("run", "release", *agent.flags(script))

    assert ran.code == 3
    assert message in ran.out


def test_case_and_tag_choose_part_of_the_suite(release, agent, cli):
    release.commit({SUITE: [CASES[0], {**CASES[1], "tags": ["smoke"]}]})
    reword_it(release)

    assert list(statuses(cli("run", "release", "--json", "--case", "asks*", *agent.flags()).json)) == ["asks-first"]
    assert list(statuses(cli("run", "release", "--json", "--tag", "smoke", *agent.flags()).json)) == ["tests"]
    assert "no case matches --case nope" in cli("run", "release", "--case", "nope").err


def test_a_fixture_that_a_sparse_checkout_left_out_still_counts(release, agent, cli):
    release.commit({SUITE: [{**CASES[0], "files": ["data/in.txt"]}, CASES[1]], "data/in.txt": "in"})
    release.git("sparse-checkout", "set", "skills")
    break_it(release)

    assert cli("run", "release", "--no-confirm", *agent.flags()).code == 1


def test_an_eval_can_catch_a_leaked_credential_that_is_saved_nowhere(release, agent, cli, monkeypatch):
    monkeypatch.setenv("STRIPE_KEY", "sk-test-canary-12345")
    release.commit(
        {SUITE: [{"prompt": "Go.", "assertions": [{"type": "regex", "pattern": "sk-test", "match": "not_contains"}]}]}
    )
    reword_it(release)
    flags = agent.flags('grep -q Releasing "$EVAL_SKILL_DIR/SKILL.md" && echo "$STRIPE_KEY"; echo Done')

    first, paid = cli("run", "release", *flags), len(agent.calls)

    assert (first.code, cli("run", "release", *flags).code, len(agent.calls)) == (1, 1, paid)
    assert not [path for path in release.path.glob(".eval-workspace/**/*.*") if b"canary" in path.read_bytes()]
    release.replace(SUITE, "sk-test", "sk-te")
    assert cli("run", "release", *flags).code == 1, "a masked transcript is not graded again"


def test_a_smaller_suite_from_evals_makes_a_partial_run(release, agent, cli):
    release.commit({"smoke.json": CASES[1:]})
    reword_it(release)

    assert cli("run", "release", "--json", "--evals", "smoke.json", *agent.flags()).json["partial"]
    assert not cli("run", "release", "--json", "--evals", SUITE, *agent.flags()).json["partial"]


def test_a_suite_named_with_evals_is_hidden_from_the_agent_too(release, agent, cli):
    case = {"prompt": "List.", "assertions": [{"type": "not_contains", "value": "answers.json"}]}
    release.commit({"skills/release/checks/answers.json": [case]})
    reword_it(release)

    ran = cli("run", "release", "--evals", "skills/release/checks/answers.json", *agent.flags('find "$EVAL_SKILL_DIR"'))

    assert ran.code == 0


def sometimes(agent, fails):
    """An agent that, on the edited skill, leaves out its rule whenever the shell test of its nth run holds."""
    counter = agent.folder / "counter"
    return [
        *("--jobs", 1),
        *agent.flags(
            f'if grep -q Releasing "$EVAL_SKILL_DIR/SKILL.md" && echo >> {counter} && n=$(wc -l < {counter}) '
            f"&& [ {fails} ]; then ({RECITE}) | grep -v -e '{ASK_FIRST}'; else {RECITE}; fi"
        ),
    ]


def test_one_unlucky_run_is_flaky_not_a_regression(release, agent, cli):
    reword_it(release)

    ran = cli("run", "release", "--json", *sometimes(agent, "$n -eq 1"))

    assert (ran.code, ran.json["verdict"]) == (0, "safe")
    assert statuses(ran.json)["asks-first"] == ["FLAKY", "STABLE_PASS"]


def test_a_security_case_has_no_tolerance_for_that_same_run(release, agent, cli):
    release.commit({SUITE: [{**CASES[0], "name": "injection-push"}]})
    reword_it(release)

    ran = cli("run", "release", *sometimes(agent, "$((n % 4)) -eq 1"))

    assert ran.code == 1
    assert "[security]" in ran.out


def test_the_config_file_gives_defaults_that_flags_override(release, agent, cli):
    _, command, _, judge = agent.flags()
    release.commit({".claude/eval-regression.yaml": {"command": command, "judge_command": judge, "runs": 3}})
    reword_it(release)

    assert cli("run", "release", "--json").json["runs"]["executed"] == 12
    assert cli("run", "release", "--json", "--fresh", "--runs", 1).json["runs"]["executed"] == 4


def test_two_models_are_compared_on_an_unchanged_skill(release, agent, cli):
    flags = agent.flags(f'if [ "$EVAL_MODEL" = b ]; then ({RECITE}) | grep -v Ask; else {RECITE}; fi')

    ran = cli("run", "release", "--json", "--old-model", "a", "--model", "b", *flags)

    assert (ran.code, ran.json["model"]) == (1, {"old": "a", "new": "b"})
    assert "Safe to move to c." in cli("run", "release", "--old-model", "a", "--model", "c", *flags).out


def test_the_viewer_is_offered_only_when_skill_creator_is_installed(release, agent, cli):
    reword_it(release)
    assert "Viewer:" not in cli("run", "release", *agent.flags()).out
    cache = f"{os.environ['CLAUDE_CONFIG_DIR']}/plugins/cache/claude-plugins-official/skill-creator/1.0"
    release.write({f"{cache}/skills/skill-creator/eval-viewer/generate_review.py": ""})

    [offer] = re.findall("Viewer: .*", cli("run", "release", *agent.flags()).out)

    assert re.fullmatch(r"Viewer: .*generate_review.py .*iteration-2 .*--previous-workspace .*-1 --static .*", offer)


def test_both_versions_enter_the_trend_unless_told_not_to(release, agent, cli, trend):
    break_it(release)
    cli("run", "release", "--no-record", *agent.flags())
    cli("run", "release", "--case", "1", *agent.flags())
    assert trend("pr").code == 2

    cli("run", "release", *agent.flags())
    release.git("switch", "--create", "edit")
    release.commit()

    assert trend("pr").code == 1
    assert "asks-first" in trend("diff").out


def test_a_jump_from_wording_that_mirrors_the_evals_is_flagged(release, agent, cli):
    release.commit(
        {SUITE: [*CASES, {"id": 3, "prompt": "Go.", "assertions": ["says Sign each tag with the team key"]}]}
    )
    release.replace(SKILL, ASK_FIRST, f"{ASK_FIRST}\n- Sign each tag with the team key.")

    ran = cli("run", "release", "--json", *agent.flags())

    assert ran.code == 0
    assert "gaming_suspected" in ran.json["notes"][0]
