"""How report.html shows what differs between two trials. The tests share one page, with a case for each."""

import io
import random
import re
import zipfile
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from eval_regression.reports import html_files
from eval_regression.reports.html import report_html
from eval_regression.results.result import Overall, decide_record
from eval_regression.trial import Grade, ToolCall, Transcript
from tests.support import records
from tests.support.browser import opened, scrolls_sideways

WORDS = [f"w{number}" for number in random.Random(1).choices(range(400), k=3300)]
HEBREW = "הסוכן שאל לפני הדחיפה ולאחר מכן חיכה לתשובה של המשתמש בסבלנות רבה " * 3
COMMAND = "git push origin release-2.0.0 --force-with-lease --no-verify --follow-tags --set-upstream --atomic # END"


def replaced(items, changes):
    return [changes.get(position, item) for position, item in enumerate(items)]


def rows(count, changes):
    return "".join(f"{row}\n" for row in replaced([f"{n},{n % 7},paid in full" for n in range(count)], changes))


def saved(made, *arguments, **options):
    made.save(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def picture(colour, size=(60, 40), **options):
    from PIL import Image, ImageDraw

    ImageDraw.Draw(image := Image.new("RGBA", size)).text((5, 5), "Sales", colour)
    return saved(image, "PNG", **options)


def pdf(*pages, title=""):
    """Each page is some drawing commands beside one line of text."""
    from pypdf import PdfWriter
    from pypdf.generic import ContentStream, RectangleObject

    from tests.support.documents import document

    writer = PdfWriter()
    for drawing in pages:
        writer.append(io.BytesIO(document("pdf", "Sales")))
        (stream := ContentStream(None, writer)).set_data(f"BT /F1 30 Tf 50 700 Td (Sales) Tj ET {drawing}".encode())
        writer.pages[-1].mediabox = RectangleObject((0, 0, 612, 792))
        writer.pages[-1].replace_contents(stream)
    writer.add_metadata({"/Title": title})
    writer.write(file := io.BytesIO())
    return file.getvalue()


def word(chart=True, bold=False, author=""):
    import docx

    (made := docx.Document()).add_heading("Results")
    made.add_paragraph().add_run("Sales rose.").bold = bold
    if chart:
        made.add_picture(io.BytesIO(picture("black")))
    made.core_properties.author = author
    return saved(made)


def packed_again(content):
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for name in reversed(old.namelist()):
            new.writestr(name, old.read(name).replace(b"?>\n", b"?>\r\n") if name.endswith("xml") else old.read(name))
    return file.getvalue()


def pair(name, old, new, texts=("Asks first",)):
    runs = ([records.run(mark, transcript=each)] for mark, each in (("P", old), ("F", new)))
    return records.case(name, *runs, texts=texts)


def writing(name, files):
    sides = ({path: each[side] for path, each in files.items()} for side in (0, 1))
    encoded = (
        {path: text.encode() if isinstance(text, str) else text for path, text in each.items()} for each in sides
    )
    return pair(name, *(Transcript("Done.", files=each) for each in encoded))


def cases():
    edited = " ".join(replaced(WORDS, {3: "FIRST", 3290: "LAST"}))
    yield pair("long", Transcript(" ".join(WORDS)), Transcript(edited))
    answer = "# 😀 Plan\n\n| a & b | c |\n|---|---|\n| {} | **{}** x |\n\n- 我们{}北京\x1b"
    yield pair("markup", *(Transcript(answer.format(*each)) for each in (("1", "up", "去"), ("2", "down", "在"))))
    line = ",".join(f'"key{n}":{n}' for n in range(30_000))
    yield writing(
        "large",
        {
            "a.csv": (rows(3500, {}), rows(3500, {2: "2,2,FIRST", 3495: "3495,2,LAST"})),
            "b.csv": (rows(60_000, {}), rows(60_000, {59_000: "59000,4,FAR"})),
            "c.json": (line, line.replace('"key5":', '"a":1,"key5":').replace(":29000", ":null")),
        },
    )
    yield writing(
        "unseen",
        {
            "bom.txt": ("a\n", "\ufeffa\n"),
            "crlf.txt": ("a\nb\n", "a\r\nb\r\n"),
            "data.bin": (b"\0\1", b"\0\2"),
            "end.txt": ("a\n", "a"),
            "space.txt": ("a b\n", "a\u00a0b\n"),
        },
    )
    chart = "0 0 1 rg 50 400 80 200 re 150 400 80 120 re f"
    yield writing(
        "documents",
        {
            "again.docx": (word(), packed_again(word(author="Someone else"))),
            "again.pdf": (pdf(chart), pdf(chart, title="Saved again")),
            "again.png": (picture("black"), picture("black", compress_level=0)),
            "bold.docx": (word(), word(bold=True)),
            "chart.docx": (word(), word(chart=False)),
            "chart.pdf": (pdf("", chart), pdf("", "")),
        },
    )
    yield writing("tall", {"page.png": (picture("black", (300, 4000)), picture("navy", (300, 4000)))})
    yield pair(
        "fixture",
        Transcript("Done."),
        Transcript(files={"in.csv": rows(40, {20: "gone"}).encode()}, originals={"in.csv": rows(40, {}).encode()}),
    )
    case = pair(
        "hebrew", *(Transcript(files={"a.txt": f"שלום {each}\n".encode()}) for each in ("עולם", "לכם")), [HEBREW]
    )
    graded = replace(case.new[0].trial, grades={"a0": Grade(False, HEBREW)})
    yield replace(case, new=(replace(case.new[0], trial=graded),))
    calls = [Transcript("Done.", (ToolCall("Bash", {"command": each}, "ok"),)) for each in ("ls", "ls", COMMAND)]
    yield records.case(
        "trials",
        [records.run("P", transcript=calls[0]) for _ in range(3)],
        [records.run("F", transcript=each) for each in calls],
        texts=("Asks first",),
    )


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    file = tmp_path_factory.mktemp("page") / "report.html"
    file.write_bytes(report_html(Overall.of(decide_record(records.record(*cases()), None))))
    return file


@pytest.fixture(scope="module")
def page(browser, report):
    with opened(browser, report, color_scheme="dark") as page:
        yield page


@pytest.fixture
def case(page):
    """Opens one. The page is put back as it was afterwards."""

    def case(name):
        page.evaluate("name => location.hash = 'case=' + name", name)
        expect(page.locator(f"[data-key={name}] .sides")).to_be_visible()
        return page.locator(f"[data-key={name}]")

    yield case
    page.set_viewport_size({"width": 1280, "height": 720})
    page.get_by_role("searchbox").fill("")


def states(case):
    return dict(
        zip(*(case.locator(f".file > summary > {tag}").all_inner_texts() for tag in ("bdi", "small")), strict=True)
    )


def test_only_the_two_words_that_differ_in_long_answers_are_marked(case):
    assert case("long").locator("mark").all_inner_texts() == [WORDS[3], WORDS[3290], "FIRST", "LAST"]


def test_marks_land_on_the_right_words_in_markdown_and_in_its_source(case):
    shown = case("markup")
    for _ in ("formatted", "source"):
        assert " ".join(shown.locator("mark").all_inner_texts()).split() == ["1", "up", "去", "2", "down", "在"]
        shown.get_by_role("button", name=re.compile("Show (source|formatted)")).click()


def test_a_large_file_shows_its_differences_wherever_they_are(case):
    some, many, one_line = case("large").locator(".file").all()

    assert some.locator("ins").all_text_contents() == ["2,2,FIRST\n", "3495,2,LAST\n"]
    assert many.locator("mark").all_inner_texts() == ["paid in full", "FAR"]
    expect(many.locator(".diff")).to_contain_text(re.compile(r"58,994 identical lines.*58999,3,paid", re.DOTALL))
    assert one_line.locator("mark.came").last.inner_text() == "null"
    assert one_line.locator("ins").count() == 2


def test_a_difference_that_cannot_be_seen_is_named(case):
    shown = case("unseen")

    assert states(shown) == {
        "bom.txt": "differs only in the byte order mark (absent → present)",
        "crlf.txt": "differs only in line endings (LF → CRLF)",
        "data.bin": "differs only in what the page cannot show",
        "end.txt": "differs only in the last newline (present → absent)",
        "space.txt": "different",
    }
    expect(shown.locator("ins mark")).to_have_attribute("data-unseen", "U+00A0")


def test_a_document_is_compared_by_its_content_and_shows_the_chart_that_it_lost(case):
    shown = case("documents")
    *_, docx, pages = shown.locator(".file").all()

    assert states(shown) == {
        **dict.fromkeys(["again.docx", "again.pdf", "again.png"], "the same"),
        "bold.docx": "differs only in formatting or markup",
        **dict.fromkeys(["chart.docx", "chart.pdf"], "different"),
    }
    expect(docx.locator(".diff")).to_contain_text("Heading1: 'Results'")
    expect(docx.locator("del", has_text="has the image")).to_have_count(1)
    expect(docx.locator("img")).to_have_js_property("naturalWidth", 60)
    assert [image.get_attribute("alt") for image in pages.locator("img").all()] == ["Picture 2 of 2"] * 2
    assert len({image.get_attribute("src") for image in pages.locator("img").all()}) == 2
    expect(pages.locator(".fold")).to_contain_text("1 identical picture")


def test_a_tall_image_can_be_enlarged_and_a_transparent_one_has_a_light_ground(case, page):
    image = case("tall").locator("img").first
    expect(image).to_have_css("background-image", re.compile(r"rgb\(255, 255, 255\)"))

    image.click()

    assert page.locator("dialog img").bounding_box()["height"] >= 4000
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)


def test_an_edited_fixture_shows_what_the_agent_changed(case):
    shown = case("fixture")

    assert states(shown) == {"in.csv": "edited only in the new version"}
    assert shown.locator("del, ins").all_text_contents() == ["20,6,paid in full\n", "gone\n"]
    expect(shown.locator(".half").first).to_have_text("Old left it as it was")
    shown.locator(".fold button").first.click()
    expect(shown).to_contain_text("10,3,paid in full")


LETTER = """(node, at) => {
    const letter = new Range(), text = [...node.childNodes].find((each) => each.data);
    letter.setStart(text, at); letter.setEnd(text, at + 1);
    const [box, outer] = [letter.getBoundingClientRect(), node.getBoundingClientRect()];
    return {fromRight: outer.right - box.right, top: box.top};
}"""


def test_right_to_left_text_starts_at_the_right_and_clear_of_the_signs(case):
    shown = case("hebrew")
    claim, evidence = (each.evaluate(LETTER, 0) for each in shown.locator(".side").last.locator(".grade > p").all())

    assert shown.locator("ins").evaluate(LETTER, 0)["fromRight"] >= 29
    assert claim["fromRight"] == evidence["fromRight"] == pytest.approx(0, abs=1)
    assert claim["top"] < evidence["top"]


def test_search_picks_the_trial_that_matched_and_the_address_keeps_both(case, page):
    shown = case("trials")
    titles = shown.locator(".side h3")
    expect(titles).to_have_text(["Old run 1", "New run 1"])

    page.get_by_role("searchbox").fill("--ATOMIC")
    expect(titles).to_have_text(["Old run 1", "New run 3"])
    expect(shown.locator(".call[open] .lacked")).to_be_visible()

    shown.get_by_role("radio", name="Old, run 2").click()
    assert page.url.endswith("#case=trials&old=2&new=3")
    address = page.url.partition("#")[2]
    shown.get_by_role("radio", name="Old, run 1").click()
    shown.get_by_role("radio", name="New, run 1").click()
    page.evaluate("address => location.hash = address", address)
    expect(titles).to_have_text(["Old run 2", "New run 3"])


def test_paper_has_whole_calls_a_sign_for_folded_lines_and_no_filter(case, page):
    page.evaluate("location.hash = 'case=trials&new=3'")
    page.get_by_role("searchbox").fill("matches nothing")
    expect(page.locator(".case:visible")).to_have_count(0)

    from pypdf import PdfReader

    text = " ".join(" ".join(each.extract_text() for each in PdfReader(io.BytesIO(page.pdf())).pages).split())

    assert "--atomic # END" in text
    assert "58,994 identical lines" in text


def test_a_phone_has_marks_for_a_finger_and_diffs_of_its_whole_width(case, page):
    page.set_viewport_size({"width": 375, "height": 700})
    shown = case("fixture")

    assert min(shown.get_by_role("radio").first.bounding_box()[side] for side in ("width", "height")) >= 44
    assert shown.locator("del").bounding_box()["width"] > 320
    assert not scrolls_sideways(page)


@pytest.mark.parametrize("seed", range(5))
def test_a_diff_across_many_windows_is_right_and_no_larger_than_the_edit(seed, monkeypatch):
    monkeypatch.setattr(html_files, "_WINDOW", 200)
    chance = random.Random(seed)
    old = chance.choices(range(30), k=3000)
    new = list(old)
    for _ in range(10):
        at = chance.randrange(len(new))
        new[at : at + chance.randrange(4)] = ["new"] * chance.randrange(4)

    found = list(html_files.changes(old, new))

    assert sum(i_end - i + j_end - j for i, i_end, j, j_end in found) <= 60
    for i, i_end, j, j_end in reversed(found):
        old[i:i_end] = new[j:j_end]
    assert old == new
