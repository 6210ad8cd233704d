from html import escape

import pytest
from markdown_it import MarkdownIt

from eval_regression.messages import fenced, for_log, markdown, one_line, printable, some, workflow_command
from tests.support.github import commands_in

RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
MARKUP = [
    *("a | b", "a \\| b", "two\nlines", "<img src=x>", "</details>", "<!-- open", "[link](page)", "![image](page)"),
    *("`code`", "*a* **b** _c_ ~~d~~", "snake_case", "&amp;", "# title", "- item", "1. item", "12) item", "---", "\\"),
]
COMMANDS = [
    "::error::no",
    "ok\n  ::add-mask::x",
    "ok\r::error::no",
    "ok\r\n::stop-commands::x",
    "a ##[error]no",
    ":::a::",
]


@pytest.mark.parametrize("text", MARKUP)
def test_markdown_shows_text_as_written_in_a_cell_and_on_a_line(text):
    shown = escape(one_line(text))

    assert f"<td>{shown}</td>\n<td>end</td>" in RENDERER.render(f"|a|b|\n|-|-|\n| {markdown(text)} | end |")
    assert RENDERER.render(markdown(text)) == f"<p>{shown}</p>\n"


def test_markdown_mentions_nobody_and_leaves_an_address_alone():
    assert RENDERER.renderInline(markdown("@team, *@me* a@b.c")) == "@\u200bteam, *@\u200bme* a@b.c"


def test_text_cannot_close_its_code_block():
    assert RENDERER.render(fenced("```\n# out\n````")) == "<pre><code>```\n# out\n````\n</code></pre>\n"


def test_control_characters_are_spelt_out_and_other_scripts_kept():
    assert printable("\x1b[2J\x00\x9b\r\u202e\ud800") == r"\x1b[2J\x00\x9b\r\u202e\ud800"
    assert printable("naïve\t日本語 👩‍💻\r\n") == "naïve\t日本語 👩‍💻\n"


@pytest.mark.parametrize("text", COMMANDS)
def test_a_log_obeys_only_our_own_command(text):
    assert commands_in(for_log(text)) == []
    assert [each["name"] for each in commands_in(workflow_command("notice", text, title=text))] == ["notice"]


def test_the_runner_reads_back_what_a_command_was_given():
    command = workflow_command("error", "50%0A\nof a, b: c", file="a,b::c%.md", line=3)

    assert commands_in(command) == [
        {"name": "error", "file": "a,b::c%.md", "line": "3", "message": "50%0A\nof a, b: c"}
    ]


def test_a_list_of_names_stays_one_short_line():
    assert some(["a\nb", "c" * 999, "d"], 2) == f"a b, {'c' * 199}… and 1 more"
