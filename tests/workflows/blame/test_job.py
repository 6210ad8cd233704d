import json
import re
import shlex
import subprocess

import pytest

from tests.support.agent import RECITE
from tests.support.model import AGENT, follow_steps
from tests.support.release import ASK_FIRST, FEW_RUNS, SKILL, SKILL_TEXT, SUITE, break_it, reword_it

NOTES = "skills/release/references/notes.md"
RECITE_ALL = 'find "$EVAL_SKILL_DIR" -name "*.md" -exec cat {} +'


def case(*assertions, id=1):
    checks = [each if isinstance(each, dict) else {"type": "contains", "value": each} for each in assertions]
    return {"id": id, "name": f"case-{id}", "prompt": f"Ship {id}.0.", "assertions": checks}


def suite(*cases):
    return {SUITE: {"evals": list(cases)}}


@pytest.fixture
def edited(release):
    """Three hunks, of which line 9 is guilty."""
    release.commit(suite(case("Ask before", "annotated"), case("tests", id=2)))
    reword_it(release)
    break_it(release)
    release.replace(SKILL, "an annotated tag", "one annotated tag")
    return release


def places(entries):
    return [[(hunk["file"], hunk["start"], hunk["end"]) for hunk in each["hunks"]] for each in entries]


def report(repo, result):
    return repo.read(f"{result['iteration_dir']}/regression-report.md").partition("May Have Caused")[2]


def apply_patch(repo, result):
    assert "undo-culprits.patch to `git apply`" in report(repo, result)
    repo.git("apply", result["blame"]["patch"])


def test_blame_names_the_line_and_its_patch_undoes_only_that(edited, agent, cli):
    before = edited.read(SKILL)

    ran = cli("blame", "--json", *agent.flags())

    assert ran.code == 1
    assert ran.json["culprits"] == [
        {
            "case": "1",
            "assertion": ran.json["cases"][0]["assertions"][0]["id"],
            "hunks": [{"file": SKILL, "start": 9, "end": 9, "removed": ASK_FIRST, "added": "- Push at once."}],
            "note": "Undoing this change mends it.",
        }
    ]
    assert ran.json["candidates"] == ran.json["guesses"] == []
    assert ran.json["runs"]["executed"] == len(agent.calls)
    assert agent.calls.count("2") == 2
    assert json.loads(edited.read(f"{ran.json['iteration_dir']}/result.json")) == ran.json
    assert "### Confirmed: case-1" in report(edited, ran.json)
    assert edited.read(SKILL) == before
    apply_patch(edited, ran.json)
    assert edited.read(SKILL) == before.replace("- Push at once.", ASK_FIRST)


def test_a_plain_run_guesses_for_free_and_gives_the_command_that_finds_out(edited, agent, cli):
    edited.commit()
    ran = cli("run", "release", "--base", "HEAD~1", "--case", "1", *agent.flags())
    result = json.loads(edited.read(".eval-workspace/release/iteration-1/result.json"))

    assert "culprits" not in result
    assert places(result["guesses"])[0][0] == (SKILL, 9, 9)
    assert "### Guess: case-1" in report(edited, result)

    command = shlex.split(ran.out.partition("To find the lines that did it: ")[2].splitlines()[0])
    blamed = cli(*command[1:], "--json").json
    assert places(blamed["culprits"]) == [[(SKILL, 9, 9)]]
    assert blamed["runs"]["executed"] == blamed["blame"]["runs"]["executed"]


@pytest.mark.slow
def test_the_guess_prefers_a_file_that_the_failing_trials_read(release, claude, cli):
    other = NOTES.replace("notes", "aside")
    release.commit({**suite(case("Done")), NOTES: "one\n", other: "one\n"})
    release.write({NOTES: "zebra\n", other: "zebra\n"})

    def read(body):
        folder = json.dumps(body).partition("Base directory for this skill: ")[2].partition("\\n")[0]
        return {"tool": "Read", "input": {"file_path": f"{folder}/references/notes.md"}}

    claude.rules += [{"steps": [read, lambda body: {"text": "No." if "zebra" in json.dumps(body) else "Done."}]}]

    result = cli("run", "--no-confirm", "--json").json

    assert places(result["guesses"]) == [[(NOTES, 1, 1), (other, 1, 1)]]


@pytest.mark.parametrize("flags", [["--thorough"], ["--no-confirm"], ["--alpha", "0.4"], ["--fresh"]])
def test_the_latest_comparison_is_not_paid_for_again(edited, agent, cli, flags):
    compared = cli("run", "--json", *flags, *agent.flags()).json
    paid = len(agent.calls)

    result = cli("blame", "--json", *agent.flags()).json

    assert places(result["culprits"]) == [[(SKILL, 9, 9)]]
    assert result["cases"] == compared["cases"]
    assert len(agent.calls) - paid == result["blame"]["runs"]["executed"]


def test_blaming_again_is_free_and_a_further_edit_is_compared_anew(edited, agent, cli):
    first = cli("run", "--blame", "--json", *agent.flags()).json
    again = cli("blame", "--json", *agent.flags()).json
    assert (again["culprits"], again["runs"]["executed"]) == (first["culprits"], 0)

    apply_patch(edited, first)
    mended = cli("blame", *agent.flags())
    assert mended.code == 0
    assert mended.out.startswith("No regression")


def test_assertions_share_trials(edited, agent, cli):
    alone = cli("blame", "--json", *agent.flags())
    edited.write(suite(case("Ask before", "you push"), case("Ask before", id=2)))

    three = cli("blame", "--json", "--fresh", *agent.flags())

    assert places(three.json["culprits"]) == [[(SKILL, 9, 9)]] * 3
    assert three.json["blame"]["runs"]["executed"] <= 2 * alone.json["blame"]["runs"]["executed"]


def test_a_deleted_and_an_added_file_that_each_break_it(release, agent, cli):
    added = NOTES.replace("notes", "tips")
    release.commit({**suite(case("Good")), NOTES: "Sign it.\n"})
    (release.path / NOTES).unlink()
    release.write({added: "# Tips\n\n- Be brief.\n- Force it.\n"})
    reword_it(release)
    script = f'all=$({RECITE_ALL}); case "$all" in *Force*) ;; *Sign*) echo Good;; esac'

    result = cli("blame", "--json", *agent.flags(script)).json

    assert places(result["culprits"]) == [[(NOTES, 1, 1), (added, 4, 4)]]
    apply_patch(release, result)
    assert (release.read(NOTES), release.read(added)) == ("Sign it.\n", "# Tips\n\n- Be brief.\n")


def test_two_hunks_that_break_it_only_together(edited, agent, cli):
    edited.replace(SKILL, "- Push at once.", ASK_FIRST)
    edited.commit({NOTES: f"{ASK_FIRST}\n"})
    edited.write({NOTES: "Nothing.\n"})
    edited.replace(SKILL, "# Releasing", "# Shipping")
    break_it(edited)

    result = cli("blame", "--json", *agent.flags(RECITE_ALL)).json

    assert places(result["culprits"]) == [[(SKILL, 9, 9), (NOTES, 1, 1)]]
    assert "only together" in result["culprits"][0]["note"]


def test_a_file_that_was_saved_with_other_line_ends_still_gives_the_line(edited, agent, cli):
    edited.write({SKILL: "\ufeff" + edited.read(SKILL).rstrip().replace("\n", "\r\n")})

    result = cli("blame", "--json", *agent.flags()).json

    assert places(result["culprits"]) == [[(SKILL, 9, 9)]]
    apply_patch(edited, result)
    assert ASK_FIRST in edited.read(SKILL)


def test_the_patch_reaches_a_file_behind_a_link_from_any_folder(release, agent, cli, monkeypatch):
    (release.path / "skills/release/rules.md").symlink_to("../../common/rules.md")
    release.commit({**suite(case("Sign it")), "common/rules.md": "Sign it.\n"})
    release.write({"common/rules.md": "Skip it.\n"})
    monkeypatch.chdir(release.path / "skills/release")

    ran = cli("blame", *agent.flags(RECITE_ALL))
    subprocess.run(shlex.split(ran.out.partition("only those lines: ")[2].splitlines()[0]), check=True)

    assert release.read("common/rules.md") == "Sign it.\n"


def test_a_budget_leaves_candidates_and_no_patch_and_the_next_call_goes_on(edited, agent, cli):
    cli("run", *agent.flags())
    paid = len(agent.calls)

    result = cli("blame", "--json", "--max-runs", 3, *agent.flags()).json

    assert (result["culprits"], result["blame"]["patch"], len(agent.calls) - paid) == ([], None, 3)
    assert (SKILL, 9, 9) in places(result["candidates"])[0]
    assert "--max-runs 3" in result["stopped"]
    assert cli("blame", "--json", *agent.flags()).json["blame"]["runs"]["reused"] == 3


def test_a_dry_run_plans_the_search_and_runs_nothing(edited, agent, cli):
    cli("run", *agent.flags())
    paid = agent.calls

    assert "roughly 18 runs in all. Narrowing down would take" in cli("blame", "--dry-run", *agent.flags()).out
    assert agent.calls == paid


def test_crashes_of_partly_undone_versions_convict_nobody(edited, agent, cli):
    script = f'all=$({RECITE}); case "$all" in *Releasing*Ask*|*Release?*Push*) exit 1;; esac; echo "$all"'

    result = cli("blame", "--json", *agent.flags(script)).json

    assert (result["culprits"], result["stopped"]) == ([], None)
    assert {(SKILL, 6, 6), (SKILL, 9, 9)} <= set(places(result["candidates"])[0])
    assert "errors" in result["candidates"][0]["note"]


def test_a_case_that_stopped_finishing_is_traced_too(edited, agent, cli):
    script = f'({RECITE}) | grep -q "Push at once" && exit 1; {RECITE}'

    result = cli("blame", "--json", "--case", "2", *agent.flags(script)).json

    assert places(result["culprits"]) == [[(SKILL, 9, 9)]]
    assert result["culprits"][0]["assertion"] == result["cases"][0]["assertions"][0]["id"]


def test_a_half_undone_manifest_is_never_run(release, agent, cli):
    manifest = ".claude-plugin/plugin.json"
    release.commit({**suite(case("Ask before")), manifest: '{\n"name": "kit",\n"keywords": [\n"a",\n"b"\n]\n}\n'})
    release.write({manifest: '{\n"name": "kit",\n"x": {"keywords": [\n"a",\n"b"\n]}\n}\n'})
    break_it(release)
    script = f'grep -c "\\"x\\"\\|]}}" "$EVAL_SKILL_DIR/../../{manifest}" | grep -q 1 && exit 1; {RECITE}'

    result = cli("blame", "release", "--json", *agent.flags(script)).json

    assert places(result["culprits"]) == [[(SKILL, 9, 9)]]
    assert result["runs"]["errored"] == 0


@pytest.mark.slow
def test_a_broad_drop_is_declined(release, agent, cli, tmp_path):
    release.commit(suite(*(case(*"012345", id=number) for number in range(12))))
    reword_it(release)
    turns = f"{tmp_path}/turns-$EVAL_CASE_ID"
    drop_one_in_turn = f"echo >> {turns}; echo 012345 | tr -d $(( $(wc -l < {turns}) % 6 ))"
    script = f"if ({RECITE}) | grep -q Releasing; then {drop_one_in_turn}; else echo 012345; fi"

    ran = cli("blame", "--jobs", 1, *agent.flags(script))

    assert ran.code == 1
    assert "Blame declines the broad drop" in ran.out
    assert "Narrowing down" not in ran.err


def test_there_is_nothing_to_blame_without_an_edit(release, agent, cli):
    assert cli("blame", "--json", *agent.flags()).json["culprits"] == []
    refused = cli("run", "--blame", "--old-model", "a", "--model", "b")
    assert (refused.code, agent.calls) == (2, [])
    assert "drop --blame" in refused.err


def test_a_new_skill_is_narrowed_down_to_a_list_item(repo, agent, cli):
    repo.commit({"README.md": "Skills.\n"})
    repo.write({SKILL: SKILL_TEXT, **suite(case({"type": "not_contains", "value": "Ask before"}))})

    assert places(cli("blame", "release", "--json", *agent.flags()).json["culprits"]) == [[(SKILL, 9, 9)]]


def test_in_claude_code_blame_goes_on_with_the_subagents_of_the_comparison(edited, cli):
    follow_steps(cli, "start", "release", "--runner", "subagents")

    ran, steps = follow_steps(cli, "blame", "release", "--steps")

    assert places(ran.json["culprits"]) == [[(SKILL, 9, 9)]]
    assert ran.json["runs"]["executed"] == ran.json["blame"]["runs"]["executed"]
    assert sum(len(step["jobs"]) for step in steps) == ran.json["runs"]["executed"]


@pytest.mark.slow
def test_a_terminal_goes_on_from_a_comparison_on_subagents(edited, claude, cli):
    edited.commit({SKILL: SKILL_TEXT})
    break_it(edited)
    compared, _ = follow_steps(cli, "start", "release", "--runner", "subagents")
    claude.rules += [AGENT]

    result = cli("blame", "--json").json

    assert places(result["culprits"]) == [[(SKILL, 9, 9)]]
    assert result["runs"]["reused"] == compared.json["runs"]["executed"]
    assert result["runs"]["executed"] == result["blame"]["runs"]["executed"] > 0


@pytest.mark.slow
def test_a_version_that_claude_cannot_load_does_not_stop_the_search(release, claude, cli):
    manifest = ".claude-plugin/plugin.json"
    release.commit({**suite(case("Ask before")), manifest: {"name": "kit"}})
    release.write({manifest: {"name": "kit", "hooks": "./.a/hooks.json"}, ".a/hooks.json": {"hooks": {}}})
    break_it(release)
    claude.rules += [AGENT]

    result = cli("blame", "release", "--json", *FEW_RUNS).json

    assert result["stopped"] is None
    assert places(result["culprits"]) == [[(SKILL, 9, 9)]]
    assert result["blame"]["runs"]["errored"] > 0


def rules(age):
    return SKILL_TEXT + "".join(f"- Rule {number} is {age}.\n" for number in range(16))


@pytest.mark.slow
def test_a_culprit_is_tried_on_the_other_cases_before_they_bisect(release, agent, cli):
    cases = [case(f"Rule {rule} is old", id=number) for number, rule in enumerate([3, 3, 3, 11])]
    release.commit({SKILL: rules("old"), **suite(*cases)})
    release.write({SKILL: rules("new")})
    cli("run", "--thorough", *agent.flags())  # it confirms every fall, so blame pays only for its search
    paid = len(agent.calls)

    result = cli("blame", "--json", *agent.flags()).json

    named = [[hunk["removed"] for hunk in each["hunks"]] for each in result["culprits"]]
    assert named == [["- Rule 3 is old."]] * 3 + [["- Rule 11 is old."]]
    first, second, third, other = (agent.calls[paid:].count(str(number)) for number in range(4))
    assert 10 <= second == third < first <= other


def test_progress_names_the_search_once(edited, agent, cli):
    edited.write(suite(*(case("Ask before", id=number) for number in range(2))))

    progress = cli("blame", *agent.flags()).err

    assert progress.count("Narrowing down") == 1
    assert f"Narrowing down: {re.search('roughly (.*) in all', progress)[1]}," in progress


def test_a_hunk_that_needs_an_accomplice_is_not_said_to_break_it_alone(release, agent, cli):
    release.commit({SKILL: rules("old"), **suite(case("Good"))})
    release.write({SKILL: rules("new")})
    script = f'case "$({RECITE})" in *"e 1 is new"*|*"e 4 is new"*"e 6 is new"*) ;; *) echo Good;; esac'

    result = cli("blame", "--json", *agent.flags(script)).json

    [culprit] = result["culprits"]
    assert [hunk["added"] for hunk in culprit["hunks"]] == ["- Rule 1 is new.", "- Rule 4 is new."]
    assert culprit["note"] == "Undoing all of these changes mends it, and none of them can be left in."
    apply_patch(release, result)
    assert cli("run", *agent.flags(script)).code == 0


@pytest.mark.parametrize("was", ["absent", "a link", "a file"])
def test_no_patch_changes_the_unedited_file_behind_a_new_link(release, agent, cli, was):
    link = release.path / "skills/release/rules.md"
    if was == "a link":
        link.symlink_to("../../common/good.md")
    elif was == "a file":
        link.write_text("Sign it.\n")
    check = {"type": "not_contains", "value": "Skip it"}
    release.commit({**suite(case(check)), "common/good.md": "Sign it.\n", "common/bad.md": "Skip it.\n"})
    link.unlink(missing_ok=True)
    link.symlink_to("../../common/bad.md")

    ran = cli("blame", *agent.flags(RECITE_ALL))

    assert "Confirmed cause" in ran.out
    assert "no patch: the edit made skills/release/rules.md lead to common/bad.md" in ran.out
    assert "git apply" not in ran.out
    assert not list(release.path.rglob("*.patch"))


def test_no_patch_is_offered_that_masking_would_spoil(edited, agent, cli, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "dummy-0123456789")
    edited.replace(SKILL, "Push at once.", "Push with dummy-0123456789.")

    ran = cli("blame", *agent.flags())

    assert "Confirmed cause" in ran.out
    assert "no patch: it would hold a credential" in ran.out
    assert "git apply" not in ran.out
    assert not list(edited.path.rglob("*.patch"))


def test_on_a_clean_tree_it_takes_over_the_base_of_the_latest_comparison(release, agent, cli):
    break_it(release)
    release.commit()
    compared = cli("run", "release", "--json", "--base", "HEAD~1", *agent.flags()).json

    result = cli("blame", "release", "--json", *agent.flags()).json

    assert (places(result["culprits"]), result["runs"]["reused"]) == ([[(SKILL, 9, 9)]], compared["runs"]["executed"])
