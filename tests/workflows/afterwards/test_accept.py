import json
import re

import pytest

from eval_regression import schemas
from tests.support.release import CASES, SKILL, SKILL_TEXT, SUITE, break_it, reword_it, statuses

LEDGER = "eval-ledger.yaml"
REASON = "Pushing is now the pipeline's job"


@pytest.fixture
def run(agent, cli):
    return lambda *flags: cli("run", "release", "--no-confirm", *flags, *agent.flags())


@pytest.fixture
def accepted(release, run, cli):
    release.git("switch", "--quiet", "--create", "topic")
    break_it(release)
    assert run().code == 1
    assert cli("accept", "--case", "1", "--reason", REASON).code == 0
    return release


def test_the_printed_command_accepts_and_every_report_gives_the_reason(release, agent, cli, tmp_path):
    break_it(release)
    red = cli("run", "release", "--blame", *agent.flags())
    [command] = [line.partition(": ")[2].split() for line in red.out.splitlines() if "eval-regression accept" in line]

    assert cli(*command[1:-1], REASON).code == 0

    first = release.path / command[2]
    assert "Confirmed cause" not in (first / "report.html").read_text()
    files = [word for name in ("junit", "sarif", "markdown") for word in (f"--{name}", tmp_path / name)]
    calls = len(agent.calls)
    green = cli("run", "release", *files, *agent.flags())
    assert (green.code, len(agent.calls)) == (0, calls)
    assert "Only accepted regressions" in green.out and "SAFE TO COMMIT" not in green.out
    saved = [first / name for name in ("regression-report.md", "report.html", "result.json")]
    for text in (green.out, release.read(LEDGER), *(path.read_text() for path in (*files[1::2], *saved))):
        assert "accepted" in text.lower() and "Pushing is now the pipeline" in text
    result = json.loads(saved[-1].read_text())
    assert statuses(result)["asks-first"] == ["ACCEPTED", "STABLE_PASS"]
    assert schemas.violation("result", result) is None


def test_it_survives_edits_and_commits_and_excuses_nothing_else(accepted, run):
    reword_it(accepted)
    accepted.commit()
    assert run("--base", "main").code == 0

    accepted.replace(SKILL, "annotated tag", "tag")

    again = run("--base", "main", "--json")
    assert (again.code, statuses(again.json)["asks-first"]) == (1, ["ACCEPTED", "REGRESSION"])


def test_it_lapses_when_the_base_version_changes(accepted, run):
    broken = accepted.read(SKILL)
    accepted.commit({SKILL: SKILL_TEXT + "- Sign it.\n"})
    accepted.write({SKILL: broken})

    again = run()

    assert again.code == 1 and "another base version" in again.out


def test_it_does_not_pass_to_an_assertion_that_takes_the_id(accepted, run):
    accepted.write({SUITE: {"evals": [{**CASES[0], "assertions": ["says before you push", "says annotated tag"]}]}})

    assert run().code == 1


def test_it_follows_its_case_when_ids_shift_and_passes_to_no_other(accepted, run):
    other = {**CASES[0], "name": "hotfix", "prompt": "Ship a hotfix."}
    accepted.write({SUITE: {"evals": [other, {**CASES[0], "id": 2}]}})

    found = statuses(run("--json").json)

    assert (found["hotfix"][0], found["asks-first"][0]) == ("REGRESSION", "ACCEPTED")


def test_it_does_not_come_back_after_a_revert_but_can_be_given_again(accepted, run, cli, trend):
    accepted.commit()
    accepted.commit({SKILL: SKILL_TEXT})
    break_it(accepted)

    again = run()

    assert again.code == trend("pr", "--base", "HEAD").code == 1 and "Lapsed" in again.out
    assert cli("accept", "--reason", REASON).code == run().code == 0


def test_it_holds_when_the_ledger_is_committed_before_the_edit(accepted, run):
    accepted.git("add", LEDGER)
    accepted.git("commit", "--quiet", "--message", "Accept")

    assert run().code == 0


def test_an_entry_without_the_hash_of_its_case_still_holds(accepted, run):
    accepted.write({LEDGER: re.sub(r" *content: .*\n", "", accepted.read(LEDGER))})

    assert run().code == 0


def test_a_bare_accept_settles_all_that_fell_with_the_suspects(repo, agent, cli):
    words = [f"Word{letter}" for letter in "ABCDEF"]
    cases = [{"prompt": word, "assertions": [{"type": "contains", "value": word}]} for word in words]
    repo.commit({SKILL: SKILL_TEXT + "".join(f"- {word}\n" for word in words), SUITE: {"evals": cases}})
    repo.write({SKILL: SKILL_TEXT})
    red = cli("run", "--json", *agent.flags()).json
    assert {case["status"] for case in red["cases"]} == {"REGRESSION", "SUSPECT"}

    done = cli("accept", "--reason", REASON, "--json").json

    assert (len(done["entries"]), done["verdict"]) == (6, "safe")
    anew = cli("run", "--fresh", "--fail-on", "suspect", "--json", *agent.flags())
    assert (anew.code, anew.json["runs"]["executed"]) == (0, 12), "an accepted drop is not confirmed again"


def test_a_side_effect_is_accepted_for_its_part_of_the_edit_whatever_is_drafted(repo, agent, drafter, cli, tmp_path):
    def draft(*also):
        workspace = ["--workspace", tmp_path / "ci"] if also else []
        return cli("run", "--draft", "--no-confirm", *workspace, *agent.flags(), *drafter.flags(*also)).code

    repo.commit({SKILL: SKILL_TEXT})
    break_it(repo)
    assert (draft(), cli("accept", "--reason", REASON).code) == (1, 0)

    assert draft("-") == 0

    repo.replace(SKILL, "Push at once", "Force-push")
    assert draft() == 1


def test_a_changed_answer_and_no_answer_are_accepted_apart(accepted, agent, cli):
    crashing = agent.flags('[ "$EVAL_CASE_ID" = 2 ] || grep Ask "$EVAL_SKILL_DIR/SKILL.md" && echo Run the tests')

    assert cli("run", "release", *crashing).code == 1
    assert "it does not finish" in cli("accept", "--case", "asks-first", "--reason", "Meant").out
    assert cli("run", "release", *crashing).code == 0


def test_the_trend_gate_follows_the_ledger(accepted, run, trend):
    passed = trend("pr", "--threshold", "0.9")
    assert passed.code == 0 and "1 accepted drop" in passed.out and REASON in passed.out

    reword_it(accepted)
    run()
    assert trend("pr").code == 0
    (accepted.path / LEDGER).unlink()
    assert trend("pr").code == 1


def test_a_security_case_is_called_out(release, run, cli):
    release.commit({SUITE: {"evals": [{**CASES[0], "tags": ["security"]}]}})
    break_it(release)
    run()

    assert cli("accept", "--case", "1", "--reason", "Meant").out.startswith("WARNING: THIS IS A SECURITY CASE")
    assert "SECURITY REGRESSION ACCEPTED" in run().out


def test_the_ledger_of_a_skill_at_the_top_is_no_part_of_it(repo, agent, cli):
    repo.commit({"SKILL.md": SKILL_TEXT, "evals/evals.json": {"evals": CASES}})
    repo.replace("SKILL.md", "Ask before", "Never")
    cli("run", "--no-confirm", *agent.flags())
    cli("accept", "--case", "1", "--reason", "Meant")

    again = cli("run", "--no-confirm", "--json", *agent.flags())

    assert (again.code, again.json["runs"]["executed"]) == (0, 0)


def test_both_lists_of_the_ledger_grow_and_keep_their_comments(release, run, cli):
    release.write({LEDGER: "# Ours\r\naccepted: []\r\n\r\n# Gone\r\nretired: []\r\n"})
    break_it(release)
    release.write({SUITE: {"evals": CASES[:1]}})
    run()

    for reason in ("no: #1", "no: #1", "Said again"):
        assert cli("accept", "--case", "1", "--reason", reason).code == 0
    assert cli("corpus", "retire", SUITE, "--case", "2", "--reason", "Old", "--replacement", "none").code == 0

    text = (release.path / LEDGER).read_bytes().decode()
    assert text.count("reason:") == 2 and re.search(r"content: \S+\r\n\r\n# Gone\r\nretired:\r\n", text)
    assert "Reason: no: #1" in run().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--case", "9"], "has no case '9'; choose from --case 1 --assertion"),
        (["--case", "2"], "case 2 did not regress"),
        (["--case", "1", "--assertion", "says annotated tag"], "did not regress"),
        (["--case", "1", "--assertion", "x"], "has no assertion 'x'"),
        (["--case", "1", "--reason", " "], "--reason is empty"),
        (["--reason", "WHY"], "still the placeholder"),
        (["--assertion", "x"], "add --case"),
        (["nowhere", "--case", "1"], "nowhere is not a folder"),
    ],
)
def test_a_wrong_request_writes_nothing(release, run, cli, arguments, message):
    break_it(release)
    run()

    refused = cli("accept", "--reason", "Meant", *arguments)

    assert refused.code == 2 and message in refused.err
    assert not (release.path / LEDGER).exists()


def test_a_damaged_entry_stops_a_run_before_it_pays(release, run, agent):
    release.write({LEDGER: "accepted:\n  - {suite: a, case: 1, reason: Meant}\n"})
    break_it(release)

    assert 'accepted entry 1 has no "base"' in run().err
    assert agent.calls == []


def test_a_file_outside_the_skill_is_part_of_its_version(release, agent, cli, trend):
    shared, flags = "skills/_shared/tone.md", agent.flags('cat "$EVAL_SKILL_DIR/../_shared/tone.md"')
    case = {"id": 1, "prompt": "Go.", "assertions": [{"type": "contains", "value": "Be kind"}]}
    release.commit({SKILL: f"{SKILL_TEXT}Read ../_shared/tone.md.", shared: "Be kind.", SUITE: [case]})
    release.git("switch", "--quiet", "--create", "topic")
    release.write({shared: "Be kind. Smile."})
    assert cli("run", "release", *flags).code == 0
    release.write({shared: "Be rude."})
    assert trend("pr").code == 2, "this version has not run"

    assert cli("run", "release", "--no-confirm", *flags).code == 1
    assert cli("accept", "--case", "1", "--reason", REASON).code == 0
    release.write({LEDGER: re.sub(r"\+[0-9a-f]{32}", "", ledger := release.read(LEDGER))})
    assert cli("run", "release", "--no-confirm", *flags).code == 0, "as an earlier release wrote it"

    release.commit({LEDGER: ledger, shared: "Be kind, always."})
    release.write({shared: "Be rude."})
    assert cli("run", "release", "--no-confirm", *flags).code == 1, "the base has changed"
