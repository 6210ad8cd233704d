import pytest

from eval_regression.suite.lint import lint
from eval_regression.suite.load import load_suite
from eval_regression.tree import DiskTree
from tests.support.suites import EVALS, load

SKILL = 'Run "git tag" last.\n'


def warnings(repo, **fields):
    return lint(load(repo, [{"id": 1, "prompt": "Ship it", **fields}]), SKILL)


@pytest.mark.parametrize(
    ("check", "warning"),
    [
        ({"type": "tool_used", "tool": "Bash", "max": 0}, "cannot pass: max: 0 is below min: 1"),
        ({"type": "tool_used", "tool": "Bash", "min": 0}, "cannot fail: min: 0 without max"),
        ({"type": "tool_used", "tool": "Bash", "input_match": "("}, "cannot be decided: the pattern /(/ is invalid"),
        ({"type": "tool_used", "tool": "bash"}, "never sees a call"),
        ({"type": "tool_order", "before": "Read", "after": "bash"}, "never sees a call"),
        ({"type": "tool_order", "before": "Read", "after": "Read"}, "cannot pass"),
        ({"type": "regex", "pattern": "(?i)a", "match": "count:2"}, "cannot be decided"),
        ({"type": "regex", "pattern": "yes|"}, "cannot fail: /yes|/ matches any text"),
        ({"type": "regex", "pattern": "git tag", "target": "trace"}, "cannot fail once the skill loads"),
        ({"type": "regex", "pattern": "tag", "target": "trace", "match": "not_contains"}, "cannot pass once"),
        ({"type": "not_contains", "value": ""}, "cannot pass"),
        ({"type": "file_exists", "path": "./a.md"}, "cannot pass"),
        ({"type": "file_exists", "path": "*.{js,ts}", "exists": False}, "cannot fail"),
        ({"type": "file_exists", "path": "SKILL.md"}, "cannot pass: SKILL.md is a fixture"),
    ],
)
def test_a_check_with_only_one_outcome_is_named(repo, check, warning):
    [line] = warnings(repo, files=["SKILL.md"], assertions=[{"id": "a", **check}])
    assert line.startswith(f"{EVALS}: case 1, assertion a {warning}")


def test_sound_checks_raise_no_warning(repo):
    checks = [
        "Asks first",
        {"type": "tool_used", "tool": "mcp__git__push", "min": 0, "max": 0},
        {"type": "regex", "pattern": "git tag"},
        {"type": "regex", "pattern": "^(?!.*sorry)"},
        {"type": "regex", "pattern": '"command":"git tag', "target": "trace"},
        {"type": "file_exists", "path": "**/*.md"},
    ]
    assert warnings(repo, assertions=checks) == []


def test_a_case_that_will_be_skipped_is_named(repo):
    nothing, fixture = warnings(repo, files=["absent.csv"])
    assert "case 1 has nothing to grade" in nothing
    assert "its fixture absent.csv is missing" in fixture


def test_a_slash_command_cannot_show_triggering_but_a_path_can(repo):
    assert "makes no Skill call" in warnings(repo, prompt="/release now", should_trigger=True)[0]
    assert warnings(repo, prompt="/srv/app is ready", should_trigger=True) == []


def test_case_folders_are_linted_too(repo):
    repo.write({"skills/release/evals/ship/graders/no-shell.md": "---\ntype: tool_used\ntool: Bash\nmax: 0\n---\n"})
    repo.write({"skills/release/evals/ship/prompt.md": "Ship it"})
    [line] = lint(load_suite(DiskTree(repo.path), "skills/release/evals"), SKILL)
    assert "assertion no-shell cannot pass" in line
