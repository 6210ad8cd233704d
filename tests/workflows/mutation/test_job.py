import json

import pytest

from tests.support.agent import RECITE
from tests.support.model import AGENT, follow_steps
from tests.support.reciter import reciter_flags
from tests.support.release import ASK_FIRST, FEW_RUNS, SKILL, SKILL_TEXT, SUITE

MANNERS = "\n## Manners\n\n- Be polite.\n- Use no emoji.\n"
TEXT = SKILL_TEXT.replace("# Release\n", "## Release\n") + MANNERS
ASKS = {"id": 1, "name": "asks", "prompt": "Ship.", "assertions": [{"type": "contains", "value": "Ask before"}]}
TESTS = {"id": 2, "name": "tests", "prompt": "Prepare.", "assertions": [{"type": "contains", "value": "Run the tests"}]}
FOUND = {(6, 10): "killed", (8, 8): "killed", (9, 9): "killed", (10, 10): "survived", (12, 15): "survived"}


@pytest.fixture
def skill(repo):
    repo.commit({SKILL: TEXT, SUITE: {"evals": [ASKS, TESTS]}})
    return repo


def statuses(result):
    return {(each["start"], each["end"]): each["status"] for each in result["mutants"]}


def test_it_finds_the_unguarded_rules_touches_nothing_and_repeats_for_free(skill, agent, cli):
    plan = cli("mutate", "release", "--dry-run", "--json", *agent.flags()).json
    assert agent.calls == []

    ran = cli("mutate", "release", "--json", *agent.flags())

    assert (ran.code, statuses(ran.json), ran.json["guarded"]) == (0, FOUND, 2 / 5)
    assert [each["killed_by"] for each in ran.json["mutants"][1:]] == ["2", "1", None, None]
    assert {each["file"] for each in ran.json["mutants"]} == {SKILL}
    assert ran.json["runs"]["executed"] == len(agent.calls) == pytest.approx(plan["planned_runs"], rel=0.3)
    assert plan["planned_runs_if_unguarded"] < len(agent.calls) <= plan["planned_runs_at_most"]
    assert skill.git("status", "--porcelain") == ""
    assert json.loads(skill.read(".eval-workspace/release/iteration-1/mutation.json")) == ran.json
    assert "- Use no emoji." in skill.read(".eval-workspace/release/iteration-1/mutation-report.md")

    again = cli("mutate", "release", *agent.flags())

    assert "Guarded:  2 of 5 rules (40%)" in again.out
    assert f"{SKILL}:10: - Make an annotated tag." in again.out
    assert f"{SKILL}:12-15 (2 rules): ## Manners - Be polite. - Use no emoji." in again.out
    assert len(agent.calls) == ran.json["runs"]["executed"]
    assert "0 runs planned" in cli("mutate", "release", "--dry-run", *agent.flags()).out


def test_a_new_eval_for_a_survivor_is_the_only_case_that_runs_much(skill, agent, cli):
    cli("mutate", *agent.flags())
    before = len(agent.calls)
    tags = {"id": 3, "prompt": "Tag it.", "assertions": [{"type": "contains", "value": "annotated tag"}]}
    skill.write({SUITE: {"evals": [ASKS, TESTS, tags]}})

    ran = cli("mutate", "--json", *agent.flags())

    assert statuses(ran.json) == FOUND | {(10, 10): "killed"}
    assert len([case for case in agent.calls[before:] if case != "3"]) <= 4


def test_changed_keeps_to_the_edit_and_screens_with_the_runs_of_the_comparison(skill, agent, cli):
    assert "no rule" in cli("mutate", "--changed", *agent.flags()).out
    skill.replace(SKILL, "- Be polite.", "- Be kind.")
    cli("run", *agent.flags())

    ran = cli("mutate", "--changed", "--json", *agent.flags())

    assert statuses(ran.json) == {(14, 14): "survived"}
    assert ran.json["runs"]["reused"] == 2


def test_a_rule_in_a_referenced_file_is_killed_by_the_case_that_shares_its_wording(skill, agent, cli):
    skill.commit({SKILL: "Follow notes.md.\n", "skills/release/notes.md": "- Run the tests.\n"})

    ran = cli("mutate", "--json", *agent.flags('cat "$EVAL_SKILL_DIR"/*.md; echo Ask before'))

    assert (ran.json["mutants"][1]["file"], ran.json["mutants"][1]["killed_by"]) == ("skills/release/notes.md", "2")
    assert agent.calls.count("1") == 3  # twice intact, and once for the rule in SKILL.md


def test_in_a_plugin_a_rule_meets_only_the_cases_of_its_own_skill(skill, agent, cli):
    skill.commit({".claude-plugin/plugin.json": {"name": "kit"}, "skills/notes/SKILL.md": "- Take notes.\n"})

    ran = cli("mutate", "kit", "--dry-run", "--json", *agent.flags()).json
    alone = cli("mutate", "release", "--dry-run", "--json", *agent.flags()).json

    assert (ran["rules"], ran["planned_runs_at_most"]) == (alone["rules"] + 1, alone["planned_runs_at_most"])


def test_a_budget_leaves_rules_untested_and_a_larger_one_goes_on(skill, agent, cli):
    ran = cli("mutate", "--max-runs", 6, "--json", *agent.flags())

    assert (ran.code, set(statuses(ran.json).values()), ran.json["guarded"]) == (3, {"untested"}, None)
    assert len(agent.calls) == 6

    ran = cli("mutate", "--json", *agent.flags())

    assert (statuses(ran.json), ran.json["runs"]["reused"]) == (FOUND, 6)


def test_a_rule_whose_eval_fails_anyway_is_untested(skill, agent, cli):
    tags = {"id": 3, "prompt": "Tag.", "assertions": [{"type": "contains", "value": "a signed annotated tag"}]}
    skill.commit({SUITE: {"evals": [ASKS, TESTS, tags]}})

    ran = cli("mutate", "--json", *agent.flags())

    assert (ran.code, statuses(ran.json)) == (3, FOUND | {(10, 10): "untested"})
    assert "fails with the rule in place too" in ran.json["mutants"][3]["explanation"]
    assert agent.calls.count("3") == 2


def test_an_agent_that_cannot_run_judges_nothing_and_is_tried_again(skill, agent, cli):
    ran = cli("mutate", *agent.flags("echo no licence >&2; exit 1"))

    assert ran.code == 3
    assert "none of 5 rules could be judged" in ran.out
    assert "no licence" in ran.out
    cli("mutate", *agent.flags("echo no licence >&2; exit 1"))
    assert len(agent.calls) == 8


def test_a_rule_without_which_the_agent_never_finishes_is_killed(skill, agent, cli):
    skill.replace(SKILL, "- Be polite.", "- Stop in time.")

    ran = cli(
        "mutate", "--changed", *agent.flags(f'grep -q "Stop in time" "$EVAL_SKILL_DIR/SKILL.md" && {{ {RECITE}; }}')
    )

    assert "the agent finishes: 4/4 with the rule, 0/4 without" in ran.out


def test_in_steps_it_asks_once_with_the_total_and_ends_with_the_survivors(skill, cli):
    ran, steps = follow_steps(cli, "mutate", "release", "--steps", "--runner", "subagents")

    [question] = [step["message"] for step in steps if step["step"] == "ask"]
    assert "Mutating 5 rules takes" in question
    assert statuses(ran.json) == FOUND
    assert f"{SKILL}:10: - Make an annotated tag." in cli("next", ran.json["iteration_dir"]).out


@pytest.mark.slow
def test_claude_loads_a_mutant_that_lost_its_only_rule(skill, claude, cli):
    skill.commit({SKILL: f"---\nname: release\ndescription: Releases.\n---\n{ASK_FIRST}\n", SUITE: {"evals": [ASKS]}})
    claude.rules += [AGENT]

    ran = cli("mutate", "--json", *FEW_RUNS)

    assert (statuses(ran.json), ran.json["runs"]["errored"]) == ({(5, 5): "killed"}, 0)


def test_a_case_that_is_known_never_to_read_a_file_is_not_run_for_its_rules(skill, claude, cli):
    text = f"---\nname: release\ndescription: Releases.\n---\n{ASK_FIRST} See notes.md.\n"
    skill.commit({SKILL: text, "skills/release/notes.md": "- Be brief.\n", SUITE: {"evals": [ASKS]}})
    skill.write({"skills/release/notes.md": "- Be kind.\n"})
    claude.rules += [AGENT]

    ran = cli("mutate", "--changed", "--json")

    assert (statuses(ran.json), ran.json["runs"]["executed"]) == ({(1, 1): "survived"}, 2)
    assert ran.json["mutants"][0]["explanation"] == "no case makes the agent read it"


BREAKS_A_PLUGIN_WITHOUT_VITAL = """\
#!/bin/sh
for word; do
    if [ "$last" = --plugin-dir ] && ! grep -q Vital "$word/SKILL.md"; then
        mkdir -p "$word/.claude-plugin" && echo { > "$word/.claude-plugin/plugin.json"
    fi
    last=$word
done
exec claude "$@"
"""


@pytest.fixture(params=["reciter", pytest.param("claude", marks=pytest.mark.slow)])
def fussy_runner(request, monkeypatch, tmp_path):
    """The flags of a runner that loads no version without the word Vital."""
    if request.param == "reciter":
        return reciter_flags(monkeypatch, lambda files: b"Vital" in files["SKILL.md"].content)
    request.getfixturevalue("claude").rules.append(AGENT)
    program = tmp_path / "fussy-claude"
    program.write_text(BREAKS_A_PLUGIN_WITHOUT_VITAL)
    program.chmod(0o755)
    return ["--claude", program]


def test_a_mutant_that_does_not_load_is_untested_and_the_search_goes_on(skill, cli, fussy_runner):
    skill.commit({SKILL: f"{ASK_FIRST}\n- Vital.\n- Be polite.\n", SUITE: {"evals": [ASKS]}})
    skill.replace(SKILL, "- Vital.\n- Be polite.", "- Vital!\n- Be kind.")

    ran = cli("mutate", "--changed", *fussy_runner, "--json")

    assert (ran.code, ran.json["stopped"]) == (3, None)
    assert statuses(ran.json) == {(2, 2): "untested", (3, 3): "survived"}
    assert "does not load" in ran.json["mutants"][0]["explanation"]


def test_a_paused_search_goes_on_in_the_same_iteration(skill, agent, cli):
    paused = cli("mutate", "--max-seconds", 0.001, "--json", *agent.flags())

    ran = cli("mutate", "--json", *agent.flags())

    assert (paused.code, paused.json["paused"]) == (3, True)
    assert (statuses(ran.json), ran.json["iteration_dir"]) == (FOUND, paused.json["iteration_dir"])
    assert ran.json["runs"]["executed"] == len(agent.calls)


@pytest.mark.parametrize(
    ("files", "flags", "message"),
    [
        ({SKILL: "---\nname: release\n---\n"}, [], "no rule to remove"),
        ({SUITE: {"evals": [{**ASKS, "files": ["gone.txt"]}]}}, [], "no case can run"),
        ({}, ["--base", "HEAD"], "add --changed"),
        ({}, ["--changed", "--revert", "HEAD"], "not allowed with"),
    ],
)
def test_what_cannot_start_says_why(skill, agent, cli, files, flags, message):
    skill.write(files)

    ran = cli("mutate", "release", *flags, *agent.flags())

    assert (ran.code, agent.calls) == (2, [])
    assert message in ran.err


def test_it_advises_no_flag_that_was_given(skill, agent, cli):
    def said(*flags):
        return cli("mutate", "release", "--dry-run", *flags, *agent.flags()).out

    assert "To spend less, use --changed, --case or --max-runs." in said()
    assert "To spend less, use --changed." in said("--case", "asks", "--max-runs", 50)
    assert "give --base an earlier commit" in said("--changed", "--base", "HEAD")
