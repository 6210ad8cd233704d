import pytest

from eval_regression import limits
from eval_regression.messages import InputError
from eval_regression.suite.load import load_suite
from eval_regression.versions.git import Repository
from tests.support.suites import EVALS, load, load_case


def contents(case):
    return {fixture.path: fixture.file.content for fixture in case.fixtures}


@pytest.mark.parametrize(
    ("declared", "source", "path"),
    [
        ("evals/files/a.csv", "skills/release/evals/files/a.csv", "evals/files/a.csv"),
        ("./files/a.csv", "skills/release/evals/files/a.csv", "files/a.csv"),
        ("files\\a.csv", "skills/release/evals/files/a.csv", "files/a.csv"),
        ("data/a.csv", "data/a.csv", "data/a.csv"),
        ("../common/a.csv", "skills/common/a.csv", "common/a.csv"),
    ],
)
def test_a_fixture_is_found_from_any_folder_that_authors_count_from(repo, declared, source, path):
    repo.write({source: b"a,b\r\n\xff"})
    [fixture] = load_case(repo, files=[declared]).fixtures
    assert (fixture.declared, fixture.source, fixture.path) == (declared, source, path)
    assert fixture.file.content == b"a,b\r\n\xff"


def test_the_skill_s_own_file_wins(repo):
    repo.write({"README.md": "project", "skills/release/README.md": "skill"})
    assert contents(load_case(repo, input_files=["README.md"])) == {"README.md": b"skill"}


def test_a_fixture_can_be_inline(repo):
    files = [{"path": "a/é.py", "content": "é"}, {"path": "empty", "content": ""}, {"path": "j", "content": {"a": 1}}]
    assert contents(load_case(repo, files=files)) == {"a/é.py": "é".encode(), "empty": b"", "j": b'{"a": 1}'}


def test_a_folder_brings_its_files_but_not_the_answers(repo):
    repo.write({"skills/release/evals/app/a": "1", "skills/release/evals/app/src/b": "2"})
    assert contents(load_case(repo, files=["evals/"])) == {"evals/app/a": b"1", "evals/app/src/b": b"2"}


@pytest.mark.parametrize("path", ["../../../secret", "/etc/hosts", "~/secret", "C:\\secret", ".git/config", "a\0b"])
@pytest.mark.parametrize("inline", [{}, {"content": "x"}])
def test_a_path_that_leaves_the_repository_is_missing(repo, path, inline):
    (repo.path.parent / "secret").write_text("secret")
    case = load_case(repo, files=[{"path": path, **inline}])
    assert (case.fixtures, case.missing_fixtures) == ((), (path,))


def test_a_link_to_the_outside_is_missing(repo):
    (repo.path.parent / "secret").write_text("secret")
    (repo.path / "link").symlink_to("../secret")
    assert load_case(repo, files=["link", "absent"]).missing_fixtures == ("link", "absent")


@pytest.mark.parametrize(("second", "message"), [("a", "two different files for a"), ("a/b", "a file and a folder")])
def test_fixtures_that_would_overwrite_each_other_are_refused(repo, second, message):
    with pytest.raises(InputError, match=message):
        load_case(repo, files=[{"path": "a", "content": "1"}, {"path": second, "content": "2"}])


def test_a_shared_fixture_counts_once_against_the_limit(repo, monkeypatch):
    monkeypatch.setattr(limits, "FIXTURE_BYTES", limits.MIB)
    repo.write({"a": "a" * 600_000, "b": "b" * 600_000})
    assert len(load(repo, [{"prompt": "p", "files": ["a"]}] * 3).cases) == 3
    with pytest.raises(InputError, match="fixtures go over 1 MiB at b"):
        load_case(repo, files=["a", "b"])


def test_a_commit_s_suite_comes_with_that_commit_s_fixtures(repo):
    repo.commit({EVALS: [{"prompt": "p", "files": ["a"]}], "skills/release/a": "old"})
    repo.write({"skills/release/a": "new"})
    with Repository(repo.path) as repository:
        assert contents(load_suite(repository.tree("HEAD"), EVALS).cases[0]) == {"a": b"old"}
