"""What report.html shows of the evidence, tried in a browser."""

import base64
import shlex
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import opened, scrolls_sideways
from tests.support.documents import document
from tests.support.release import SUITE, break_it

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
AGENT = """\
case $EVAL_CASE_ID in
  2) [ -d {folder}/crashed ] || {{ mkdir {folder}/crashed; exit 1; }}; echo "שלום, עולם"; exit;;
  3) echo "Turn $EVAL_TURN"; exit;;
esac
cp "$EVAL_SKILL_DIR/SKILL.md" notes.txt; cp {folder}/chart {folder}/sheet.pdf .
printf '# Plan %s\\n\\n<b>raw</b> ![x](http://127.0.0.1:9/x.png) [y](javascript:alert(1))\\n\\n' one
seq 80 | sed 's/^/1. step /'; tail -3 "$EVAL_SKILL_DIR/SKILL.md"
"""


@pytest.fixture
def report(release, agent, cli):
    (agent.folder / "chart").write_bytes(PIXEL)
    (agent.folder / "sheet.pdf").write_bytes(document("pdf", "Total 45"))
    cases = [
        {"id": 1, "name": "asks", "prompt": "Ship.", "assertions": ["says Ask before"]},
        {"id": 2, "prompt": "ברך אותי", "assertions": ["says עולם"]},
        {"id": 3, "name": "talks", "prompt": "Hi.", "follow_ups": ["And then?"], "assertions": ["says Turn 2"]},
        {"id": 4, "name": "later", "prompt": "Go.", "files": ["gone.txt"], "assertions": ["says x"]},
    ]
    release.commit({SUITE: cases})
    break_it(release)
    result = cli("run", "--json", "--jobs", 1, *agent.flags(AGENT.format(folder=agent.folder))).json
    return Path(result["iteration_dir"], "report.html")


def test_answers_and_files_stand_side_by_side_with_their_differences(report, browser):
    with opened(browser, report) as page:
        new = page.locator(".side").last
        expect(new.locator(".markdown h5")).to_have_text("Plan one")
        expect(new.locator(".markdown")).to_contain_text("<b>raw</b>")
        assert new.locator(".markdown :is(b, img, a[href^=java])").count() == 0
        expect(new.locator("mark")).not_to_be_in_viewport()
        page.get_by_role("button", name="First difference").click()
        expect(new.locator("mark")).to_be_in_viewport()
        page.get_by_role("button", name="Show source").click()
        expect(new.locator(".answer")).to_contain_text("# Plan one")

        chart, notes, sheet = page.locator(".file").all()
        assert [notes.locator(part).inner_text().strip() for part in ("del", "ins")] == [
            "- Ask before you push.",
            "- Push at once.",
        ]
        expect(sheet).to_contain_text("Total 45")
        chart.locator("summary").click()
        expect(chart.locator("img").first).to_have_js_property("naturalWidth", 1)
        with page.expect_download() as download:
            chart.get_by_role("link", name="Download").first.click()
        assert Path(download.value.path()).read_bytes() == PIXEL


def test_a_trial_can_be_found_picked_linked_to_and_overruled(report, browser, cli):
    with opened(browser, report, height=500) as page:
        expect(page.locator(".notice")).to_contain_text("case later")
        page.get_by_role("radio", name="Old, run 3").click()
        expect(page.locator(".grade.picked")).to_be_in_viewport()
        expect(page.locator(".evidence")).to_have_text("Old run 3: found Ask before")
        assert page.url.endswith("#case=1&old=3&new=3")
        assert "accept" in page.locator(".claim .command code").text_content()
        command = page.locator(".picked .command code").text_content()

        page.get_by_role("button", name="Errored").click()
        expect(page.locator(".case:visible .name b")).to_have_text("2: ברך אותי")
        page.get_by_role("button", name="All").click()
        page.get_by_role("searchbox").fill("total 45")
        expect(page.locator(".case:visible .name b")).to_have_text("asks")

        page.evaluate("location.hash = 'case=2&new=1'")
        assert page.get_by_text("שלום, עולם").last.evaluate("node => getComputedStyle(node).direction") == "rtl"
        page.evaluate("location.hash = 'case=3'")
        expect(page.locator("[data-key='3'] .side").last.locator(".said")).to_have_text(["Hi.", "And then?"])

    assert cli(*shlex.split(command)[1:], "--json").json["overruled"][0]["run"] == 3


def test_paper_shows_the_findings_whole_and_a_phone_needs_no_sideways_scrolling(report, browser):
    with opened(browser, report, width=375, color_scheme="dark") as page:
        assert not scrolls_sideways(page)
        page.locator(".case > summary").first.click()
        page.emulate_media(media="print")

        expect(page.locator(".side").first).to_be_visible()
        expect(page.locator(".filters")).to_be_hidden()
        assert page.locator(".side").first.evaluate("node => node.scrollHeight <= node.clientHeight + 1")


def test_the_trend_page_names_the_commit_that_holds_an_edit_and_links_to_its_comparison(
    release, agent, cli, trend, tmp_path
):
    break_it(release)
    folder = Path(cli("run", "--json", *agent.flags()).json["iteration_dir"])
    release.commit()

    trend("show", "--html", tmp_path / "trend.html")

    page = (tmp_path / "trend.html").read_text()
    link = (folder / "report.html").relative_to(tmp_path).as_posix()
    assert f'<code>{release.git("rev-parse", "HEAD")[:8]}</code> <a href="{link}">' in page
