import base64
import re
from contextlib import ExitStack
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from eval_regression.corpus.changes import Kind
from eval_regression.reports.html import report_html
from eval_regression.results.record import (
    Attribution,
    CaseRecord,
    Certainty,
    Claim,
    Excerpt,
    Header,
    Record,
    Run,
    SeenPart,
    Side,
)
from eval_regression.results.result import Overall, decide_record
from eval_regression.suite.model import Assertion, Case
from eval_regression.trial import Ending, Grade, ToolCall, Transcript, Trial
from eval_regression.verdict.evidence import Policy
from eval_regression.versions.version import ChangedFile
from tests.support import records
from tests.support.browser import HOSTILE, opened, scrolls_sideways
from tests.support.release import break_it
from tests.support.simulated import HUNK, simulated_case, simulated_record

PIXEL = base64.b64decode("R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==")


@pytest.fixture
def show(browser, tmp_path):
    """Open a record's page."""
    with ExitStack() as stack:

        def show(record, **options):
            (tmp_path / "report.html").write_bytes(report_html(Overall.of(decide_record(record, None))))
            return stack.enter_context(opened(browser, tmp_path / "report.html", **options))

        yield show


def comparison(*cases, **header):
    return Record(replace(simulated_record(3).header, **{"attributions": (), "claims": (), **header}), cases)


def in_order(*texts):
    return re.compile(".*".join(map(re.escape, texts)), re.DOTALL)


def shown_cases(page):
    return page.locator(".case:visible .name > b").all_inner_texts()


def test_a_run_leaves_a_page_with_both_transcripts(release, agent, cli, browser):
    break_it(release)
    folder = release.path / cli("run", "release", "--json", *agent.flags()).json["iteration_dir"]

    with opened(browser, folder / "report.html") as page:
        expect(page.locator("h1")).to_have_text("Regressions found — review required")
        expect(page.locator(".claim").first).to_contain_text("missing Ask before")
        assert page.locator("mark").all_inner_texts() == ["Ask before you push", "Push at once"]
        saved = page.locator(".side > p > code").last.inner_text()
        assert "Push at once" in (folder / saved / "outputs/transcript.md").read_text()


def test_a_page_rebuilt_from_the_saved_files_shows_the_same(release, agent, cli, browser):
    break_it(release)
    report = release.path / cli("run", "release", "--json", *agent.flags()).json["iteration_dir"] / "report.html"
    with opened(browser, report) as page:
        first = page.locator(".cases").inner_text()
    report.unlink()

    cli("report", report.parent)

    with opened(browser, report) as page:
        assert page.locator(".cases").inner_text() == first


def test_the_first_regression_of_130_cases_shows_without_scrolling(show):
    page = show(simulated_record(130), width=1280, height=720)

    assert len(shown_cases(page)) == 130
    for part in ("h1", ".case .name", ".claim", ".mark.failed", ".hunk"):
        expect(page.locator(part).first).to_be_in_viewport(ratio=1)
    expect(page.locator(".case .name").first).to_contain_text("asks-first")
    expect(page.locator(".detail").first).to_contain_text(in_order("without asking", "9/9", "0/9", "SKILL.md:15"))
    expect(page.locator(".caveats")).to_contain_text("is simulated")
    expect(page.locator("#suite")).to_contain_text("The prompt changed.")
    expect(page.locator("#cost")).to_contain_text("$5.92")


def test_a_safe_page_says_what_it_can_miss():
    page = report_html(Overall.of(decide_record(comparison(simulated_case("a")), None)))

    assert b"A rare failure can still slip through; --thorough looks harder." in page


def test_cases_are_filtered_by_status_and_by_text(show):
    page = show(simulated_record(15))

    page.get_by_role("button", name="Skipped").click()
    assert shown_cases(page) == ["large-repo"]
    page.get_by_role("button", name="All").click()
    page.keyboard.type("/HOTFIX")
    assert shown_cases(page) == ["hotfix-1", "hotfix-7"]
    page.get_by_role("searchbox").fill("push without asking")  # evidence, also of a case that was never opened
    assert shown_cases(page) == ["asks-first", "dirty-tree"]
    expect(page.get_by_role("status")).to_have_text("2 of 15 cases match.")


def test_the_keyboard_opens_a_case_and_goes_through_its_trials(show):
    page = show(comparison(simulated_case("dirty-tree", "P PFPP", "F PPPP")))
    titles = page.locator(".side h3")

    page.get_by_role("searchbox").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(titles).to_have_text(["Old run 1", "New run 1"])
    for key in ("Tab", "Tab", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)

    expect(titles).to_have_text(["Old run 3", "New run 3"])
    expect(page.locator(":focus")).to_have_accessible_name("Old, run 3: failed")
    expect(page.locator("summary.lacked")).to_contain_text("git push origin")
    assert page.locator(".trials").first.locator(".mark").all_inner_texts() == list("✓✓✕✓✓")

    page.get_by_role("radio", name="New, run 1: failed").click()
    expect(titles).to_have_text(["Old run 3", "New run 1"])


def test_each_cause_says_how_certain_it_is(show):
    cases = [simulated_case(certainty.value, "P PPPPPPPPPP", "F FFFFFFFFFF") for certainty in Certainty]
    attributions = tuple(Attribution(certainty.value, "asks", certainty, (HUNK,)) for certainty in Certainty)

    page = show(comparison(*cases, attributions=attributions))

    assert page.locator(".cause b").all_inner_texts() == [
        "Confirmed cause",
        "Cause named by the drafter",
        "Possible cause, not narrowed down",
        "A guess at the cause, not tested",
    ]
    assert page.locator(".cause del").all_inner_texts() == [HUNK.removed.strip()] * 4


def test_cases_without_a_plain_verdict_give_their_reasons(show):
    def ended(name, ending, problem, pairs):
        runs = [Run(Trial(ending, problem=problem), paired=n > 0) for n in range(1 + pairs)]
        return replace(simulated_case(name, "P " + "P" * pairs), new=tuple(runs))

    page = show(
        comparison(
            replace(simulated_case("large", "", ""), skipped="its fixture is missing"),
            ended("offline", Ending.LOST, "the network failed", 0),
            simulated_case("doubtful", "P P", "F F"),
            ended("slow", Ending.TIMEOUT, "it took over 60 s", 10),
            attributions=(
                Attribution("slow", simulated_case("slow", "", "").case.assertions[0].id, Certainty.CONFIRMED, (HUNK,)),
            ),
            stopped="--max-runs 30 was reached",
        )
    )

    cases = page.locator(".case")
    assert page.locator("summary > .badge").all_inner_texts() == ["Regression", "Suspect", "Inconclusive", "Skipped"]
    expect(cases.first).to_contain_text(in_order("not on the new", "Confirmed cause", "Timed out", "over 60 s"))
    expect(cases.nth(2).locator(".gist")).to_have_text("the network failed")
    cases.last.click()
    expect(cases.last.locator(".context")).to_contain_text("its fixture is missing")
    expect(page.locator(".verdict")).to_contain_text("Stopped: --max-runs 30 was reached")


def test_a_broad_drop_stands_under_the_verdict(show):
    cases = [simulated_case(f"case-{n}", "P PP", "F PF") for n in range(40)]

    expect(show(comparison(*cases)).locator(".verdict strong")).to_contain_text("Broad drop")


def test_grades_alone_make_a_page(show):
    kept_name = records.run("FP", transcript=Transcript(files={"notes.md": b""}))
    page = show(records.record(records.case("1", [records.run("PP")], [kept_name], prompt="")))

    expect(page.locator(".side").first).to_contain_text("No transcript was kept.")
    expect(page.locator(".file")).to_contain_text(in_order("notes.md", "empty, or not kept"))
    assert not re.search("None|null|undefined|Saved in", page.locator("body").inner_text())


def test_hostile_text_stays_text_in_every_field(show):
    text, files = HOSTILE, {HOSTILE: HOSTILE.encode(errors="replace"), "dot.gif": PIXEL, "data.bin": b"\0\1"}
    transcript = Transcript(text, (ToolCall(text, {text: [text]}, text),), files, (text,), text, (text,))
    old, new = (
        Run(Trial(Ending.FINISHED, transcript, denied=(text,), grades={text: Grade(passed, text)}))
        for passed in (True, False)
    )
    case = Case(text, text, text, (Assertion(text, text),), tags=(text,), category=text)
    side = Side(text, model=text)
    header = Header(
        *(text, side, side, text),
        runner=text,
        policy=Policy(confirm=False),
        changed_files=(ChangedFile(text, text, True),),
        suite_changes=(Kind.CASE_REMOVED.at(text, text, text),),
        attributions=(Attribution(text, text, Certainty.GUESS, (Excerpt(text, 1, 2, text, text),), text),),
        notes=(text,) * 3,
        claims=(Claim(False, text, text, 1, untested=text),),
        parts=(SeenPart(text, Excerpt(text, 1, 2, text, text), 0),),
        stopped=text,
    )
    crashed = Run(Trial(Ending.CRASHED, problem=text))
    cases = (CaseRecord(case, (old,), (new, crashed)), CaseRecord(replace(case, id="2"), skipped=text))

    page = show(Record(header, cases), width=360)
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")

    start = HOSTILE.partition("\x1b")[0]
    for part in ("title", ".top", ".verdict", ".caveats", ".name", ".context", ".claim", ".hunk", ".side", "#suite"):
        assert start in page.locator(part).first.text_content()
    assert all(start in page.locator(part).text_content() for part in (".change p", "#parts del"))
    assert not re.search("[\x00\x1b\u202e]", page.locator("body").inner_text())
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [1, 1]
    assert page.locator("script:not([type])").count() == 1
    assert not scrolls_sideways(page)


def test_the_policy_refuses_whatever_might_slip_in(browser, tmp_path):
    page_text = report_html(Overall.of(decide_record(simulated_record(3), None))).decode()
    slipped = '<script>document.title = "owned"</script><img src="dot.gif"></main>'
    (tmp_path / "report.html").write_text(page_text.replace("</main>", slipped), encoding="utf-8")
    (tmp_path / "dot.gif").write_bytes(PIXEL)

    with browser.new_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        assert page.title().startswith("release")
        assert page.evaluate("document.images[0].naturalWidth") == 0


def test_the_theme_follows_the_system_until_it_is_switched(show):
    page = show(simulated_record(3), width=360, color_scheme="dark")

    expect(page.locator("body")).to_have_css("background-color", "rgb(19, 21, 24)")
    page.get_by_role("button", name="Light / dark").press("Enter")
    expect(page.locator("body")).to_have_css("background-color", "rgb(247, 247, 245)")
    assert not scrolls_sideways(page)


def test_a_large_suite_cuts_its_passing_transcripts_and_keeps_the_regression_whole():
    def wordy(case, letter):
        transcript = Transcript(letter * 50_000, (ToolCall("Read", {}, letter * 1_000),) * 100)
        old, new = (
            tuple(replace(run, trial=replace(run.trial, transcript=transcript)) for run in runs)
            for runs in (case.old, case.new)
        )
        return replace(case, old=old, new=new)

    broken = wordy(simulated_case("broken", "P", "F"), "b")
    passing = [wordy(simulated_case(str(n)), "p") for n in range(500)]

    page = report_html(Overall.of(decide_record(comparison(*passing, broken, policy=Policy(confirm=False)), None)))

    assert len(page) < 15_000_000  # of 150 MB
    assert page.count(b"b" * 50_000) == 2
    assert page.count(b"[46,000 more characters]") == page.count(b'"omitted":80') == 1_000
