"""An edit as a list of parts."""

import random

import pytest

from eval_regression.edit.parts import Edit
from eval_regression.tree import File
from eval_regression.versions.version import Version

HEADER = "---\nname: a\ndescription: Helps.\nversion: 1\n---\n"


def edit(old, new):
    return Edit(*(Version("a", "skills/a", {k: File(v.encode()) for k, v in each.items()}) for each in (old, new)))


@pytest.mark.parametrize("seed", range(20))
def test_every_changed_file_yields_a_part_and_undoing_all_gives_the_old_version(seed):
    rng, texts = random.Random(seed), ["", "\0", "One.\n", "One.\n\nTwo.", f"{HEADER}One.\n", '{"a": 1}']
    names = ["SKILL.md", "notes.md", "run.sh", "logo.png", "hooks/hooks.json", "../shared.md"]
    old, new = ({name: rng.choice(texts) for name in rng.sample(names, 4)} for _ in range(2))
    found = edit(old, new)

    assert {part.hunk.path for part in found.parts} == {name for name in names if old.get(name) != new.get(name)}
    assert found.undoing(found.parts).files == found.old.files
    assert len({part.id for part in found.parts}) == len(found.parts)


def test_a_part_keeps_its_id_when_other_lines_come_and_go():
    old = {"SKILL.md": f"{HEADER}- One\n- Two\n- Three\n"}
    alone, beside = (edit(old, {"SKILL.md": f"{HEADER}{first}- One\n- Two\n"}) for first in ("", "- Zero\n"))

    assert alone.parts[0].id == beside.parts[1].id


@pytest.mark.parametrize(
    ("was", "now", "settings"),
    [
        ("version: 1", "version: 2", []),
        ("Helps.", ">\n  Helps.", []),
        ("---\nGo", "---\n\nGo", []),
        ("Helps.", "Hurts.", [("description",)]),
        ("version: 1", "model: opus", [("model",)]),
        ("Go", "Stop", [None]),
    ],
)
def test_only_what_can_change_the_agent_is_the_targets_own(was, now, settings):
    text = f"{HEADER}Go.\n"

    assert [part.settings for part in edit({"SKILL.md": text}, {"SKILL.md": text.replace(was, now)}).own] == settings


@pytest.mark.parametrize(("text", "counts"), [("Go.", False), ("See README.md.", True), ("Read all in docs/.", True)])
def test_a_file_for_people_counts_once_instructions_lead_to_it(text, counts):
    old, new = ({"SKILL.md": text, "docs/README.md": each} for each in ("Old.", "New."))

    assert bool(edit(old, new).own) == counts


@pytest.mark.parametrize(
    ("file", "counts"),
    [("scripts/changelog.py", True), ("templates/README.md", True), ("docs/hotfix.md", True), ("tests/a.py", False)],
)
def test_what_a_skill_can_use_is_not_exempt_by_its_name(file, counts):
    around = {
        "SKILL.md": "Run scripts/main.py, and mind the docs folder.",
        "scripts/main.py": 'open(HERE / "../templates/README.md")',
    }

    assert bool(edit(*({**around, file: text} for text in ("Old.", "New."))).own) == counts


@pytest.mark.parametrize("file", ["rules/a.md", "agents/grader.md"])
def test_the_frontmatter_of_a_reference_file_is_text(file):
    old, new = ({"SKILL.md": "Go.", file: HEADER.replace("1", number)} for number in "12")

    assert [part.settings for part in edit(old, new).own] == [None]


HOOKS = "---\nhooks:\n  Stop:\n    - hooks:\n        - command: a\n---\n"


@pytest.mark.parametrize("header", [f"\n{HOOKS}", "# Title\n", HOOKS.replace("        -", "    -")])
def test_a_setting_that_is_lost_without_a_changed_word_counts(header):
    old, new = ({"SKILL.md": f"{each}Go.\n"} for each in (HOOKS, header))

    assert [part.settings for part in edit(old, new).own] == [("hooks",)]
