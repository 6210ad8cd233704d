import pytest

from eval_regression.messages import InputError
from eval_regression.tree import DiskTree
from eval_regression.versions.git import Repository


@pytest.fixture(params=["disk", "commit"])
def tree(request, repo):
    """`tree(files, links)` builds the same tree on disk or as a commit."""
    (repo.path.parent / "secret").write_text("secret")
    with Repository(repo.path) as repository:

        def build(files, links=None):
            repo.write(files)
            for name, target in (links or {}).items():
                (repo.path / name).parent.mkdir(exist_ok=True)
                (repo.path / name).symlink_to(target)
            return DiskTree(repo.path) if request.param == "disk" else repository.tree(repo.commit())

        yield build


def test_files_are_walked_in_order_and_through_links(tree):
    files = tree({"a/z": "1", "a/b/c": "2", "common/d": "3"}, {"a/link": "../common"})
    assert list(files.walk("a")) == ["a/b/c", "a/link/d", "a/z"]
    assert files.read("a/link/d") == b"3"


@pytest.mark.parametrize("path", ["../secret", "a/../../secret", "out", "up/secret", "loop", ".git/HEAD", "a" * 300])
def test_nothing_outside_can_be_read(tree, path):
    files = tree({"a/b": "1"}, {"out": "../secret", "up": "..", "loop": "loop"})
    assert list(files.walk()) == ["a/b"]
    with pytest.raises(InputError, match="no such file inside the repository"):
        files.read(path)


def test_links_that_lead_in_a_circle_are_walked_once(tree):
    files = tree({"a/1": "", "b/2": ""}, {"a/to-b": "../b", "b/to-a": "../a", "a/up": ".."})
    assert list(files.walk("a")) == ["a/1", "a/to-b/2"]


def test_a_maze_of_links_is_refused(tree, monkeypatch):
    monkeypatch.setattr("eval_regression.tree.WAYS_TO_A_LINK", 20)
    links = {f"d{n}/{name}": f"../d{n + 1}" for n in range(11) for name in "ab"}
    with pytest.raises(InputError, match="in too many ways"):
        list(tree({"d11/end": ""}, links).walk("d0"))


def test_a_file_over_the_limit_is_refused(tree):
    files = tree({"big": "12345", "small": "1"})
    with pytest.raises(InputError, match="big: goes over the size limit"):
        files.file("big", limit=4)
    assert files.read("small") == b"1"
