import pytest

from eval_regression.runners.shell_commands import opened_by


@pytest.mark.parametrize(
    ("command", "is_run"),
    [
        ("sh /a/x.py", [True]),
        ("FAST=1 ../a/x.py | head -3", [True]),
        ("cd /a && python3 -u x.py", [True]),
        ("cd ..; python3 -m a.x", [True]),
        ('echo "$(python3 /a/x.py)"', [True]),
        ("timeout 5 uv run --quiet /a/x.py", [True]),
        ("(cd '/a'; head x.py)", [False]),
        ("git add /a/x.py; sh -n /a/x.py; python3 -m py_compile /a/x.py; python3 y.py /a/x.py", [False] * 4),
        ("# /a/x.py is next\ntrue", []),
        ("cat >notes <<'EOF'\nsh /a/x.py\nEOF\nwc /a/x.py", [False]),
        ("echo 'later; sh /a/x.py'", []),
        ("python3 a/x.py; cat x.py", []),
    ],
)
def test_a_file_is_run_or_only_named(command, is_run):
    assert [run for path, run in opened_by(command, "/work") if path == "/a/x.py"] == is_run
