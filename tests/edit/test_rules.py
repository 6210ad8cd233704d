import pytest

from eval_regression.edit.parts import Edit
from eval_regression.edit.rules import changed_rules, find_rules, instruction_files, without_rule
from eval_regression.tree import File
from eval_regression.versions.version import Version

HEADER = "---\nname: demo\n# a comment\ndescription: Use it.\n---\n"
TEXT = f"""{HEADER}
# Demo

Be brief.

## Build

- Run the tests.
- Lint, like this:

  ```sh
  # no heading

  - no item
  ```

## Empty

## Ship

Ask first.
"""


def version(files, target=""):
    contents = {path: File(text if isinstance(text, bytes) else text.encode()) for path, text in files.items()}
    return Version("demo", "demo", contents, target)


def outline(rules):
    return [(rule.start, rule.end, outline(rule.parts)) if rule.parts else (rule.start, rule.end) for rule in rules]


def test_a_skill_is_sections_of_paragraphs_and_items_with_fences_whole_and_no_frontmatter():
    assert outline(find_rules(version({"SKILL.md": TEXT}))) == [(9, 9), (11, 20, [(13, 13), (14, 20)]), (24, 26)]


@pytest.mark.parametrize(
    "saved", [TEXT.replace("\n", "\r\n"), "\ufeff" + TEXT, TEXT.rstrip(), TEXT.replace("\n", " \n")], ids=range(4)
)
def test_the_way_a_file_was_saved_changes_no_rule(saved):
    assert outline(find_rules(version({"SKILL.md": saved}))) == outline(find_rules(version({"SKILL.md": TEXT})))


def test_removing_a_rule_leaves_every_other_byte():
    saved = TEXT.replace("\n", "\r\n").encode() + b"\xff\r\n"
    skill = version({"SKILL.md": saved, "run.sh": "true"})

    mutant = without_rule(skill, find_rules(skill)[1].parts[0])

    assert mutant.files == version({"SKILL.md": saved.replace(b"- Run the tests.\r\n", b""), "run.sh": "true"}).files


def test_underlined_headings_make_sections_too():
    skill = version({"SKILL.md": "One\n---\n\n- a\n- b\n\nTwo\n---\n\n- c\n"})

    assert outline(find_rules(skill)) == [(1, 5, [(4, 4), (5, 5)]), (7, 10)]


def test_no_removal_turns_text_into_frontmatter():
    skill = version({"SKILL.md": "Intro.\n\n---\n\nkey: [\n\n---\n\nOutro.\n"})

    assert [rule.text for rule in find_rules(skill)] == ["key: [", "Outro."]


def test_a_referenced_file_is_tried_whole_first():
    skill = version({"SKILL.md": f"{HEADER}See [the guide](guide.md).", "guide.md": "# Guide\n\n- a\n- b\n"})

    assert outline(find_rules(skill)) == [(6, 6), (1, 4, [(3, 3), (4, 4)])]


def test_only_prose_that_the_skill_leads_to_counts():
    files = {
        "skills/a/SKILL.md": "Read references/one.md, all of `forms/`, ../../common/tone.md and run.py. See old-api.md",
        "skills/a/references/one.md": "Then two.md.",
        "skills/a/references/two.md": "Back to one.md.",
        "skills/a/references/api.md": "Nothing names this.",
        "skills/a/forms/bug.md": "x",
        "skills/a/run.py": "x",
        "skills/b/SKILL.md": "x",
        "skills/b/references/one.md": "x",
        "common/tone.md": "x",
        "agents/reviewer.md": "x",
        "README.md": "x",
    }
    own = {"skills/a/SKILL.md", "skills/a/references/one.md", "skills/a/references/two.md", "skills/a/forms/bug.md"}

    assert set(instruction_files(version(files, "skills/a"))) == {*own, "common/tone.md"}
    assert set(instruction_files(version(files))) == {*own, "common/tone.md", "skills/b/SKILL.md", "agents/reviewer.md"}


def test_an_edit_brings_its_changed_items_and_its_wholly_new_sections():
    edited = TEXT.replace("Run the tests", "Run all tests").replace("Use it", "Use it often").replace("Be brief.\n", "")
    edited += "\n## Undo\n\n- Revert.\n- Tell them.\n"

    rules = changed_rules(Edit(version({"SKILL.md": TEXT}), version({"SKILL.md": edited})))

    assert [(rule.text.splitlines()[0], len(rule.parts)) for rule in rules] == [("- Run all tests.", 0), ("## Undo", 2)]
