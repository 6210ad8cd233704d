import json
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

from eval_regression.cli.trend.main import main
from tests.support.browser import HOSTILE, opened, scrolls_sideways
from tests.support.commands import call
from tests.support.release import SKILL, break_it
from tests.support.sandbox import PROJECT


def record(cases, agent="bot", **fields):
    assert call(main, "record", agent, json.dumps({"perCase": cases, **fields})).code == 0


def charts():
    return Path(call(main, "show", "--json", "--html").json["html"])


def test_scores_are_charted_by_agent_axis_and_case(repo, browser):
    record({"greet": {"tone": 1}, "order": {"tone": 1, "facts": 1}, "refund": {"tone": 0.94}, "old": 1})
    record({"order": {"tone": 1, "facts": 0.9}, "refund": {"tone": 0.92}})
    record({"greet": {"tone": 0.9}, "order": {"tone": 0.9, "facts": 0.5}, "refund": {"tone": 0.9}}, overall=0.8)
    record({"hello": 1}, "other")

    with opened(browser, charts()) as page:
        bot = page.locator(".agent").first
        expect(page.locator("h1")).to_have_text(["bot 3 runs", "other 1 run"])
        expect(bot.locator("figcaption")).to_contain_text(["Overall 0.80", "tone 0.90"])
        heights = [dot.bounding_box()["y"] for dot in bot.locator(".overall circle:has(title)").all()]
        assert heights[0] < heights[1] < heights[2]
        expect(bot.locator(".case .badge")).to_have_text(["Failing", "Slow decay", "Passing", "Removed"])
        expect(bot.locator(".name")).to_contain_text(["order facts is at 0.50", "refund tone slid from 0.94 to 0.90"])
        assert bot.locator(".case summary path").nth(2).get_attribute("d").count("M") == 2  # a gap is no zero

        page.keyboard.type("/facts")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(bot.locator(".case:visible")).to_have_count(1)
        assert bot.locator(".case tr").nth(2).locator(".number").all_inner_texts() == ["1.00", "0.90", "0.50"]
        expect(bot.locator("td.FAILING")).to_have_text("0.50")


def test_the_records_of_a_run_are_charted_by_assertion(release, agent, cli, browser):
    break_it(release)
    cli("run", "release", *agent.flags())

    with opened(browser, charts()) as page:
        expect(page.locator(".name").first).to_have_text("asks-first says Ask before is at 0.00.")


def test_the_page_holds_the_whole_history_and_each_point_names_its_commit(release, agent, cli, browser):
    titles = []
    for number in range(1, 13):
        break_it(release) if number == 1 else release.write({SKILL: release.read(SKILL) + f"- Rule {number}.\n"})
        cli("run", "release", *agent.flags())
        release.git("commit", "--quiet", "--all", "--message", f"Edit <b>{number}</b>")
        titles.append(f"{release.git('rev-parse', 'HEAD')[:8]} (Edit <b>{number}</b>)")

    with opened(browser, charts(), width=360) as page:
        expect(page.locator("h1")).to_have_text("release 13 versions")
        expect(page.locator(".fall")).to_have_text(f"asks-first fell with {titles[0]}.")
        tooltips = page.locator(".overall .point title").all_text_contents()
        assert tooltips[1] == f"{titles[0]}: 0.75\nasks-first fell with {titles[0]}."
        assert tooltips[2:] == [f"{title}: 0.75" for title in titles[1:]]
        page.locator(".overall .point.FAILING").hover()  # fails if something covers the point
        page.locator(".case summary").first.click()
        expect(page.locator(".case th.number").nth(1)).to_have_text(titles[0][:8])
        assert not scrolls_sideways(page)
    assert "(last 10 versions)" in call(main, "show", "--html").out
    assert "3 versions" in Path(call(main, "show", "--json", "--html", "--last", "3").json["html"]).read_text()


def test_hostile_names_stay_text_on_a_narrow_dark_screen(repo, browser):
    text = HOSTILE.removesuffix("\ud800")
    repo.write({".claude/eval-regression.yaml": "trend: {project: '<i>&amp;'}"})
    record({text: {text: 0.5}, "plain": {text: 1}}, "<b onclick=x>", model=text)

    with opened(browser, charts(), width=360, color_scheme="dark") as page:
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        assert page.title() == "<i>&amp;: scores over time"
        expect(page.locator("h1")).to_contain_text("<b onclick=x>")
        for part in (".name", ".runs", ".case table"):
            expect(page.locator(part).first).to_contain_text(HOSTILE.partition("\x1b")[0] + r"\x1b")
        assert page.locator("img, script").count() == 1
        assert not scrolls_sideways(page)


def test_the_page_goes_where_it_is_told_even_with_no_history(repo):
    ran = call(main, "show", "--html", "out/scores.html")

    assert ran.out.endswith(f"Charts: {Path('out/scores.html')}\n")
    assert "No runs are recorded yet" in Path("out/scores.html").read_text(encoding="utf-8")


def test_an_agents_name_is_not_taken_for_the_file(repo):
    record({"greet": 1})

    ran = call(main, "show", "--html", "bot")

    assert (ran.code, Path("bot").exists()) == (2, False)
    assert "name any agent before --html" in ran.err


def test_show_alone_loads_nothing_that_the_page_needs(repo):
    command = [sys.executable, "-X", "importtime", PROJECT / "scripts/agent-eval-trend", "show"]

    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr

    assert "eval_regression.trend.timeline" in imports
    assert "eval_regression.reports" not in imports
