import pytest

from eval_regression import limits
from eval_regression.suite.patterns import CheckError, find


@pytest.mark.parametrize(
    ("pattern", "flags", "text", "matches"),
    [
        ("a$", "", "a\n", []),
        ("a$", "m", "a\r\n", ["a"]),
        ("a.", "", "a\r", []),
        ("a.", "s", "a\n", ["a\n"]),
        (r"\d", "", "٣3", ["3"]),
        (r"\bé", "", " é", []),
        ("é", "i", "É", ["É"]),
        ("ß", "i", "ss", []),
        (r"[\w-.]+", "", "a-b.c,", ["a-b.c"]),
        (r"[^\W_]", "", "_a", ["a"]),
        ("[[a&&b]", "", "[&", ["[", "&"]),
        ("a[]", "", "a", []),
        ("a{e}", "", "b a{e}", ["a{e}"]),
        (r"(?<q>a)\k<q>", "", "aa", ["aa"]),
        (r"\Aa", "", "a Aa", ["Aa"]),
        (r"\u{1F600}\p{Lu}", "u", "😀É", ["😀É"]),
    ],
)
def test_patterns_mean_what_they_mean_in_javascript(pattern, flags, text, matches):
    assert find(pattern, flags, text, most=9) == matches


@pytest.mark.parametrize(
    ("pattern", "flags"),
    [("f(", ""), ("(?i)a", ""), ("a++", ""), ("a", "x"), ("((a{999}){999}){999}", ""), ("(" * 999 + ")" * 999, "")],
    ids=lambda value: value[:20],
)
def test_an_invalid_pattern_is_an_error(pattern, flags):
    with pytest.raises(CheckError, match="is invalid"):
        find(pattern, flags, "a")


def test_a_runaway_pattern_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "PATTERN_SECONDS", 0.05)
    with pytest.raises(CheckError, match="did not finish"):
        find("(a|aa)+$", "", "a" * 200 + "!")
