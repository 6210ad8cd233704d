import pytest

from eval_regression.messages import InputError
from eval_regression.workflows.score.history import StoredScore

SUITE = """\
# 評估 🔬: pass_rate: 12
skill: release
notes: |
  pass_rate: 7
  last_eval: never
last_eval:   "2020-01-02"   # 上次
pass_rate: 100  # 11/11
scenarios:
  - {id: a, pass_rate: 3}
  - context: >-
      Выпусти 2.0
"""


def updated(text, rate=2 / 3):
    return StoredScore(text.encode(), "suite").updated("2026-05-06", rate).decode()


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), str.rstrip])
def test_only_the_two_values_change(saved):
    assert updated(saved(SUITE)) == saved(SUITE.replace("2020-01-02", "2026-05-06").replace(": 100 ", ": 66.7 "))


@pytest.mark.parametrize(
    ("before", "read", "rate", "after"),
    [
        (" 100", 1, 0.5, " 50"),
        (" 1.0", 1, 0.5, " 0.5"),
        (" 1", 1, 2 / 3, " 0.667"),
        (" 0.5", 0.5, 1, " 1.0"),
        (" 0.5", 0.5, 0, " 0.0"),
        (" 50", 0.5, 0, " 0"),
        (" 0", 0, 0.5, " 50"),
        (" 50", 0.5, 0.01, " 1%"),
        (" '85%'", 0.85, 1, " '100%'"),
        (" null", None, 1, " 100"),
        ("", None, 0.5, " 50"),
        ("  # none yet", None, 0.5, " 50  # none yet"),
    ],
)
def test_the_rate_keeps_the_files_own_scale(before, read, rate, after):
    assert StoredScore(f"pass_rate:{before}\n".encode(), "suite").pass_rate == read
    assert updated(f"pass_rate:{before}\nskill: a\n", rate) == f"pass_rate:{after}\nskill: a\n"
    assert StoredScore(f"pass_rate:{after}\n".encode(), "suite").pass_rate == pytest.approx(rate, abs=0.001)


@pytest.mark.parametrize(
    ("before", "after"), [("2020-01-02", "2026-05-06"), ("null", '"2026-05-06"'), ("''", "'2026-05-06'")]
)
def test_the_date_keeps_its_quotes(before, after):
    assert updated(f"{{last_eval: {before}, skill: a}}") == f"{{last_eval: {after}, skill: a}}"


@pytest.mark.parametrize("text", ["skill: a\nscenarios: []\n", "- last_eval\n- b\n- c\n"])
def test_a_key_that_the_file_lacks_is_not_added(text):
    assert updated(text) == text


@pytest.mark.parametrize("value", ["11/11", "140", "&rate 50", "|\n  50", "[50]"])
def test_a_value_that_cannot_be_replaced_safely_is_refused(value):
    with pytest.raises(InputError, match="suite: pass_rate is"):
        updated(f"pass_rate: {value}\n")
