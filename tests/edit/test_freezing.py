"""What the two versions hold."""

import pytest

from eval_regression.edit.freezing import committed_version, edited_version
from eval_regression.edit.parts import Edit
from eval_regression.selection.choices import resolve_target
from eval_regression.versions.git import Repository
from tests.support.release import SKILL, SKILL_TEXT, reword_it


def versions(repo, name="release"):
    with Repository(repo.path) as repository:
        now = repository.working_tree()
        target = resolve_target(now, repository.root, name)
        return committed_version(repository.tree("HEAD"), now, target), edited_version(now, target)


def changes(repo, name="release"):
    return {file.path.rpartition("/")[2]: file.change for file in Edit(*versions(repo, name)).changed_files}


def test_staged_unstaged_and_untracked_files_are_the_edit_but_ignored_ones_are_not(release):
    release.commit({".gitignore": "*.log\n", "skills/release/gone.md": "a"})
    release.write({f"skills/release/{name}": "b" for name in ("staged.md", 'né "w".md', "debug.log")})
    release.git("add", "skills/release/staged.md")
    (release.path / "skills/release/gone.md").unlink()
    reword_it(release)

    assert changes(release) == {
        "SKILL.md": "modified",
        "gone.md": "deleted",
        "staged.md": "added",
        'né "w".md': "added",
    }


def test_the_old_version_has_what_git_archive_would_leave_out(release):
    release.commit({".gitattributes": "*.md export-ignore\n"})

    assert versions(release)[0].files["SKILL.md"].content == SKILL_TEXT.encode()


def test_an_edit_that_git_was_told_to_overlook_is_still_an_edit(release):
    release.git("update-index", "--assume-unchanged", SKILL)
    reword_it(release)

    assert changes(release) == {"SKILL.md": "modified"}


@pytest.mark.parametrize("named", ["qa", ["qa"]])
def test_the_evals_folder_that_a_manifest_names_is_not_staged(release, named):
    release.commit({".claude-plugin/plugin.json": {"name": "kit", "experimental": {"evals": named}}, "qa/a.txt": "a"})

    assert sorted(versions(release)[1].files) == [".claude-plugin/plugin.json", "skills/release/SKILL.md"]


def test_line_ends_that_git_converts_are_no_edit(release):
    release.git("config", "core.autocrlf", "true")
    release.write({SKILL: SKILL_TEXT.replace("\n", "\r\n")})

    assert changes(release) == {}


def test_a_renamed_folder_is_followed(release):
    (release.path / "skills/release").rename(release.path / "skills/ship")
    release.replace("skills/ship/SKILL.md", "# Release", "# Ship")

    assert changes(release, "ship") == {"SKILL.md": "modified"}


def test_an_unrelated_skill_that_was_deleted_is_not_taken_for_the_old_version(release):
    release.git("rm", "-r", "skills/release")
    release.write({"skills/poem/SKILL.md": "Write a poem about the sea."})

    assert versions(release, "poem")[0].files == {}


@pytest.mark.parametrize("committed", [False, True])
def test_links_are_followed_inside_the_repository_only_and_never_to_the_evals(release, tmp_path, committed):
    release.write({"common/guide.md": "shared", tmp_path / "private.txt": "private"})
    links = {
        "guide": "../../common",
        "up": "../../../private.txt",
        "abs": tmp_path / "private.txt",
        "key": "evals",
        "loop": ".",
    }
    for name, destination in links.items():
        (release.path / "skills/release" / name).symlink_to(destination)
    if committed:
        release.commit()

    assert sorted(versions(release)[0 if committed else 1].files) == ["SKILL.md", "guide/guide.md"]


@pytest.mark.parametrize(
    ("path", "content", "behavioural"),
    [
        ("README.md", "new", False),
        ("docs/history.md", "new", False),
        ("docs/steps.md", "new", True),
        ("scripts/tag.sh", "new", True),
        ("SKILL.md", f"{SKILL_TEXT}\n\nSee docs/steps.md.  \n\n", False),
        (".claude-plugin/plugin.json", {"name": "release", "version": "2"}, False),
        (".claude-plugin/plugin.json", {"name": "release", "hooks": "./hooks.json"}, True),
    ],
)
def test_changed_files_are_sorted_into_behavioural_and_not(release, path, content, behavioural):
    manifest = {"skills/release/.claude-plugin/plugin.json": {"name": "release", "version": "1"}}
    release.commit({SKILL: f"{SKILL_TEXT}See docs/steps.md.\n", **manifest})
    release.write({f"skills/release/{path}": content})

    assert [file.behavioural for file in Edit(*versions(release)).changed_files] == [behavioural]
