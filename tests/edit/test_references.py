"""The spellings by which a text names a file."""

import pytest

from eval_regression.edit.reach import configured, idle_reach, memory_files, reach
from eval_regression.tree import File, MemoryTree


def tree(files):
    return MemoryTree({path: File(text.encode()) for path, text in files.items()})


@pytest.mark.parametrize(
    ("text", "file"),
    [
        ("请先阅读../shared/语气.md文件。", "skills/shared/语气.md"),
        ("まずshared/x.mdを読む", "skills/shared/x.md"),
        ("Read ../हिंदी.md first.", "skills/हिंदी.md"),
        ("Read `shared/Q&A (v2).md`.", "shared/Q&A (v2).md"),
        ("Read _../x.md_.", "skills/x.md"),
        (r"Read ../my\_notes.md.", "skills/my_notes.md"),
        (r"Run cat ../my\ notes.md", "skills/my notes.md"),
        ("Read ../house style.md now.", "skills/house style.md"),
        ("Read ../v?.md.", "skills/v2.md"),
    ],
)
def test_a_skill_reaches_the_file_and_not_its_neighbour(text, file):
    files = tree({"skills/a/SKILL.md": text, file: "", "skills/y.md": ""})

    assert set(reach(files, "skills/a", "skills/a", {})) == {"skills/a/SKILL.md", file}


@pytest.mark.parametrize(
    ("text", "others"),
    [
        ("Skills are downloaded to `{workdir}/skills/<name>/`.", set()),
        ("Each one lies in `.claude/skills/*/`.", set()),
        ("Read every file in `${CLAUDE_PLUGIN_ROOT}/skills/*/`.", {"skills/ship/SKILL.md"}),
        ("Pick one, and read `../../skills/<name>/SKILL.md`.", {"skills/ship/SKILL.md"}),
        ("Use a theme from `../../themes/<name>/`.", {"themes/dark/colours.md"}),
        (r'<pattern value="\s*[0-9]{4}\s*"/>', set()),
        ("Each language has a README.md, such as `go/docs/README.md`.", {"README.md"}),
        ("Start at ../../README.md.", {"README.md", "skills/ship/SKILL.md"}),
    ],
)
def test_other_skills_are_reached_only_by_a_text_that_leads_to_them(text, others):
    around = {"README.md": "See skills/ship/.", "skills/ship/SKILL.md": "", "themes/dark/colours.md": ""}
    files = tree({"skills/a/SKILL.md": text, **around})

    assert set(reach(files, "skills/a", "skills/a", {})) == {"skills/a/SKILL.md", *others}


@pytest.mark.parametrize("text", ["**@a.json**", "*@a.json*", "[@a.json](x)", ">@a.json", "**See:**@a.json"])
def test_an_import_may_stand_in_markup(text):
    files = tree({"CLAUDE.md": f"{text} or me@b.json", "AGENTS.md": "", "a.json": "", "b.json": ""})

    assert memory_files(files) == ["CLAUDE.md", "a.json"]


def test_a_project_reaches_what_its_hooks_run_and_not_the_code_that_it_mentions():
    programs = {"tools/check.sh": ". tools/lib.sh", "tools/lib.sh": "", "tools/own.sh": ""}
    configuration = {
        "CLAUDE.md": "The code is in src/app.py.",
        ".claude/settings.json": '{"hooks": {"Stop": [{"hooks": [{"command": "tools/check.sh"}]}]}}',
        ".claude/agents/a.md": "---\nhooks:\n  Stop:\n  - command: tools/own.sh\n---\n",
    }

    reached = reach(tree({**programs, **configuration, "src/app.py": ""}), ".claude", ".claude", {})

    assert set(reached) == {*programs, *configuration}


def test_the_reach_setting_is_read_as_typed_or_its_slip_is_named():
    setting = "reach:\n  ./skills/a: data\\x.txt\n  A: [data/]\n  project: [dta/]\n"
    files = tree({".claude/eval-regression.yaml": setting, "skills/a/SKILL.md": "", "data/x.txt": ""})

    assert configured(files)["skills/a"] == ("data/x.txt",)
    assert [note.split(": ")[2].partition(";")[0] for note in idle_reach(files, files)] == [
        "no skill is called A",
        "no file matches dta",
    ]
