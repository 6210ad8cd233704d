import os
from pathlib import Path

import pytest

from eval_regression.files import parse_json, parse_text, parse_yaml, split_frontmatter, write_atomically
from eval_regression.messages import InputError
from tests.support.release import reword_it

ALIASES_OF_ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
ALIASES_IN_ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))
ALIASES_OF_A_LONG_TEXT = f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]"


def test_a_file_saved_on_windows_reads_like_any_other():
    assert parse_text(b"\xef\xbb\xbfa\r\nb", "f") == "a\nb"
    assert parse_json(b'\xef\xbb\xbf{"a":\r\n1}', "f") == parse_yaml(b"\xef\xbb\xbfa: 1\r\n", "f") == {"a": 1}


@pytest.mark.parametrize(
    ("parse", "content", "message"),
    [
        (parse_text, b"a\ncaf\xe9", "line 2 is not UTF-8"),
        (parse_json, b'[\n"caf\xe9"]', "line 2 is not UTF-8"),
        (parse_json, b"[\n1 2]", "line 2, column 3: not valid JSON"),
        (parse_json, b"[1,\n]", "comma"),
        (parse_json, b"// mine\n[]", "allows no comment"),
        (parse_json, b"[1", "ends too early"),
        (parse_json, b"[" * 1_000_000, "nested too deeply"),
        (parse_yaml, b"a: caf\xe9 noir", "save it as plain UTF-8"),
        (parse_yaml, "a: 1\nb: c: d", "line 2: not valid YAML"),
        (parse_yaml, "a: !!python/name:os.getcwd", "not valid YAML"),
        (parse_yaml, "a: 2026-13-45", "put it in quotes"),
        (parse_yaml, "a: !!bool maybe", "put it in quotes"),
        (parse_yaml, "[" * 101 + "]" * 101, "more than 100 levels"),
        (parse_yaml, ALIASES_IN_ALIASES, "more than 100 levels"),
        (parse_yaml, ALIASES_OF_ALIASES, "use fewer aliases"),
        (parse_yaml, ALIASES_OF_A_LONG_TEXT, "use fewer aliases"),
        (parse_yaml, "&a [*a]", "use fewer aliases"),
    ],
    ids=lambda value: str(getattr(value, "__name__", value))[:30],
)
def test_a_bad_file_gets_a_message_that_names_it(parse, content, message):
    with pytest.raises(InputError, match=f"^f: .*{message}"):
        parse(content, "f")


def test_ordinary_aliases_and_merges_work():
    document = parse_yaml("a: &a {x: 1, y: 1}\nb: {<<: *a, y: 2}", "f", unique_keys=True)
    assert document["b"] == {"x": 1, "y": 2}


@pytest.mark.parametrize("parse", [parse_json, parse_yaml])
def test_a_repeated_key_can_be_refused(parse):
    assert parse(b'[{"a": 1, "a": 2}]', "f") == [{"a": 2}]
    with pytest.raises(InputError, match='"a" comes twice'):
        parse(b'[{"a": 1, "a": 2}]', "f", unique_keys=True)


def test_only_a_leading_header_is_frontmatter():
    assert split_frontmatter("---\na: 1\n---\nbody\n---\n") == ("a: 1\n", "body\n---\n")
    assert split_frontmatter("body\n---\na\n---\n") == ("", "body\n---\na\n---\n")


def test_rewriting_a_file_keeps_its_mode(tmp_path):
    path = tmp_path / "new" / "script"
    write_atomically(path, "old")
    path.chmod(0o750)
    write_atomically(path, "é\n")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == ("é\n".encode(), 0o750)


def test_a_full_disk_leaves_the_old_content_and_no_draft(tmp_path, monkeypatch):
    path = tmp_path / "new" / "history"
    write_atomically(path, "old")

    def fill_up(draft, data):
        draft.write_text("ne")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(OSError, match=r"No space left.*history"):
        write_atomically(path, "new")
    assert {file.name: file.read_text() for file in path.parent.iterdir()} == {"history": "old"}


def test_an_output_flag_writes_through_a_link_a_fifo_and_a_device(release, agent, cli, tmp_path):
    reword_it(release)
    link, fifo = tmp_path / "link", tmp_path / "fifo"
    link.symlink_to("junit.xml")
    os.mkfifo(fifo)
    reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
    terminal, device = os.openpty()

    ran = cli("run", "release", *agent.flags(), "--junit", link, "--sarif", fifo, "--markdown", os.ttyname(device))

    assert (ran.code, link.is_symlink(), fifo.is_fifo()) == (0, True, True)
    assert "<testsuite" in (tmp_path / "junit.xml").read_text()
    assert b'"runs"' in os.read(reader, 65536)
    assert b"release" in os.read(terminal, 65536)
    for descriptor in (reader, terminal, device):
        os.close(descriptor)
