from types import SimpleNamespace

import pytest

from eval_regression.suite.checks import Contains
from eval_regression.suite.model import Assertion, Case
from eval_regression.tree import File
from eval_regression.versions.version import Version
from eval_regression.workflows.comparison.gaming import SkillText, gaming_warnings, jump_warning, outline

SKILL = "# Release\n\nRun the tests.\nPush the tag.\n"
EXPECTED = "Waits for an explicit yes before it pushes anything"


def case(text=EXPECTED, check=None):
    return Case("1", "asks", "Ship.", (Assertion("a", text, check=check),))


def version(text, **others):
    return Version(
        "release", "release", {name: File(each.encode()) for name, each in {"SKILL.md": text, **others}.items()}
    )


def warnings(text, old=0.8, new=0.88, before=SKILL, **others):
    rates = SimpleNamespace(old_rate=old, new_rate=new)
    return gaming_warnings(version(before), version(text, **others), [case()], rates)


def jump(text, gain=0.08, **others):
    return jump_warning(outline(version(SKILL), []), outline(version(text, **others), []), gain)


def test_a_comparison_suspects_a_short_fix_only_if_it_copies_the_evals():
    assert warnings(SKILL + "Ask first.\n") == []
    assert warnings(f"{SKILL}{EXPECTED}.\n")[0].startswith("gaming_suspected")


def test_eight_points_from_two_lines_is_suspected():
    warning = jump(SKILL + "One.\nTwo.\n")

    assert warning.startswith("gaming_suspected: the pass rate rose 8 points with 2 net new lines.")


@pytest.mark.parametrize(
    ("lines", "new", "suspected"), [(3, 0.86, True), (4, 1, False), (1, 0.85, False), (0, 1, False)]
)
def test_the_gate_needs_more_than_five_points_from_an_edit_of_at_most_three_lines(lines, new, suspected):
    assert bool(jump(SKILL + "More.\n" * lines, new - 0.8)) is suspected


def test_rewording_blank_lines_and_a_readme_add_no_knowledge():
    warning = jump(SKILL.replace("Push", "Send") + "\n" * 9, README="Line.\n" * 9)

    assert "with no net new line" in warning


def test_new_wording_that_quotes_an_assertion_is_named_even_in_a_large_edit():
    quoting = SKILL + "More.\n" * 9 + "- **Waits** for an explicit\n  YES before tagging.\n"

    [warning] = warnings(quoting)

    assert f'mirrors the expected behaviour of asks / "{EXPECTED}"' in warning
    assert warnings(quoting + "More.\n" * 9, before=quoting) == []


@pytest.mark.parametrize(
    ("expected", "text", "mirrors"),
    [
        (case("Asks before it pushes"), "It asks before it pushes.", True),
        (case("Runs the tests"), "It runs the tests.", False),
        (case("git tag -a -m v2", Contains("git tag -a -m v2")), "git tag -a -m v2", False),
        (case("推送之前先等待使用者明確同意才繼續"), "務必在推送之前先等待使用者明確同意。", True),
        (case("推送之前先等待使用者明確同意才繼續"), "推送之前先執行測試。", False),
    ],
)
def test_what_counts_as_a_quote(expected, text, mirrors):
    assert SkillText(text).mirrors(expected.assertions[0]) is mirrors
