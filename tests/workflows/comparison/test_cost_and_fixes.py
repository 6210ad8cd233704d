"""Waiting less, rises in cost, and fixes that are confirmed."""

import pytest

from tests.support.agent import RECITE
from tests.support.release import SKILL, SKILL_TEXT, break_it, reword_it


def test_a_suspect_is_followed_up_while_another_case_still_runs(release, agent, cli):
    break_it(release)
    calls = f"$(grep -c '^1$' {agent.folder}/calls.log)"
    waits = f'[ "$EVAL_CASE_ID" = 1 ] || until [ {calls} -gt 2 ]; do sleep 0.05; done; {RECITE}'

    ran = cli("run", "release", "--timeout", 20, "--json", *agent.flags(waits))

    assert (ran.json["verdict"], ran.json["runs"]["errored"]) == ("regressed", 0)


def tokens(old, new):
    count = f"$(grep -q Releasing $EVAL_SKILL_DIR/SKILL.md && echo {new} || echo {old})"
    return f"""echo '{{"tokens": '{count}'}}' >"$EVAL_TRACE_FILE"; {RECITE}"""


@pytest.mark.parametrize(("limit", "code"), [(None, 0), ("50", 1), ("250%", 0)])
def test_a_rise_in_cost_is_named_and_fails_only_above_the_limit(release, agent, cli, limit, code):
    reword_it(release)
    flags = [*(["--max-cost-increase", limit] if limit else []), *agent.flags(tokens(1000, 3000))]

    ran = cli("run", "release", "--json", *flags)

    assert (ran.code, ran.json["verdict"]) == (code, "safe")
    assert ran.json["cost_rise"] == {"old": 1000, "new": 3000, "unit": "tokens", "confirmed": bool(code)}
    assert (
        "More expensive: a run costs 3,000 tokens, up from 1,000 tokens (+200%)." in cli("run", "release", *flags).out
    )
    assert cli("report", ran.json["iteration_dir"]).code == code


def test_a_fall_in_cost_is_named_too(release, agent, cli):
    reword_it(release)
    flags = agent.flags(tokens(3000, 1000))

    ran = cli("run", "release", "--json", *flags).json

    assert (ran["cost_rise"], ran["cost_fall"]["new"]) == (None, 1000)
    assert "Cheaper: a run costs 1,000 tokens, down from 3,000 tokens (-67%)." in cli("run", "release", *flags).out


def test_a_small_rise_is_not_named_and_an_unknown_cost_is_untested(release, agent, cli):
    reword_it(release)

    assert cli("run", "release", "--json", *agent.flags(tokens(1000, 1150))).json["cost_rise"] is None
    unknown = cli("run", "release", "--max-cost-increase", 10, "--json", *agent.flags()).json
    assert [each["subject"] for each in unknown["untested"]] == ["the cost"]


def test_a_fix_is_confirmed_on_request(release, agent, cli):
    break_it(release)
    release.commit()
    release.write({SKILL: SKILL_TEXT})

    ran = cli("run", "release", "--confirm-improvements", *agent.flags())

    assert "Improved, and confirmed:\n  asks-first / says Ask before" in ran.out
    assert "gaming" not in ran.out


def test_a_rise_from_nothing_counts_and_a_case_without_a_cost_is_named(release, agent, cli):
    reword_it(release)
    cost = "$(grep -q Releasing $EVAL_SKILL_DIR/SKILL.md && echo 3 || echo 0)"
    script = f"""[ $EVAL_CASE_ID = 2 ] || echo '{{"cost_usd": '{cost}'}}' >"$EVAL_TRACE_FILE"; {RECITE}"""

    ran = cli("run", "--max-cost-increase", 50, "--max-cost-usd", 99, "--no-confirm", "--json", *agent.flags(script))

    assert (ran.code, [each["subject"] for each in ran.json["untested"]]) == (1, ["the cost of tests"])
    assert ran.json["notes"] == []
