import pytest

from eval_regression.workflows.comparison.shell_commands import read_by, run_by


@pytest.mark.parametrize(
    ("command", "is_read", "is_run"),
    [
        ("sh /a/x.py", False, True),
        ("FAST=1 ../a/x.py | head -3", False, True),
        ("cd /a && python3 x.py", False, True),
        ("cd ..; python3 -m a.x", False, True),
        ('echo $(python3 "/a"/x.py)', False, True),
        ("node --import=/a/x.py", False, True),
        ("(cd '/a'; head x.py)", True, False),
        ("ls -l /a/x.py; chmod +x /a/x.py", False, False),
        ("# /a/x.py is next\ntrue", False, False),
        ("python3 a/x.py; cat x.py", False, False),
    ],
)
def test_a_file_is_read_run_or_only_looked_at(command, is_read, is_run):
    assert ["/a/x.py" in paths([command], "/work") for paths in (read_by, run_by)] == [is_read, is_run]
