"""Opening a repository from wherever the user stands."""

import pytest

from eval_regression.messages import InputError
from eval_regression.versions.git import Repository, find_root
from tests.support.release import SKILL, SKILL_TEXT
from tests.support.repo import Repo


def opened(start):
    """The top, HEAD, and a committed and an edited file, which come from two stores of objects."""
    with Repository(start) as repository:
        now = repository.working_tree()
        return repository.root, repository.find_commit("HEAD"), now.read(SKILL).decode(), now.read("? new.md")


@pytest.mark.parametrize("name", ["plain", "two\nlines"])
def test_from_a_subfolder_a_link_and_a_worktree(tmp_path, name):
    repo = Repo(tmp_path / name)
    head = repo.commit({SKILL: SKILL_TEXT})
    repo.write({"? new.md": "New."})
    (tmp_path / "link").symlink_to(repo.path / "skills/release")
    repo.git("worktree", "add", "--quiet", tmp_path / "other")
    (tmp_path / "other/? new.md").write_text("Other.")

    assert opened(repo.path / "skills") == opened(tmp_path / "link") == (repo.path, head, SKILL_TEXT, b"New.")
    assert opened(tmp_path / "other/skills") == (tmp_path / "other", head, SKILL_TEXT, b"Other.")


def test_before_the_first_commit(repo):
    repo.write({SKILL: SKILL_TEXT, "? new.md": "New."})

    assert opened(repo.path / "skills") == (repo.path, None, SKILL_TEXT, b"New.")


def test_gits_own_folder_and_a_plain_one_have_no_top(release, tmp_path):
    assert (find_root(release.path / ".git"), find_root(tmp_path)) == (None, None)


def test_a_repository_of_another_owner_gets_gits_remedy(release, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")

    with pytest.raises(InputError, match=r"git config --global --add safe\.directory"):
        find_root(release.path)
