import pytest

from eval_regression.corpus.matching import is_tightened, rewording


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Please fix the bug.", "Fix the bug"),
        ("Names an owner", "Clearly names the owner."),
        ("It should stop, and ask", "It must stop and ask"),
        ("Doesn\u2019t push", "Does not push"),
    ],
)
def test_edits_that_keep_the_meaning(old, new):
    assert is_tightened(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Explicitly names the owner", "Names the owner"),
        ("It must stop", "It should stop"),
        ("Does not name the key", "Does not explicitly name the key"),
        ("Does NOT name the key", "Does NOT explicitly name the key"),
        ("Refuses to name the key", "Refuses to explicitly name the key"),
        ("Calls it safe", "Calls it unsafe"),
        ("Tests and builds", "Tests or builds"),
        ("Tests before building", "Building before tests"),
        ("Prints `the end`", "Prints `end`"),
        ("Answers YES", "Answers yes"),
        ("No, delete it", "No delete it"),
        ("Picks option a.", "Picks option."),
        ("Picks plan A first", "Picks plan first"),
        ("Keeps x < y", "Keeps x > y"),
        ("Edits .env", "Edits env"),
        ("Runs ls ..", "Runs ls"),
        ("先询问用户", "不询问用户"),
    ],
)
def test_edits_that_may_not(old, new):
    assert not is_tightened(old, new)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("Pushes", "Never pushes", "a negation"),
        ("It can push", "It can't push", "a negation"),
        ("Waits 1.5 s", "Waits 15 s", "a number"),
        ("Asks once", "Asks twice", "a number"),
    ],
)
def test_a_negation_or_a_number_is_named(old, new, reason):
    assert not is_tightened(old, new)
    assert rewording(old, new).startswith(reason)


def test_white_space_counts_only_in_code():
    assert not rewording("Fix this\nbug", "Fix  this bug\n")
    assert rewording("```\nif x:\n  y\n```", "```\nif x:\ny\n```")


def test_a_long_text_is_shown_from_near_the_edit():
    opening = "word " * 100
    assert rewording(opening + "left", opening + "right").endswith('now "… word word word word word right"')
