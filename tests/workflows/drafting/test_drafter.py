"""`init`, and `run --draft` with a drafter that writes cases for rules."""

import json
import shlex

import pytest

from eval_regression.schemas import violation
from tests.support.agent import RECITE
from tests.support.model import follow_steps
from tests.support.release import ASK_FIRST, CASES, SKILL, SKILL_TEXT, SUITE, break_it, reword_it


@pytest.fixture
def bare(repo):
    repo.commit({SKILL: SKILL_TEXT})
    return repo


@pytest.fixture
def draft(agent, drafter, cli):
    return lambda *flags, also=(): cli("run", "--draft", *flags, *agent.flags(), *drafter.flags(*also))


def test_a_lost_rule_is_found_told_in_plain_words_and_blamed(bare, draft, drafter):
    break_it(bare)

    ran = draft("--blame", "--json")

    assert (ran.code, {case["drafted"] for case in ran.json["cases"]}) == (1, {True})
    assert ran.json["culprits"][0]["hunks"][0]["start"] == 9
    assert ran.json["culprits"][0]["note"] == "Undoing this change mends it."  # the edit has no other part
    assert f"Side effect, confirmed: No longer follows this: {ASK_FIRST} ({SKILL}:9" in draft().out
    [request] = drafter.requests
    assert [rule["text"] for rule in request["rules"] if rule["touched"]] == [ASK_FIRST]
    assert bare.git("status", "--porcelain").split() == ["M", SKILL]


def test_progress_counts_each_run_once(bare, draft):
    reword_it(bare)

    ran = draft("--json")

    assert "[{0}/{0}]".format(ran.json["runs"]["executed"]) in ran.err


def test_nobody_can_redraft_until_green(bare, draft, drafter, agent):
    break_it(bare)
    draft()
    calls = len(agent.calls)

    assert (draft().code, len(agent.calls)) == (1, calls)
    assert (draft("--fresh").code, len(drafter.requests)) == (1, 1)


def test_an_assertion_that_the_old_version_fails_is_dropped(bare, draft):
    reword_it(bare)

    ran = draft("--json", also=["never said"])

    assert (ran.code, ran.json["verdict"], ran.json["untested"]) == (0, "safe", [])
    assert [len(case["assertions"]) for case in ran.json["cases"]] == [1, 1, 1]


def test_with_a_suite_only_the_edited_rules_get_cases(release, draft):
    release.replace(SKILL, "Make an annotated tag", "Make an annotated tag, and sign it")

    assert [case.get("drafted") for case in draft("--json").json["cases"]] == [None, None, True]


def test_a_drafted_regression_can_be_accepted_and_its_cases_kept(bare, draft, cli):
    break_it(bare)
    result = draft("--changed", "--json").json["targets"][0]

    assert cli("accept", "--case", result["cases"][0]["id"], "--reason", "Meant.").code == 0
    assert draft().code == 0
    assert cli("init", "--from", result["iteration_dir"]).code == 0
    assert [(case["drafted"], "setup" in case) for case in json.loads(bare.read(SUITE))["evals"]] == [(True, False)] * 3


def test_an_unusable_drafter_is_retried_and_is_then_an_error(bare, agent, cli, tmp_path):
    break_it(bare)

    ran = cli("run", "--draft", *agent.flags(), "--draft-command", f"echo >>{tmp_path}/tries; echo Sure!")

    assert (ran.code, (tmp_path / "tries").read_text(), agent.calls) == (2, "\n" * 3, [])
    assert "--draft-command must print JSON" in ran.err


def test_init_keeps_only_what_fails_without_its_rule(bare, agent, drafter, cli):
    obeys = f"{RECITE}; echo '- Run the tests first.'"

    ran = cli("init", "--json", *agent.flags(obeys), *drafter.flags("never said", "# Release"))

    suite = json.loads(bare.read(SUITE))
    assert [rule["status"] for rule in ran.json["rules"]] == ["obeyed", "guarded", "guarded"]
    assert [[each["value"] for each in case["assertions"]] for case in suite["evals"]] == [
        [ASK_FIRST],
        ["- Make an annotated tag."],
    ]
    assert (violation("evals", suite), cli("validate", "--json").json["warnings"]) == (None, [])
    assert "tried" in drafter.requests[1]


def test_init_adds_to_a_suite_and_writes_nothing_until_it_is_done(bare, agent, drafter, cli):
    bare.commit({SUITE: {"evals": CASES[1:]}})
    before, flags = bare.read(SUITE), [*agent.flags(), *drafter.flags()]
    assert cli("init", "--dry-run", "--json", *flags).json["planned_runs"] > 0
    assert (cli("init", "--max-runs", 3, *flags).code, bare.read(SUITE)) == (3, before)

    ran, _ = follow_steps(cli, "init", "--steps", *flags)

    cases = json.loads(bare.read(SUITE))["evals"]
    assert (ran.code, cases[0], [case["rule"] for case in cases[1:]]) == (
        0,
        CASES[1],
        [ASK_FIRST, "- Make an annotated tag."],
    )


@pytest.mark.parametrize(
    "case",
    [
        {},
        {"prompt": "Go.", "assertions": [{"type": "contains"}]},
        {"prompt": "Go.", "user": "Me", "follow_ups": ["Yes"]},
    ],
)
def test_the_schema_refuses_a_faulty_case(case):
    assert violation("evals", {"evals": [case]})


def test_the_offer_without_evals_has_prices_and_a_template_that_is_carried_out(bare, cli):
    break_it(bare)
    offer = cli("start").out
    bare.write({SUITE: offer[offer.index("{") :]})

    assert ("--draft" in offer, "init --steps" in offer, "$" in offer) == (True, True, True)
    assert violation("evals", json.loads(bare.read(SUITE))) is None
    assert cli("validate", "--json").json["cases"][0]["depth"] == "full"


def replying(*cases):
    return ["--draft-command", shlex.join(["echo", json.dumps({"cases": cases})])]


def test_a_rule_is_untested_if_only_a_check_on_what_to_avoid_is_left(bare, agent, cli):
    break_it(bare)
    checks = [{"type": "contains", "value": "absent"}, {"type": "not_contains", "value": "zzz"}]
    checks.append({"type": "regex", "pattern": "("})

    ran = cli(
        "run", "--draft", "--json", *agent.flags(), *replying({"rule": "r2", "prompt": "Go.", "assertions": checks})
    )

    assert (ran.code, [each["subject"].split()[0] for each in ran.json["untested"]]) == (3, [f"{SKILL}:9"])


def test_asking_for_more_cases_keeps_the_first_ones(bare, draft):
    break_it(bare)
    first = [case["id"] for case in draft("--no-confirm", "--json").json["cases"]]

    again = draft("--no-confirm", "--json", "--draft-cases", 6).json

    assert ([case["id"] for case in again["cases"]], again["runs"]["executed"]) == (first, 0)


def test_a_draft_gets_the_mocks_of_the_suite(release, agent, drafter, cli):
    release.commit({"skills/release/evals/mocks/tracker/get.md": "Open."})
    break_it(release)
    needs_mocks = agent.flags(f'[ -f "$EVAL_MCP_CONFIG" ] && {RECITE}')

    cases = cli("run", "--draft", "--no-confirm", "--json", *needs_mocks, *drafter.flags()).json["cases"]

    assert [case["status"] for case in cases if case.get("drafted")] == ["REGRESSION"]


def test_init_names_the_skill_in_a_suite_that_several_share(bare, agent, drafter, cli):
    cases = [{**CASES[1], "id": number, "skill": name} for number, name in enumerate(["release", "other"])]
    bare.commit({"skills/other/SKILL.md": SKILL_TEXT, "evals/evals.json": {"evals": cases}})

    added = cli("init", "release", "--draft-cases", 1, "--json", *agent.flags(), *drafter.flags()).json["cases"]

    assert len(cli("validate", "release", "--json").json["cases"]) == 1 + len(added) == 2
