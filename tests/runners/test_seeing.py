"""A line counts as seen only if its own text reached the model."""

import json
from pathlib import PurePosixPath

import pytest

from eval_regression.runners.seeing import Witness
from eval_regression.suite.model import Case
from eval_regression.tree import File
from eval_regression.trial import ToolCall
from eval_regression.versions.version import Version

RULE = "Never push a tag before the tests have passed."
SKILL = f"---\nname: ship\ndescription: >\n  Use when\n  shipping?\nmodel: opus\n---\n# Ship\n\n{RULE}\nAsk.\n"


def witness(files, prompt="Go."):
    version = Version("kit", "", {path: File(text.encode()) for path, text in files.items()})
    return Witness(version, Case("1", "1", prompt, ()), PurePosixPath("/t/work"), PurePosixPath("/t/kit"))


def lines(witness):
    return {path: list(numbers) for path, numbers in witness.seen().lines.items() if numbers}


def bash(command, result):
    return ToolCall("Bash", {"command": command}, result)


def test_a_partial_read_shows_its_lines_and_not_their_copies():
    seeing = witness({"a.md": f"{RULE}\nAsk.\n{RULE}\nAsk.\n", "b.md": f"{RULE}\nAsk.\n"})
    seeing.called(ToolCall("Read", {"file_path": "/t/kit/a.md", "offset": 3}, f"3\t{RULE}\n4\tAsk."))
    assert lines(seeing) == {"a.md": [3, 4]}


def test_a_file_of_the_users_shows_nothing_of_the_version():
    seeing = witness({"a.md": RULE})
    seeing.called(ToolCall("Read", {"file_path": "a.md"}, f"1\t{RULE}"))
    assert lines(seeing) == {}


def test_a_body_counts_with_its_variables_filled_in_but_not_its_dropped_comments():
    body = "Review $ARGUMENTS as ${CLAUDE_PLUGIN_ROOT}/x says.\n<!-- for\npeople -->\nToday is !`date`, so be brief.\n"
    seeing = witness({"commands/a.md": f"---\ndescription: Reviews.\n---\n{body}"})
    seeing.given("Review my\nfile as /t/kit/x says.\nToday is Monday, so be brief.")
    assert lines(seeing) == {"commands/a.md": [4, 7]}
    assert not seeing.seen(complete=True).complete


def test_a_reflowed_description_counts_and_the_rest_of_the_file_does_not():
    seeing = witness({"skills/ship/SKILL.md": SKILL, "skills/hip/SKILL.md": SKILL.replace("ship\n", "hip\n")})
    seeing.given("Skills:\n- kit:ship: Use when shipping?\n- init: Starts.")
    assert lines(seeing) == {"skills/ship/SKILL.md": [2, 3, 4, 5]}


@pytest.mark.parametrize("copy", [RULE, "Ask.", f"# Ship\n{RULE}\nAsk."])
def test_a_file_does_not_count_because_another_holds_its_text(copy):
    seeing = witness({"SKILL.md": SKILL, "unread.md": copy})
    seeing.printed(SKILL)
    assert "unread.md" not in lines(seeing)
    assert lines(seeing)["SKILL.md"] == list(range(1, 12))


def test_the_prompt_and_the_models_own_words_show_nothing():
    seeing = witness({"a.md": RULE, "b.md": "Always sign the tag.", "c.md": "Write a changelog entry."}, RULE)
    seeing.given(RULE)
    seeing.called(bash("echo 'Always sign the tag.\n' # /t/kit/b.md", "Always sign the tag."))
    seeing.called(ToolCall("Agent", {"prompt": "Write a changelog entry."}, "Write a changelog entry."))
    seeing.given("Write a changelog entry.")
    assert lines(seeing) == {}


@pytest.mark.parametrize(
    ("output", "expected"),
    [("hello", []), ("# Ship", []), (f"I will:\n{RULE}\nAsk.", [10, 11]), (json.dumps({"a": SKILL}), range(1, 12))],
)
def test_an_agent_without_a_log_has_seen_what_it_quotes(output, expected):
    seeing = witness({"SKILL.md": SKILL})
    seeing.printed(output)
    assert lines(seeing).get("SKILL.md", []) == list(expected)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (bash("grep -rn Ask /t/kit", "/t/kit/a.md:2:Ask."), {"a.md": [2]}),
        (ToolCall("Grep", {"path": "/t/kit/b.md"}, f"1:{RULE}\n2-Tell."), {"b.md": [1, 2]}),
        (bash("cd /t/kit && head -1 a.md", RULE), {"a.md": [1]}),
        (bash("head -qn1 /t/kit/a.md /t/kit/b.md | head -1", RULE), {}),
        (bash("wc /t/kit/a.md; echo $x", "Ask."), {}),
        (bash("cat /t/kit/a*", f"{RULE}\nAsk.\nEnd."), {"a.md": [1, 2, 3]}),
    ],
)
def test_commands_and_searches_show_what_they_print(call, expected):
    seeing = witness({"a.md": f"{RULE}\nAsk.\nEnd.\n", "b.md": f"{RULE}\nTell.\nEnd.\n"})
    seeing.called(call)
    assert lines(seeing) == expected


def test_a_script_runs_with_those_that_it_imports():
    files = {"s/a.py": "import b  # not c.py", "s/b.py": "open('d.md')", "s/c.py": "", "s/d.md": "", "s/e.py": ""}
    seeing = witness(files)
    seeing.called(bash("python3 /t/kit/s/a.py; cat /t/kit/s/e.py", ""))
    seeing.called(ToolCall("Bash", {"command": "python3 /t/kit/s/c.py"}, "Permission denied", failed=True))
    assert seeing.seen().ran == ("s/a.py", "s/b.py")
