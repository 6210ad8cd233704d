"""The action's own steps, on a clone of a repository with a branch."""

import json
import os
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support.github import ACTION, Runner
from tests.support.model import AGENT, JUDGE
from tests.support.release import ASK_FIRST, CASES, SKILL, SKILL_TEXT, SUITE, break_it, reword_it
from tests.support.repo import Repo
from tests.support.sandbox import DUMMY_KEY, PINNED_CLAUDE

DUMMY_TOKEN = "sk-ant-oat01-dummy-token-for-tests"


@pytest.fixture
def github(tmp_path, shortcuts):
    return Runner(tmp_path / "runner", always_in_bash=not shortcuts)


@pytest.fixture
def branch(release):
    release.git("switch", "--quiet", "--create", "edit")
    return release


@pytest.fixture
def args(agent):
    return shlex.join(agent.flags())


def checkout(origin, *flags):
    """Commit the edit, and clone it as actions/checkout does: no local branch but the one that is built."""
    origin.commit()
    path = origin.path.with_name(f"clone-{origin.git('rev-parse', '--short', 'HEAD').strip()}")
    origin.git("clone", "--quiet", *flags, origin.path.as_uri(), path)
    return path


def test_a_bad_edit_fails_at_its_line_and_a_second_run_pays_nothing(github, branch, agent, args, shortcuts):
    break_it(branch)
    clone = checkout(branch)
    github.always_in_bash = True

    job = github.run(clone, args=args)

    github.always_in_bash = not shortcuts
    [note] = job.annotations
    line = str(SKILL_TEXT.splitlines().index(ASK_FIRST) + 1)
    assert (job.code, note["name"], note["file"], note["line"], note["endLine"]) == (1, "error", SKILL, line, line)
    assert "asks-first / says Ask before: was PASS" in note["message"]
    assert "A guess at the cause" in note["message"]
    assert "## release: REGRESSIONS FOUND" in job.summary
    assert sorted(path.suffix for path in Path(job.outputs["reports"]).iterdir()) == [".md", ".sarif", ".xml"]
    assert Repo(clone).git("status", "--porcelain", "--ignored") == ""

    paid = len(agent.calls)
    assert github.run(clone, args=args).annotations == job.annotations
    assert len(agent.calls) == paid


def test_blame_turns_the_guess_into_a_confirmed_cause(github, branch, args):
    break_it(branch)
    reword_it(branch)

    job = github.run(checkout(branch), args=f"{args} --blame", target="release")

    assert job.code == 1
    assert [note["message"].splitlines()[-1] for note in job.annotations] == [f"Confirmed cause: {SKILL}:9"]


def test_a_harmless_edit_passes_though_main_has_moved_on(github, branch, args):
    start = branch.git("rev-parse", "HEAD").strip()
    branch.git("switch", "--quiet", "main")
    branch.commit({SUITE: {"evals": [*CASES, {"id": 3, "prompt": "Sign it.", "assertions": ["says Sign"]}]}})
    branch.git("switch", "--quiet", "edit")
    reword_it(branch)

    job = github.run(checkout(branch), args=args)

    assert (job.code, job.annotations, job.outputs["base"]) == (0, [], start)
    assert "**The check passes.**" in job.summary


def test_every_changed_target_is_compared_and_one_without_evals_is_named(github, release, args):
    release.commit({"skills/ship $(it)/SKILL.md": SKILL_TEXT, "skills/ship $(it)/evals/evals.json": {"evals": CASES}})
    release.git("switch", "--quiet", "--create", "edit")
    break_it(release)
    release.write({"skills/ship $(it)/SKILL.md": f"{SKILL_TEXT}- Smile.\n", "skills/bare/SKILL.md": SKILL_TEXT})

    job = github.run(checkout(release), args=args)

    assert job.code == 1
    assert [(note["name"], note["file"]) for note in job.annotations] == [("error", SKILL), ("warning", "skills/bare")]
    assert "## ship \\$(it): No regression" in job.summary


def test_a_change_to_no_skill_passes_and_installs_nothing(github, branch):
    branch.write({"notes.txt": "Later."})

    job = github.run(checkout(branch))

    assert (job.code, job.annotations) == (0, [])
    assert "Compared 0 targets" in job.summary


def test_deleting_the_case_that_would_fail_is_stopped_before_any_trial(github, branch, agent, args):
    break_it(branch)
    branch.write({SUITE: {"evals": CASES[1:]}})
    clone = checkout(branch)

    job = github.run(clone, args=args)

    assert (job.code, agent.calls) == (1, [])
    assert [(note["name"], note["file"]) for note in job.annotations] == [("error", SUITE)]
    assert "corpus retire" in job.annotations[0]["message"]
    assert "case-removed" in job.summary

    unguarded = github.run(clone, args=args, corpus_guard="false")
    assert (unguarded.code, [note["name"] for note in unguarded.annotations]) == (0, ["warning", "warning"])
    assert "this edit removes it from the suite" in unguarded.summary


@pytest.mark.parametrize("flags", [[], ["--no-single-branch"]], ids=["without main", "with the tip of main"])
def test_a_shallow_clone_is_told_the_fix(github, branch, flags):
    break_it(branch)

    job = github.run(checkout(branch, "--depth=1", *flags))

    [note] = job.annotations
    assert (job.code, note["name"]) == (2, "error")
    assert "set `fetch-depth: 0` on actions/checkout" in note["message"]


def test_on_main_a_push_or_a_merge_queue_is_compared_with_what_came_before(github, release, args):
    before = release.git("rev-parse", "HEAD").strip()
    break_it(release)
    clone = checkout(release)

    assert github.run(clone, {"ref": "refs/heads/main", "before": before}, args=args).code == 1
    assert github.run(clone, {"merge_group": {"base_sha": before}}, args=args).code == 1
    by_hand = github.run(clone, {"ref": "refs/heads/main"}, args=args)
    assert (by_hand.code, "could never fail" in by_hand.annotations[0]["message"]) == (2, True)


def test_after_a_force_push_the_change_starts_with_the_first_commit_that_was_pushed(github, release, args):
    break_it(release)
    first = release.commit()
    release.write({"README.md": "Hello"})
    pushed = {"ref": "refs/heads/main", "before": "dead" * 10, "forced": True, "commits": [{"id": first}]}

    assert github.run(checkout(release), pushed, args=args).code == 1


@pytest.mark.parametrize(
    ("inputs", "remedy"), [({"args": "--case 'a"}, "quote it as you would"), ({"corpus_guard": "no"}, "true or false")]
)
def test_a_mistyped_input_is_named(github, branch, inputs, remedy):
    job = github.run(checkout(branch), **inputs)

    assert (job.code, remedy in job.annotations[0]["message"]) == (2, True)


@pytest.mark.parametrize(
    ("inputs", "header"),
    [
        pytest.param({"anthropic_api_key": DUMMY_KEY}, "x-api-key", marks=pytest.mark.slow),
        ({"claude_code_oauth_token": DUMMY_TOKEN}, "bearer"),
    ],
    ids=["key", "token"],
)
def test_either_credential_alone_serves_both_claude_runners(github, release, claude, inputs, header):
    del os.environ["ANTHROPIC_API_KEY"]
    claude.rules += [JUDGE, {"user": "From a folder", "steps": [{"text": "OK"}]}, AGENT]
    folder = "skills/release/evals/ship"
    grader = "---\ntype: regex\npattern: OK\n---\n"
    release.commit(
        {SUITE: {"evals": CASES[:1]}, f"{folder}/prompt.md": "From a folder.", f"{folder}/graders/ok.md": grader}
    )
    release.git("switch", "--quiet", "--create", "edit")
    reword_it(release)

    job = github.run(checkout(release), **inputs)

    assert job.code == 0, job.log
    result = json.loads((Path(job.outputs["workspace"]) / "iteration-1/result.json").read_text())
    assert {case["name"]: case["status"] for case in result["cases"]} == dict.fromkeys(
        ["asks-first", "ship"], "STABLE_PASS"
    )
    assert {(request["rule"], request["auth"]) for request in claude.requests} == {(rule, header) for rule in range(3)}


def test_claude_is_installed_where_it_is_missing_and_wants_a_credential(github, branch, claude):
    del os.environ["ANTHROPIC_API_KEY"]
    programs = Path(os.environ["PATH"].split(os.pathsep)[0])
    (programs / "claude").unlink()
    (programs / "npm").write_text(
        f'#!/bin/sh\necho "npm $*"; bin="$3/node_modules/.bin"; mkdir -p "$bin"; ln -s "{PINNED_CLAUDE}" "$bin/claude"'
    )
    (programs / "npm").chmod(0o755)
    (programs / "node").symlink_to(shutil.which("true"))
    reword_it(branch)

    job = github.run(checkout(branch))

    assert f"@anthropic-ai/claude-code@{ACTION['inputs']['claude-version']['default']}" in job.log
    assert (job.code, claude.requests) == (2, [])
    assert "node_modules/.bin/claude is not logged in" in job.annotations[0]["message"]


def test_another_agent_is_installed_in_its_place_and_a_budget_without_a_price_is_refused(github, branch):
    npm = Path(os.get_exec_path()[0], "npm")
    npm.write_text(
        '#!/bin/sh\necho "npm $*"; bin="$3/node_modules/.bin"; mkdir -p "$bin"\n'
        """printf '#!/bin/sh\\necho 1.0' >"$bin/gemini"; chmod +x "$bin/gemini"\n"""
    )
    npm.chmod(0o755)
    reword_it(branch)

    job = github.run(checkout(branch), **{"args": "--runner gemini", "max-cost-usd": "5"})

    assert ("@google/gemini-cli@" in job.log, "claude-code@" in job.log) == (True, False)
    assert (job.code, "use --max-runs instead" in job.log) == (2, True)


def test_no_script_has_an_expression_in_it():
    assert not [step["name"] for step in ACTION["runs"]["steps"] if "${{" in step.get("run", "")]


@pytest.mark.parametrize(("guard", "code"), [("true", 1), ("false", 2)])
def test_a_skill_that_no_longer_loads_fails_with_or_without_the_guard(github, branch, guard, code):
    branch.git("mv", SKILL, "skills/release/skill.md")

    job = github.run(checkout(branch), corpus_guard=guard)

    [note] = job.annotations
    assert (job.code, "no longer a skill" in note["message"]) == (code, True)


@pytest.mark.parametrize(("inputs", "flags", "trials"), [({"max-cost-usd": "3"}, "", 3), ({}, "--max-runs 3", 6)])
def test_the_input_caps_all_targets_together_and_args_cap_each(github, release, agent, inputs, flags, trials):
    release.commit({"skills/ship/SKILL.md": SKILL_TEXT, "skills/ship/evals/evals.json": {"evals": CASES}})
    release.git("switch", "--quiet", "--create", "edit")
    release.write(dict.fromkeys([SKILL, "skills/ship/SKILL.md"], f"{SKILL_TEXT}- Smile.\n"))
    costly = shlex.join(agent.flags("""echo '{"cost_usd": 1}' >"$EVAL_TRACE_FILE"; echo Hello"""))

    job = github.run(checkout(release), args=f"{costly} --jobs 1 {flags}", **inputs)

    assert (job.code, len(agent.calls)) == (3, trials)


def test_the_reports_folder_exists_after_an_early_error(github, branch):
    job = github.run(checkout(branch), base="no-such-branch")

    assert (job.code, Path(job.outputs["reports"]).is_dir()) == (2, True)


def test_the_pull_requests_words_reach_the_drafter_as_data(github, branch, args, drafter):
    reword_it(branch)
    words = {"title": "--refactor $(touch owned)", "body": "It's so.\n::error::No"}
    clone, args = checkout(branch), f"{args} {shlex.join(drafter.flags())}"

    job = github.run(clone, {"pull_request": words}, args=args, base="origin/main")

    assert (job.code, job.annotations) == (0, [])
    assert [(each["intent"], each["refactor"]) for each in drafter.requests] == [("\n\n".join(words.values()), False)]
