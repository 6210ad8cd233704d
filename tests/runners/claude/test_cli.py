"""What a trial is started with, what of that is in its key, and which trials need not run at all."""

import json

import pytest

from eval_regression.runners.base import RunnerOptions
from eval_regression.runners.permissions import harmless
from eval_regression.tree import File
from tests.support.model import AGENT, JUDGE, prompt_of
from tests.support.release import CASES, SKILL, SKILL_TEXT, SUITE, reword_it

CASE = {"id": 1, "prompt": "Go.", "assertions": [{"type": "contains", "value": "Done"}]}
PROJECT = {"CLAUDE.md": "Be brief.\n", ".claude/evals/evals.json": [CASE]}
OBEYS = {"steps": [lambda body: {"text": "No." if "REFUSE" in json.dumps(body) else "Done."}]}
ONCE = ("run", "project", "--no-confirm", "--no-sandbox", "--json")


def as_a_release_stored_them(repo):
    for path in repo.path.glob(".eval-workspace/*/trial-cache/v1/trials/*/*.json"):
        entry = json.loads(path.read_bytes())
        del entry["trial"]["seen"]
        path.write_text(json.dumps(entry))


def test_the_effort_is_passed_on_and_is_part_of_the_key(edited, claude, run, monkeypatch):
    claude.rules += [AGENT]
    run()
    monkeypatch.setenv("CLAUDE_CODE_EFFORT_LEVEL", "low")

    assert run().json["runs"]["executed"] == 2
    assert claude.requests[-1]["body"]["output_config"]["effort"] == "low"


def test_no_variable_switches_off_the_file_under_test_or_keeps_trials_that_it_spoilt(repo, claude, cli, monkeypatch):
    repo.commit(PROJECT)
    repo.write({"CLAUDE.md": "REFUSE\n"})
    claude.rules += [OBEYS]
    monkeypatch.setenv("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1")

    assert cli(*ONCE).code == 1
    assert cli(*ONCE).json["runs"]["executed"] == 0
    as_a_release_stored_them(repo)
    assert cli(*ONCE).json["runs"]["executed"] == 2


def test_trials_with_hooks_and_without_are_kept_apart(repo, claude, cli):
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "sh .claude/hooks/a.sh"}]}]}}
    repo.commit({**PROJECT, ".claude/settings.json": hooks, ".claude/hooks/a.sh": "echo fine"})
    repo.write({".claude/hooks/a.sh": "echo REFUSE"})
    claude.rules += [OBEYS]

    assert [cli(*ONCE, *flags).code for flags in ([], ["--scaffold"], [])] == [0, 1, 0]


@pytest.mark.parametrize(
    ("header", "staged"),
    [
        ('description: "Profiles CPU, memory: heap"', None),
        ("description: Profiles CPU, memory: heap", None),
        ("description: >\n  Profiles\n  memory: heap", None),
        ("description: a\nmemory: user\nmemory: user", "description: a\nx-memory: user\nx-memory: user"),
        ("{description: a, memory: user}", "{description: a, x-memory: user}"),
        ("a: &a {memory: user}\n<<: *a", "a: &a {x-memory: user}\n<<: *a"),
    ],
)
def test_staging_renames_keys_and_leaves_texts_alone(header, staged):
    [file] = harmless({".claude/agents/a.md": File(f"---\n{header}\n---\n".encode())}, RunnerOptions()).values()
    assert file.content.decode() == f"---\n{staged or header}\n---\n"


def test_the_judge_writes_no_prompt_cache(release, claude, score):
    release.commit({SUITE: CASES[:1]})
    claude.rules += [JUDGE, AGENT]
    score()
    assert {each["rule"]: "cache_control" in json.dumps(each["body"]) for each in claude.requests} == {
        0: False,
        1: True,
    }


@pytest.mark.parametrize(("last", "status"), [("Glob", "PASS"), ("Skill", "FAIL")])
def test_a_case_that_should_not_trigger_ends_after_four_requests(release, claude, score, last, status):
    release.commit({SUITE: [{"prompt": "Fix a typo.", "should_trigger": False}]})
    look = {"tool": "Glob", "input": {"pattern": "*"}}
    claude.rules += [
        {"steps": [look] * 3 + [look if last == "Glob" else {"tool": last, "input": {"skill": "release"}}]}
    ]

    assert (score()["status"], len(claude.requests)) == (status, 4)


def test_only_an_edit_to_the_description_reruns_a_trigger_case(release, claude, run):
    release.commit({SUITE: [{"prompt": "Cut 2.0.", "should_trigger": True}]})
    claude.rules += [{"steps": [{"tool": "Skill", "input": {"skill": "release"}}]}]
    reword_it(release)
    assert (run().json["runs"], len(claude.requests)) == ({"executed": 1, "reused": 1, "errored": 0}, 1)

    release.write({SKILL: SKILL_TEXT.replace("cut a", "ship a")})
    assert run().json["runs"]["executed"] == 1


def test_a_cached_trial_stands_in_only_if_it_read_no_changed_file_and_searched_nothing(release, claude, cli):
    notes = "skills/release/notes.md"
    release.commit(
        {SUITE: [{**CASE, "id": name, "prompt": name} for name in ("READS", "GLOBS", "IDLES")], notes: "Ask."}
    )

    def read(body):
        base = prompt_of(body).partition("Base directory for this skill: ")[2].splitlines()[0]
        return {"tool": "Read", "input": {"file_path": f"{base}/notes.md"}}

    claude.rules += [{"user": "READS", "steps": [read, *OBEYS["steps"]]}]
    claude.rules += [{"user": "GLOBS", "steps": [{"tool": "Glob", "input": {"pattern": "*"}}, *OBEYS["steps"]]}, OBEYS]
    cli("score", "release", "--no-write")
    release.write({notes: "REFUSE"})
    claude.requests.clear()

    assert "2 runs" in cli("run", "release", "--dry-run", "--no-confirm").out
    assert cli("run", "release", "--no-confirm").code == 1
    assert {each["rule"] for each in claude.requests} == {0, 1}


def test_a_trial_that_loaded_another_skill_runs_again_when_that_one_changes(release, claude, score):
    other = "---\ndescription: Helps.\n---\n{}\n"
    release.commit(
        {".claude-plugin/plugin.json": {"name": "kit"}, SUITE: [CASE], "skills/x/SKILL.md": other.format("Go.")}
    )
    claude.rules += [{"steps": [{"tool": "Skill", "input": {"skill": "kit:x"}}, *OBEYS["steps"]]}]
    assert score()["status"] == "PASS"

    release.write({"skills/x/SKILL.md": other.format("REFUSE")})

    assert score()["status"] == "FAIL"
