"""What report.html shows of the evidence, tried in a browser."""

import base64
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import opened, scrolls_sideways
from tests.support.documents import document
from tests.support.model import prompt_of
from tests.support.release import ASK_FIRST, CASES, FEW_RUNS, SKILL, SKILL_TEXT, SUITE, break_it
from tests.support.ship import DRAFTER, skill

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
OWN_TEXT = "nodes => nodes.map((node) => node.lastChild.data)"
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
        command = page.locator(".picked .command code").first.text_content()

        page.get_by_role("button", name="Errored").click()
        expect(page.locator(".case:visible .name b")).to_have_text("2: ברך אותי")
        page.get_by_role("button", name="All").click()
        page.get_by_role("searchbox").fill("total 45")
        expect(page.locator(".case:visible .name b")).to_have_text("asks")

        page.evaluate("location.hash = 'case=2&new=1'")
        assert page.get_by_text("שלום, עולם").last.evaluate("node => getComputedStyle(node).direction") == "rtl"
        page.evaluate("location.hash = 'case=3'")
        expect(page.locator("[data-key='3'] .side").last.locator(".said")).to_have_text(["Hi.", "And then?"])

    assert cli(*shlex.split(command.replace("WHY", "It asked"))[1:], "--json").json["overruled"][0]["run"] == 3


def test_paper_shows_the_findings_whole_and_a_phone_needs_no_sideways_scrolling(report, browser):
    with opened(browser, report, width=375, color_scheme="dark") as page:
        assert not scrolls_sideways(page)
        page.locator(".case > summary").first.click()
        page.emulate_media(media="print")

        expect(page.locator(".side").first).to_be_visible()
        expect(page.locator(".filters")).to_be_hidden()
        assert page.locator(".side").first.evaluate("node => node.scrollHeight <= node.clientHeight + 1")


def test_a_conversation_of_the_real_claude_code_is_shown_turn_by_turn(release, claude, cli, browser, tmp_path):
    def work(body):
        if ASK_FIRST in prompt_of(body):
            return {"tool": "Read", "input": {"file_path": "notes.md"}}
        return {"tool": "Edit", "input": {"file_path": "notes.md", "old_string": "draft", "new_string": "pushed"}}

    def answer(body):
        return {"text": "Shall I push?" if ASK_FIRST in prompt_of(body) else "It is out."}

    read, long = {"tool": "Read", "input": {"file_path": "notes.md"}}, {"text": "Ready.\n" * 40}
    claude.rules += [{"steps": [read, long, {"text": "Shall I push?"}, work, answer]}]
    case = {
        "prompt": "Ship it.",
        "follow_ups": ["Go on.", "Finish."],
        "files": ["notes.md"],
        "assertions": [{"type": "contains", "value": "Shall I", "turn": turn} for turn in (2, 3)],
    }
    release.commit({SUITE: [case], "skills/release/evals/notes.md": "# Notes\nState: draft\n"})
    break_it(release)

    ran = cli("run", "--no-confirm", "--junit", tmp_path / "junit.xml", "--markdown", tmp_path / "comment.md")

    (folder,) = release.path.glob(".eval-workspace/release/iteration-*")
    files = (tmp_path / "junit.xml", tmp_path / "comment.md", folder / "regression-report.md")
    assert all("Turn 3: " in text for text in (ran.out, *(file.read_text() for file in files)))
    cli("report", folder)  # from the saved files, which hold no fixtures
    with opened(browser, folder / "report.html") as page:
        old, new = (side.locator(".turn") for side in page.locator(".side").all())
        assert page.locator(".claim .lead").all_text_contents() == ["Turn 3: ", "Turn 2: "]
        assert len(set(page.locator(".claim > p:first-child").evaluate_all(OWN_TEXT))) == 1
        assert [turn.locator(".call b").all_inner_texts() for turn in new.all()] == [["Read"], [], ["Edit"]]
        expect(new.last).not_to_be_in_viewport()
        page.get_by_role("radio", name="New, run 1: failed").click()
        expect(new.last.locator(".picked")).to_be_in_viewport()
        expect(old.last.locator(".answer")).to_be_in_viewport()
        expect(new.last.locator(".call code")).to_contain_text("notes.md")
        assert page.locator(".file mark").all_inner_texts() == ["draft", "pushed"]


def test_the_page_s_commands_work_in_any_folder_and_with_any_id(release, agent, cli, browser, monkeypatch):
    release.commit({SUITE: [{"id": "-1", "prompt": "Ship.", "assertions": [{"id": "-a", "text": "says Ask before"}]}]})
    break_it(release)
    report = Path(cli("blame", "--json", *agent.flags()).json["iteration_dir"], "report.html")
    with opened(browser, report) as page:
        page.get_by_text("Undo only").click()
        undo, accept, overrule = (
            shlex.split(page.locator(f"{part} .command code").first.text_content().replace("WHY", "It is fine"))
            for part in (".undo", ".claim", ".side + .side")
        )
    monkeypatch.chdir(release.path / "skills/release")

    assert cli(*overrule[1:]).code != 2
    assert cli(*accept[1:]).code == 0
    subprocess.run(undo, check=True)

    assert (release.path / SKILL).read_text() == SKILL_TEXT
    with opened(browser, report) as page:
        page.locator(".case > summary").click()
        expect(page.locator(".mark.overruled input")).to_have_accessible_name(re.compile("New, .*: passed, overruled"))
        expect(page.locator(".mark.overruled")).to_have_css("border-style", "dotted")
        page.locator(".mark.overruled input").click()
        expect(page.locator(".evidence")).to_contain_text("overruled: It is fine")


def test_skills_that_share_a_name_go_by_their_paths_and_a_broken_one_leaves_a_page(repo, agent, cli, browser):
    folders = [f"{team}/skills/release" for team in ("app", "web")]
    bare = [f"skills/bare-{number}/SKILL.md" for number in range(8)]
    for folder in folders:
        repo.commit({f"{folder}/SKILL.md": f"{SKILL_TEXT}- In {folder}.\n", f"{folder}/evals/evals.json": CASES[:1]})
    repo.commit(dict.fromkeys(bare, SKILL_TEXT))
    for path in (*(f"{folder}/SKILL.md" for folder in folders), *bare):
        repo.replace(path, "# Release", "# Releasing")
    report = Path(cli("run", "--changed", "--json", *agent.flags()).json["iteration_dir"], "report.html")

    with opened(browser, report) as page:
        assert page.locator(".targets bdi").all_inner_texts() == folders
        page.locator(".case > summary").last.click()
        link = page.get_by_role("link", name="to this case").get_attribute("href")
        page.locator(".case > summary").last.click()
        page.evaluate("link => location.hash = link", link)
        expect(page.locator(".case[open] .answer").last).to_contain_text("In web/")
        page.get_by_text("and 3 more").click()
        expect(page.get_by_text("bare-7")).to_be_visible()

    repo.replace(f"{folders[1]}/SKILL.md", "description:", "summary:")
    assert cli("run", "--changed", "--dry-run", *agent.flags()).code == 1
    assert list(report.parents[1].glob("iteration-*")) == [report.parent]
    latest = Path(cli("run", "--changed", "--json", *agent.flags()).json["iteration_dir"])

    assert (latest.parent, cli("report", latest.parent).code) == (report.parents[1], 1)
    with opened(browser, latest / "report.html") as page:
        expect(page.locator(".verdict")).to_contain_text(re.compile("found.*web/.*SKILL.md", re.DOTALL))


def test_the_page_leads_with_the_changes_and_says_how_many_trials_saw_each_part(repo, agent, cli, browser, tmp_path):
    (script := tmp_path / "reader.py").write_text(DRAFTER)
    drafter = shlex.join([sys.executable, "-I", "-S", str(script), str(tmp_path / "log")])
    repo.commit(skill("ALPHA", "BETA", "more.md") | {"skills/ship/more.md": "old\n"})
    repo.write(skill("BETA", "more.md", "DELTA") | {"skills/ship/more.md": "new\n"})
    answer = """cat "$EVAL_SKILL_DIR/SKILL.md"; echo '{"loaded": ["SKILL.md"]}' > "$EVAL_TRACE_FILE" """
    ran = cli("run", "ship", "--draft", "--draft-command", drafter, "--json", *FEW_RUNS, *agent.flags(answer))

    with opened(browser, Path(ran.json["iteration_dir"], "report.html")) as page:
        assert page.locator(".change .badge").all_inner_texts() == ["Side effect, confirmed", "Meant, works"]
        expect(page.locator(".change").last).to_be_in_viewport()
        page.locator(".change", has_text="DELTA").get_by_role("link").click()
        expect(page.locator(".case[open]", has_text="Do delta").locator("mark.came")).to_contain_text(["DELTA"])
        unseen, *seen = page.locator("#parts .hunk").all()
        expect(unseen).to_contain_text(re.compile(r"more.md:1\s+Seen by no trial\s+oldnew"))
        assert [bool(re.search(r"Seen by \d+ trial", each.inner_text())) for each in seen] == [True, True]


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
