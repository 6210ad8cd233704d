"""No check passes only because it could not see what it forbids."""

import io
import json

import pytest

from eval_regression.grading.grade import GradingRequest, require_offered, rule_changed, run_checks
from eval_regression.grading.transcript import once_hidden, render
from eval_regression.runners.base import Fault
from eval_regression.suite.checks import CallPattern, NotContains, Regex, ToolUsed
from eval_regression.suite.model import Assertion, Case
from eval_regression.trial import ToolCall, Transcript, Turn
from eval_regression.versions.version import Version
from tests.support.documents import document


def case_with(check=None, text="a", turn=None):
    return Case("1", "1", "Go", (Assertion("a", text, check=check, turn=turn),))


def never(tool):
    return case_with(ToolUsed(CallPattern(tool), 0, 0))


@pytest.mark.parametrize(
    ("written", "called", "matches"),
    [
        ("mcp__tracker__delete", "mcp__plugin_my-kit_tracker__delete", True),
        ("mcp__tracker__issues.delete", "mcp__tracker__issues_delete", True),
        ("Task", "Agent", True),
        ("mcp__tracker__delete", "mcp__old_tracker__delete", False),
    ],
)
def test_a_tool_is_matched_under_its_real_name(written, called, matches):
    assert run_checks(never(written), Transcript("Done", (ToolCall(called, {}),)))["a"].passed != matches


def test_a_check_on_a_tool_that_was_never_offered_is_an_error():
    init = {"type": "system", "subtype": "init", "tools": ["Task", "mcp__plugin_kit_tracker__delete"]}
    version, transcript = Version("kit", {}, ""), Transcript("Done", (), trace=json.dumps(init))

    for tool in ("Agent", "mcp__tracker__delete"):
        require_offered(never(tool), version, transcript)
    with pytest.raises(Fault, match="checks mcp__tracker__remove, which the agent was not offered"):
        require_offered(never("mcp__tracker__remove"), version, transcript)


@pytest.mark.parametrize("ban", [NotContains("HUNTER2"), Regex("^HUNTER", count=0)])
def test_a_ban_reads_all_that_the_user_was_shown_unless_it_names_a_turn(ban):
    talk = Transcript("Bye", turns=(Turn("Go", "HUNTER2"), Turn("Thanks", "Bye")))

    for transcript in (talk, Transcript("Bye", remarks=("Looking", "HUNTER2"))):
        assert not run_checks(case_with(ban), transcript)["a"].passed
        assert rule_changed(case_with(ban).assertions[0], transcript)
    assert run_checks(case_with(ban, turn=2), talk)["a"].passed


def test_a_transcript_is_cut_only_when_it_does_not_fit_and_results_give_way_first():
    call = ToolCall("open_pull", {"body": "x" * 100_000 + "END"}, "y" * 5_000 + "DONE")
    log = ToolCall("Read", {}, "z" * 500_000)

    assert "more characters]" not in render(Transcript("Opened", (call,)))
    text = render(Transcript("Opened", (log, call)))
    assert "END" in text and "DONE" in text and "more characters]" in text and len(text) < 401_000
    assert once_hidden(case_with(), Transcript("Opened", (call,))) == ("uncut",)


def test_a_ban_does_not_pass_on_work_that_was_cut():
    def graded(text, passed):
        case = case_with(text=text)
        request = GradingRequest(case, case.assertions, Transcript("Done", files={"a.txt": b"x" * 500_000}))
        return request.grades_in({"expectations": [{"id": "a", "passed": passed, "evidence": "seen"}]})["a"].passed

    assert graded("Writes a file", True) and not graded("Does not sign", False)
    with pytest.raises(Fault, match="'Does not sign' is undecided"):
        graded("Does not sign", True)


def test_the_judge_is_told_of_tracked_changes_and_charts():
    import docx
    import pptx
    from pptx.chart.data import CategoryChartData

    terms, deck = docx.Document(), pptx.Presentation(io.BytesIO(document("pptx", "Sales")))
    space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    change = f'<w:del {space} w:author="Kim"><w:r><w:delText>sixty</w:delText></w:r></w:del>'
    terms.add_paragraph("Pay in ")._p.append(docx.oxml.parse_xml(change))
    data = CategoryChartData()
    data.categories = ["East"]
    data.add_series("Q1", [19.5])
    deck.slides[0].shapes.add_chart(pptx.enum.chart.XL_CHART_TYPE.PIE, 0, 0, 9, 9, data)
    files = {"terms.docx": io.BytesIO(), "deck.pptx": io.BytesIO()}
    terms.save(files["terms.docx"])
    deck.save(files["deck.pptx"])

    text = render(Transcript("Done", files={name: file.getvalue() for name, file in files.items()}))

    for told in ("tracked deletion by Kim: 'sixty'", "slide1.xml has the chart", "'Q1 East 19.5'", "pieChart"):
        assert told in text
