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


@pytest.mark.parametrize(
    ("command", "after_success", "otherwise"),
    [
        ("false && sh /a/x.py", True, False),
        ("mkdir -p out &&\n  sh /a/x.py 2>&1 | tail -3\n", True, False),
        ("mkdir -p out && \\\n  sh /a/x.py", True, False),
        ("cd /elsewhere && sh /a/x.py", True, False),
        ("set -eu\nfalse\nsh /a/x.py", True, False),
        ("cd /a && sh x.py || echo failed", True, True),
        ("false && echo no; sh /a/x.py && false", True, True),
        ("if sh /a/x.py; then echo yes; fi", True, True),
        ("exec sh /a/x.py", True, True),
        ("false && sh /a/x.py; echo done", False, False),
        ("false && sh /a/x.py || echo failed", False, False),
        ("false && sh /a/x.py | grep ok", False, False),
        ("false && sh /a/x.py &", False, False),
        ("false && cd /a && sh x.py; echo done", False, False),
        ("true || sh /a/x.py", False, False),
        ("true || echo | sh /a/x.py", False, False),
        ("true || (echo; sh /a/x.py)", False, False),
        ("true || { echo; sh /a/x.py; }", False, False),
        ("echo $(false && sh /a/x.py)", False, False),
        ("(false && sh /a/x.py) | cat", False, False),
        ("if false; then sh /a/x.py; fi", False, False),
        ("while false; do\n  sh /a/x.py\ndone", False, False),
        ("later() {\n  sh /a/x.py\n}", False, False),
        ("exit 0; sh /a/x.py", False, False),
        ("echo # first this; sh /a/x.py", False, False),
    ],
)
def test_a_script_ran_only_if_the_command_surely_got_to_it(command, after_success, otherwise):
    ran = [("/a/x.py", True) in opened_by(command, "/work", succeeded) for succeeded in (True, False)]

    assert ran == [after_success, otherwise]
