"""What an edit changes: what was meant, and what was a side effect."""

import json
import shlex
import sys

import pytest

from eval_regression.schemas import violation
from tests.support.mock_api import READING
from tests.support.model import AGENT, prompt_of
from tests.support.release import FEW_RUNS
from tests.support.ship import DRAFTER, SKILL, skill, suite


def changes(ran):
    return {each["what"]: (each["kind"], each["status"]) for each in ran.json["changes"]}


@pytest.fixture
def run(repo, agent, cli, tmp_path):
    """`run.requests()` lists what the drafter was asked."""
    script, log = tmp_path / "reader.py", tmp_path / "reader.log"
    script.write_text(DRAFTER)
    drafter = ["--draft-command", shlex.join([sys.executable, "-I", "-S", str(script), str(log)])]
    repo.commit(skill("ALPHA", "BETA"))

    def run(*flags, says=None, command="run"):
        return cli(command, "ship", *(agent.flags(says) if says else agent.flags()), *drafter, *flags)

    run.requests = lambda: [json.loads(line) for line in log.read_text().splitlines()]
    return run


@pytest.mark.parametrize(
    ("says", "status", "runs"), [(None, "works", 5), ("echo no", "no_effect", 4), ("echo DELTA", "already", 3)]
)
def test_an_added_rule_is_tested(repo, run, says, status, runs):
    repo.write(skill("ALPHA", "BETA", "DELTA"))

    ran = run("--draft", "--json", says=says)

    assert (ran.code, changes(ran), ran.json["runs"]["executed"]) == (0, {"DELTA": ("meant", status)}, runs)
    assert violation("result", ran.json) is None
    assert run("--draft", "--fail-on", "no-effect", says=says).code == (status == "no_effect")


def test_a_deletion_is_not_meant_on_the_drafters_word_alone(repo, run, tmp_path):
    (tmp_path / "reader.py").write_text(DRAFTER.replace("meant = is_new or", "meant = True or"))
    repo.write(skill("ALPHA"))

    assert changes(run("--draft", "--json")) == {"BETA": ("meant", "untested")}
    assert changes(run("--draft", "--json", "--intent", "Drop it")) == {"BETA": ("meant", "works")}


def test_no_effect_is_in_the_first_line_and_in_the_files_for_ci(repo, run, tmp_path):
    repo.write(skill("ALPHA", "BETA", "DELTA"))
    files = ("--junit", tmp_path / "j.xml", "--markdown", tmp_path / "c.md")

    ran = run("--draft", "--fail-on", "no-effect", *files, says="echo no")

    assert ran.out.splitlines()[0].endswith("a meant change has no effect")
    assert "Safe to commit" not in ran.out
    assert '<failure type="NO_EFFECT"' in (tmp_path / "j.xml").read_text()
    assert "- Meant, no effect: DELTA" in (tmp_path / "c.md").read_text()


def test_the_intent_tells_a_meant_loss_from_a_side_effect_which_needs_no_search(repo, run, cli):
    repo.write(skill())
    expected = {"ALPHA": ("side_effect", "confirmed"), "BETA": ("meant", "works")}

    ran = run("--draft", "--intent", "Drop BETA", "--json")
    blamed = run("--draft", "--json", command="blame")

    assert (ran.code, changes(ran), changes(blamed), len(run.requests())) == (1, expected, expected, 1)
    assert blamed.json["runs"]["executed"] == 0
    assert f"\nCause named by the drafter: {SKILL}:" in run("--draft", command="blame").out
    assert [hunk["removed"] for each in blamed.json["culprits"] for hunk in each["hunks"]] == ["- Say ALPHA"]
    assert cli("report", ran.json["iteration_dir"], "--json").json["changes"] == ran.json["changes"]


def test_the_intent_is_that_of_the_commits_to_the_target_unless_it_is_a_refactor(repo, run):
    repo.write(skill("ALPHA"))
    repo.git("commit", "-am", "Drop BETA")
    repo.commit({"README.md": "Hello."})

    assert run("--draft", "--base", "HEAD~2").code == 0
    assert run("--draft", "--base", "HEAD~2", "--refactor").code == 1
    assert [each["intent"] for each in run.requests()] == ["Drop BETA", None]


def test_the_suite_covers_changes_and_no_intent_excuses_it(repo, run):
    repo.commit(suite("ALPHA", "BETA", "DELTA"))
    repo.write(skill("DELTA"))

    ran = run("--draft", "--intent", "Drop BETA", "--json")

    assert (ran.code, [case["id"] for case in ran.json["cases"]]) == (1, ["1"])
    assert [each["status"] for each in ran.json["cases"][0]["assertions"]][:2] == ["REGRESSION"] * 2
    assert changes(ran).items() >= {"ALPHA": ("side_effect", "confirmed"), "DELTA": ("meant", "works")}.items()


def test_a_plain_run_lists_what_no_assertion_covers_and_shares_its_reading(repo, run, trend):
    repo.commit(suite("ALPHA"))
    repo.write(skill("ALPHA"))
    assert run("--dry-run", "--json").json["planned_runs"] == 2

    ran = run("--json")

    assert (ran.code, changes(ran), ran.json["runs"]["executed"]) == (0, {"BETA": ("side_effect", "untested")}, 2)
    assert [(each["start"], each["seen_by"]) for each in ran.json["parts"]] == [(6, 1)]
    assert "--draft tests it" in run().out
    assert "ship" in trend("show").out
    assert (run("--draft").code, len(run.requests())) == (1, 1)


def test_a_rewording_costs_no_run(repo, run, agent):
    repo.write(skill("ALPHA", "BETA, please"))

    ran = run("--draft")

    assert (ran.code, agent.calls, ran.out.splitlines()[0]) == (0, [], "Nothing ran")
    assert "the drafter found no change in behaviour" in ran.out


def test_a_new_skill_is_compared_with_none(repo, run):
    repo.git("rm", "-r", "--cached", "skills")
    repo.git("commit", "-m", "Start again")

    ran = run("--draft", "--json")

    assert (ran.code, set(changes(ran).values())) == (0, {("meant", "works")})


def test_side_effects_get_the_room_first(repo, run):
    repo.write(skill("DELTA", "ALPHA"))

    ran = run("--draft", "--draft-cases", 1, "--json")

    assert changes(ran) == {"BETA": ("side_effect", "confirmed"), "DELTA": ("meant", "untested")}


def test_the_next_try_must_pass_the_case_that_fell(repo, run):
    repo.write(skill("ALPHA", "less"))
    obeys = 'grep -v "not " "$EVAL_SKILL_DIR/SKILL.md"'
    assert run("--draft", says=obeys).code == 1

    repo.write(skill("ALPHA", "not BETA"))  # in which the drafter sees no change
    assert changes(run("--draft", "--json", says=obeys)) == {"BETA": ("side_effect", "confirmed")}

    repo.write(skill("ALPHA", "only BETA"))
    assert changes(run("--draft", "--json", says=obeys)) == {"BETA": ("side_effect", "cleared")}


def test_a_meant_change_that_crashes_the_agent_is_a_regression(repo, run):
    repo.write(skill("ALPHA", "BETA", "DELTA"))

    ran = run("--draft", *FEW_RUNS, "--json", says='echo Hi; ! grep -q DELTA "$EVAL_SKILL_DIR/SKILL.md"')

    assert (ran.code, changes(ran)) == (1, {"DELTA": ("meant", "untested")})


def test_the_suite_runs_although_the_reading_fails(repo, run):
    repo.commit(suite("ALPHA"))
    repo.write(skill("ALPHA"))

    ran = run("--draft-command", "echo Sure!")

    assert (ran.code, ran.out.splitlines()[0]) == (0, "No regression in what ran")
    assert "--draft-command must print JSON" in ran.out


def test_claude_reads_the_edit_unless_the_agent_is_the_users_own(repo, claude, cli, agent):
    repo.commit({**skill("ALPHA"), **suite("ALPHA")})
    repo.replace(SKILL, "Use to ship", "Use to bake bread")

    def reading(body):
        part = prompt_of(body).partition('"parts"')[2].split('"')[3]
        case = {"part": part, "kind": "side_effect", "what": "Not picked", "prompt": "Ship it.", "should_trigger": True}
        return {"tool": "StructuredOutput", "input": {"cases": [case]}}

    picks = {"tool": "Skill", "input": {"skill": "ship:ship"}}
    claude.rules += [{"system": READING, "steps": [reading, {"text": "Done."}]}]
    claude.rules += [{"user": "Use to ship", "steps": [picks, {"text": "Done."}]}, AGENT]
    assert (cli("run", *agent.flags()).code, claude.requests) == (0, [])

    ran = cli("run", "--draft", "--no-confirm", "--json")

    assert (ran.code, changes(ran)) == (1, {"Not picked": ("side_effect", "confirmed")})


def test_a_failed_reading_of_one_target_leaves_the_others_to_run(repo, agent, cli):
    bare = {"skills/bare/SKILL.md": skill("ALPHA")[SKILL]}
    repo.commit({**skill("ALPHA"), **suite("ALPHA"), **bare})
    repo.write({**skill("BETA"), "skills/bare/SKILL.md": skill("BETA")[SKILL]})

    ran = cli("run", "--changed", "--draft", "--json", *agent.flags(), "--draft-command", "echo Sure!")

    assert (ran.code, [each["verdict"] for each in ran.json["targets"]]) == (1, ["inconclusive", "regressed"])


def test_a_drafter_that_failed_is_asked_again_by_the_same_command(repo, run, tmp_path):
    repo.write(skill("ALPHA"))
    (tmp_path / "reader.log").mkdir()
    assert run("--draft").code == 2

    (tmp_path / "reader.log").rmdir()

    assert changes(run("--draft", "--json")) == {"BETA": ("side_effect", "confirmed")}


def test_drafts_are_kept_apart_by_the_effort_of_their_model(repo, claude, cli, agent, monkeypatch):
    repo.commit(skill("ALPHA"))
    repo.write(skill("BETA"))
    claude.rules += [{"system": READING, "steps": [{"tool": "StructuredOutput", "input": {"cases": []}}]}]

    for effort in ("low", "medium", "low"):
        monkeypatch.setenv("CLAUDE_CODE_EFFORT_LEVEL", effort)
        assert cli("run", "--draft", *agent.flags()).code == 0

    assert [each["body"]["output_config"]["effort"] for each in claude.requests] == ["low", "medium"]


def test_subagents_are_refused_if_any_target_of_a_plan_cannot_use_them(repo, cli):
    critic = "---\nname: critic\ndescription: Use to review.\n---\nSay {}\n"
    repo.commit({".claude/agents/critic.md": critic.format("A"), ".agents/skills/ship/SKILL.md": skill("A")[SKILL]})
    repo.write({".claude/agents/critic.md": critic.format("B"), ".agents/skills/ship/SKILL.md": skill("B")[SKILL]})

    ran = cli("start", "--changed", "--draft", "--runner", "subagents", "--draft-command", "false")

    assert (ran.code, "subagents cannot load" in ran.err) == (2, True)


def test_a_new_version_number_needs_no_reading(repo, run):
    repo.replace(SKILL, "name: ship", "name: ship\nversion: 2")

    assert run("--draft", "--draft-command", "false").code == 0


def test_a_neighbours_edit_is_left_to_its_own_reading(repo, run):
    other = {"skills/other/SKILL.md": skill("Run tool.sh")[SKILL], "skills/other/tool.sh": "echo ONCE\n"}
    repo.commit({".claude-plugin/plugin.json": {"name": "kit"}, **other})
    repo.write({**skill("ALPHA", "BETA", "DELTA"), "skills/other/tool.sh": "echo TWICE\n"})

    assert changes(run("--draft", "--json")) == {"DELTA": ("meant", "works")}
