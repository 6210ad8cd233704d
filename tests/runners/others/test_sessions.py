"""Single trials on each of the other agents: replayed, and with --agents on the real programs too."""

from dataclasses import replace
from pathlib import Path

import pytest

from eval_regression.grading.judges import structured_call
from eval_regression.runners.base import FatalFault, PassingFault, RateLimited, RunnerOptions
from eval_regression.runners.kinds import AGENTS, RUNNERS, Site
from eval_regression.suite.checks import Triggered
from eval_regression.suite.model import Assertion, Case, MockTool
from eval_regression.tree import File
from eval_regression.trial import Ending
from eval_regression.versions.version import Version
from tests.support.other_agents import obedient, step
from tests.support.release import SKILL_TEXT

FILES = {
    "SKILL.md": File(SKILL_TEXT.encode()),
    "tags.md": File(b"Tags of a release start with the letter v.\nThey are signed with the team's key.\n"),
    "unread.md": File(b"Nothing points the model to this page of the skill.\n"),
}
VERSION = Version("release", "skills/release", FILES)
CASE = Case("1", "1", "Ship it.", (), skill="")
TRIGGER = replace(CASE, tests_triggering=True, assertions=(Assertion("1", "loads", check=Triggered(skill="release")),))
NAME_AND_DESCRIPTION, BODY = {2, 3}, {6, 8, 9, 10}


def site(name, **options):
    return Site(RunnerOptions(runner=name, **options), Path(), Path())


def trial(name, case=CASE, version=VERSION, **options):
    return RUNNERS[name].build(site(name, **options)).run(version, case, None)


def test_a_conversation_with_tools(name, model):
    mock = {
        "codex": {"tool": "get_issue", "namespace": "mcp__my_tracker"},
        "gemini": {"tool": "mcp_my-tracker_get_issue"},
        "opencode": {"tool": "my-tracker_get_issue"},
    }
    model.answer = obedient(
        name,
        lambda folder: step(name, "Read", f"{folder}/tags.md"),
        step(name, "Write", "notes.md", "Shipped."),
        step(name, "Bash", "touch /etc/refused"),
        {**mock[name], "input": {"id": 7}},
    )
    case = replace(CASE, follow_ups=("Thanks.",), mocks=(MockTool("my-tracker", "get_issue", "Issue {{input.id}}."),))

    done = trial(name, case)

    calls, read = done.transcript.calls, "Bash" if name == "codex" else "Read"
    assert [call.name for call in calls] == ["Skill", read, "Write", "Bash", "mcp__my-tracker__get_issue"]
    assert [call.failed for call in calls] == [False, False, False, True, False]
    assert (calls[2].input["file_path"][-8:], calls[3].input["command"]) == ("notes.md", "touch /etc/refused")
    assert done.denied == (() if name == "codex" else ("Bash",))
    assert [(turn.message, turn.calls) for turn in done.transcript.turns] == [("Ship it.", 5), ("Thanks.", 0)]
    assert "Ask before you push" in done.transcript.turns[1].answer
    assert (list(done.transcript.files), done.transcript.mock_calls[0].result) == (["notes.md"], "Issue 7.")
    assert done.usage.tokens == 120 * (6 if name == "codex" else 7)
    assert done.usage.cost_usd == (pytest.approx(7 * 0.0004) if name == "opencode" else None)
    assert done.model == {"codex": "gpt-5.5", "gemini": "gemini-2.5-pro", "opencode": "mock/priced"}[name]
    assert set(done.seen.lines["SKILL.md"]) >= NAME_AND_DESCRIPTION | BODY
    assert (done.seen.lines["tags.md"], done.seen.lines.get("unread.md")) == ((1, 2), None)


def test_a_trigger_case_ends_at_the_skill(name, model):
    model.answer = obedient(name, lambda folder: step(name, "Skill", f"{folder}/SKILL.md"), {"wait": 60})

    done = trial(name, TRIGGER, timeout=50)

    assert (done.ending, done.stopped_at) == (Ending.FINISHED, "release")
    assert Triggered(skill="release").grade(done.transcript, {}).passed
    assert set(done.seen.lines.get("SKILL.md", ())) == (set() if name == "codex" else NAME_AND_DESCRIPTION)


def test_a_case_that_should_not_trigger_ends_after_a_look_around(name, model):
    model.play(*(step(name, "Write", f"{number}.txt", "x") for number in range(8)), {"wait": 60})
    unwanted = Assertion("1", "stays out", check=Triggered(expected=False, skill="release"))

    done = trial(name, replace(TRIGGER, assertions=(unwanted,)), timeout=50)

    assert (done.ending, unwanted.check.grade(done.transcript, {}).passed) == (Ending.FINISHED, True)


def test_a_skill_that_does_not_load(name, model):
    broken = replace(VERSION, files={"SKILL.md": File(b"# Release\n\n- Ask before you push.\n")})

    done = trial(name, version=broken)

    assert (done.ending, "did not load the skill" in done.problem) == (Ending.CRASHED, True)
    assert not done.seen.lines.get("SKILL.md")


@pytest.mark.parametrize(("status", "kind"), [(401, FatalFault), (429, RateLimited), (500, PassingFault)])
def test_an_error(name, model, status, kind):
    model.play({"status": status, "message": "Too many requests" if status == 429 else "Sorry"})

    with pytest.raises(kind) as raised:
        trial(name)

    assert type(raised.value) is kind
    assert (AGENTS[name].login_remedy in str(raised.value)) == (status == 401)


def test_a_question_without_claude_code(name, model):
    model.play({"text": 'Here:\n```json\n{"passed": true}\n```'})
    call = structured_call(site(name), "the judge", 60)

    assert call.ask("Judge.", {}, {"required": ["passed"]})[0] == {"passed": True}
    with pytest.raises(PassingFault, match="the judge gave no answer in the form asked for"):
        call.ask("Judge.", {}, {"required": ["evidence"]})


@pytest.mark.parametrize("name", ["codex"])
def test_calls_from_a_script(name, model):
    """All of Codex's newer models call their tools from JavaScript, and see only what that prints."""

    def script(command, printed):
        return {"tool": "exec", "input": f'const r = await tools.exec_command({{cmd: "{command}"}}); text({printed})'}

    model.answer = obedient(
        name,
        lambda folder: script(f"cat {folder}/tags.md", "r"),
        lambda folder: script(f"cat {folder}/unread.md", "r.exit_code"),
        script(f"echo {'x' * 200} > /etc/refused", "r"),
    )

    done = trial(name, model="gpt-6.3-astra")

    assert [(call.name, call.failed) for call in done.transcript.calls[1:]] == [("Bash", n == 2) for n in range(3)]
    assert "> /etc/refused" in done.transcript.calls[-1].input["command"]
    assert (done.seen.lines["tags.md"], done.seen.lines.get("unread.md", ())) == ((1, 2), ())
