import random
import subprocess

import pytest

from eval_regression.edit.freezing import snapshot
from eval_regression.edit.parts import Edit, Kind, blocks, split_lines, undo
from eval_regression.edit.traces import hidden_changes
from eval_regression.tree import DiskTree, File
from eval_regression.versions.version import Version, patch, write_files

ROOT = "skills/my skill"
NAMES = ["SKILL.md", "notes/é x.md", "run.sh", "logo.png", "data", "more/inner.md"]
LINES = ["", "", "# Title", "- ask first", "- run the tests", "1. tag", "```", "---", "Plain words.", "  more", "a\rb"]


def split_edit(old, new):
    return [part.hunk for part in Edit(old, new).parts]


def version(files):
    as_file = {str: lambda text: File(text.encode()), bytes: File, File: lambda file: file}
    return Version("release", ROOT, {path: as_file[type(file)](file) for path, file in files.items()})


def random_file(rng, name):
    if name.endswith(".png"):
        return File(b"\0" + rng.randbytes(20))
    end = rng.choice(["\n", "\n", "\r\n"])
    return File(
        (end.join(rng.choices(LINES, k=rng.randrange(12))) + rng.choice([end, ""])).encode(), rng.random() < 0.2
    )


def random_edit(rng):
    old = {name: random_file(rng, name) for name in NAMES if rng.random() < 0.7}
    new = {name: random_file(rng, name) for name in NAMES if rng.random() < 0.7}
    for name in sorted(old.keys() & new.keys()):
        if rng.random() < 0.5:
            lines = split_lines(old[name].content)
            at = rng.randint(0, len(lines))
            lines[at : at + rng.randrange(3)] = split_lines(new[name].content)[:3]
            new[name] = File(b"".join(lines), new[name].executable)
    return version(old), version(new)


def texts(old, new):
    """What each hunk of an edit to SKILL.md removes and adds."""
    was, now = old.splitlines(keepends=True), new.splitlines(keepends=True)
    hunks = split_edit(version({"SKILL.md": old}), version({"SKILL.md": new}))
    return [("".join(was[i] for i in hunk.old), "".join(now[i] for i in hunk.new)) for hunk in hunks]


def test_undoing_nothing_gives_the_new_version_and_everything_the_old():
    for seed in range(500):
        rng = random.Random(seed)
        old, new = random_edit(rng)
        hunks = split_edit(old, new)
        assert undo(old, new, []) == new, seed
        assert undo(old, new, rng.sample(hunks, len(hunks))) == old, seed


@pytest.mark.parametrize("seed", range(25))
def test_git_applies_the_patch_for_any_hunks(repo, seed):
    rng = random.Random(seed)
    old, new = random_edit(rng)
    hunks = split_edit(old, new)
    wanted = undo(old, new, rng.sample(hunks, rng.randint(1, len(hunks))))
    write_files(repo.path / ROOT, new.files)

    subprocess.run(["git", "apply", "--allow-empty"], input=patch(new, wanted), check=True)

    assert snapshot(DiskTree(repo.path), ROOT, "release").files == wanted.files


def test_the_patch_applies_where_git_converts_line_ends(repo):
    for setting in (("core.autocrlf", "true"), ("diff.context", "0"), ("color.ui", "always")):
        subprocess.run(["git", "config", "--global", *setting], check=True)
    write_files(repo.path / ROOT, {"SKILL.md": File(b"a\r\nnew\r\nc\r\n")})

    change = patch(version({"SKILL.md": "a\nnew\nc\n"}), version({"SKILL.md": "a\nold\nc\n"}))
    subprocess.run(["git", "apply"], input=change, check=True)

    assert (repo.path / ROOT / "SKILL.md").read_bytes() == b"a\r\nold\r\nc\r\n"


def test_a_rewritten_list_pairs_each_item_with_its_rewrite():
    old = "- Run the tests.\n- Ask before you push.\n- Make a tag.\n"
    new = "* Always run the tests.\n* Make a signed tag.\n* Tell the team.\n"
    assert texts(old, new) == [
        ("- Run the tests.\n", "* Always run the tests.\n"),
        ("- Ask before you push.\n", ""),
        ("- Make a tag.\n", "* Make a signed tag.\n"),
        ("", "* Tell the team.\n"),
    ]


def test_a_huge_rewrite_is_still_split():
    old, new = ("".join(f"- {word} {number}\n" for number in range(300)) for word in ("old", "new"))
    assert texts(old, new)[299] == ("- old 299\n", "- new 299\n")


def test_a_script_is_not_split_as_prose():
    assert len(split_edit(version({"run.sh": "# a\nx\n"}), version({"run.sh": "# b\ny\n# c\nz\n"}))) == 1


def test_markdown_falls_into_frontmatter_headings_paragraphs_and_items():
    parts = [
        "---\nname: x\ntools:\n- Read\n---\n\n",
        "# Title\n",
        "Two lines\nof prose.\n\n",
        "Run this:\n\n````sh\n# no heading\n\n```\n- no item\n````\n",
        "- An item\nthat wraps.\n\n  And goes on.\n",
        "  - A nested one.\n",
        "2) Another.\n\n",
        "The end",
    ]
    for end in ("\n", "\r\n"):
        lines = split_lines("".join(parts).replace("\n", end).encode())
        assert [b"".join(lines[i] for i in block).decode().replace(end, "\n") for block in blocks(lines)] == parts


def test_whole_files_and_modes_are_hunks_of_their_own():
    old = version({"gone.md": "a\n\nb\n", "logo.png": b"\0a", "run.sh": "a\n"})
    new = version({"empty": "", "logo.png": b"\0b", "run.sh": File(b"b\n", executable=True)})
    hunks = split_edit(old, new)

    assert [(hunk.path, hunk.kind) for hunk in hunks] == [
        ("empty", Kind.FILE),
        ("gone.md", Kind.FILE),
        ("logo.png", Kind.FILE),
        ("run.sh", Kind.MODE),
        ("run.sh", Kind.LINES),
    ]
    assert undo(old, new, [hunks[3]]).files["run.sh"] == File(b"b\n")


def test_a_restored_last_line_is_not_glued_to_the_next():
    old, new = version({"SKILL.md": "- ask"}), version({"SKILL.md": "- ask twice\n- tag"})
    assert undo(old, new, split_edit(old, new)[:1]).files["SKILL.md"].content == b"- ask\n- tag"


def test_a_restored_file_displaces_the_folder_that_took_its_name():
    old, new = version({"notes": "a\n"}), version({"notes/one.md": "a\n"})
    assert undo(old, new, split_edit(old, new)[:1]) == old


def test_the_patch_has_context_even_if_the_temporary_folder_lies_in_a_repository(repo, monkeypatch):
    repo.git("config", "diff.context", "0")
    monkeypatch.setattr("tempfile.tempdir", str(repo.path))

    assert b"@@ -1,3 +1,3 @@" in patch(version({"SKILL.md": "a\nnew\nc\n"}), version({"SKILL.md": "a\nold\nc\n"}))


@pytest.mark.parametrize(
    ("path", "may_hide"), [("scripts/x.sh", True), ("commands/x.sh", False), ("agents/x.mdx", False)]
)
def test_no_old_trial_stands_in_after_an_edit_among_commands_and_agents(path, may_hide):
    assert (hidden_changes(version({path: "a\n"}), version({path: "b\n"})) is not None) is may_hide
