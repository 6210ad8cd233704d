"""The jobs in which Claude edits, in an interactive `claude`. A script plays the model."""

import json
import re
from pathlib import Path

import pytest

from tests.support.mock_api import READING
from tests.support.model import AGENT, conducting, offer, prompt_of, read, read_steps_of, script, tool_results
from tests.support.release import ASK_FIRST, FEW_RUNS, SKILL, SKILL_TEXT, SUITE
from tests.support.terminal import type_into_a_session

pytestmark = pytest.mark.slow

ASKS = {"prompt": "Ship 2.0.", "assertions": [{"type": "contains", "value": "Ask before"}]}
WAFFLE = "- Be careful, and do your very best, because releases matter a great deal to everyone."


def edit(old, new):
    return {"tool": "Edit", "input": {"file_path": str(Path(SKILL).resolve()), "old_string": old, "new_string": new}}


def in_the_last_result(name):
    return lambda body: read(max(Path.cwd().glob(".eval-workspace/release/iteration-*")) / name)


def as_the_result_says(body):
    text = next(text for _, text in tool_results(body) if '"arguments"' in text)
    return "start --blame " + json.loads(re.search(r'"arguments": (".*"),', text)[1])


def session(claude, command, *moves):
    """Returns the last event, and what each tool gave."""
    claude.rules += [{"has_tool": "AskUserQuestion", "steps": [conducting(*moves)]}, AGENT]
    end = type_into_a_session(command, agreeing_to=("Edit", "AskUserQuestion"))
    assert end["hook_event_name"] == "Stop", end
    return end, max((tool_results(each["body"]) for each in claude.requests), key=len)


def test_an_offer_leads_to_a_fix_with_no_approval_but_for_the_edit(release, claude):
    release.commit({SUITE: [{"id": 1, **ASKS}], ".claude/eval-regression.yaml": "ask-above-usd: 1"})
    release.replace(SKILL, ASK_FIRST, "- Push to both remotes.")

    end, results = session(
        claude,
        "/eval-regression release",
        script(f"start release {' '.join(FEW_RUNS)} --intent='Push to both remotes'"),
        offer("What next?", "Fix it", "Nothing more"),
        read_steps_of("fix"),
        script("report"),
        in_the_last_result("result.json"),
        script(as_the_result_says),
        read(release.path / SKILL),
        in_the_last_result("eval-1/new_version/outputs/transcript.md"),
        edit("- Push to both remotes.", "- Ask before you push, to both remotes."),
        script(as_the_result_says),
    )

    assert end["agreed"] == ["AskUserQuestion", "AskUserQuestion", "Edit"]  # the price, the offer and the edit
    assert "That may cost more than $1. Go on?" in results[0][1]
    assert "Safe to commit" in end["last_assistant_message"]
    steps, _, _, transcript = (text for name, text in results if name == "Read")
    assert "Make the smallest edit" in steps and "Push to both remotes" in transcript
    last = json.loads(max(release.path.glob(".eval-workspace/release/iteration-*/result.json")).read_text())
    assert last["intent"] == "Push to both remotes"


def test_a_trim_puts_back_what_was_needed_with_no_approval_but_for_the_edits(repo, claude):
    repo.commit({SKILL: f"{SKILL_TEXT}{WAFFLE}\n"})

    def draft(body):
        text = prompt_of(body)
        parts = json.JSONDecoder().raw_decode(text[text.index("{\n") :])[0]["parts"]
        tags = {"prompt": "Tag 2.0.", "assertions": [{"type": "contains", "value": "annotated"}]}
        foreseen = {ASK_FIRST: {"what": "Pushes unasked", **ASKS}, WAFFLE: {"what": "Tags carelessly", **tags}}
        cases = [
            {"part": part["id"], "kind": "side_effect", **case}
            for part in parts
            for rule, case in foreseen.items()
            if rule in part["removed"]
        ]
        return {"tool": "StructuredOutput", "input": {"cases": cases}}

    claude.rules += [{"system": READING, "steps": [draft, {"text": "Done."}]}]
    check = script(f"start release --base HEAD --draft --refactor --blame {' '.join(FEW_RUNS)}")

    end, results = session(
        claude,
        "/eval-regression trim release",
        read_steps_of("trim"),
        script("run release --base HEAD --draft --dry-run --json"),
        read(repo.path / SKILL),
        edit(f"{ASK_FIRST}\n- Make an annotated tag.\n{WAFFLE}", "- Make an annotated tag."),
        check,
        {"tool": "Bash", "input": {"command": "git diff"}},
        edit("- Make an", f"{ASK_FIRST}\n- Make an"),
        check,
    )

    assert end["agreed"] == ["Edit", "Edit"]
    assert json.loads(results[1][1])["changed_files"] == []
    assert any("Side effect, confirmed: Pushes unasked" in text for _, text in results)
    assert "Weight: 42 → 20 tokens when used (-52%)." in end["last_assistant_message"]
    last = json.loads(repo.read(".eval-workspace/release/iteration-2/result.json"))
    assert [(each["what"], each["status"]) for each in last["changes"]].count(("Tags carelessly", "cleared")) == 1
    assert (last["verdict"], repo.read(SKILL)) == ("safe", SKILL_TEXT)
