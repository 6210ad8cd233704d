"""The traps that other people's result files can hold. test_runner.py meets them in the real program."""

import pytest

from eval_regression.messages import InputError
from eval_regression.runners.plugin_eval.results import Grader, is_plugin_eval, parse_plugin_eval
from eval_regression.trial import Ending, Grade, Usage

PASSED = {"name": "g", "passed": True, "explanation": "matched OK"}


def document(run=None, case=None, **top):
    run = {
        "error": None,
        "costUsd": 0.75,
        "judgeCostUsd": 0.25,
        "durationSeconds": 4,
        "graders": [PASSED],
        **(run or {}),
    }
    case = {
        "name": "ship",
        "dir": "evals/ship",
        "promptMarkdown": "Ship it.",
        "graders": [{"name": "g", "type": "regex", "weight": 2, "config": {}}],
        "arms": {"with": [run], "without": [{**run, "error": "exit 1"}]},
        **(case or {}),
    }
    return {"schemaVersion": 1, "suite": {"plugins": [{"name": "kit"}]}, "partial": False, "cases": [case], **top}


def failed(explanation):
    return {"graders": [{"name": "g", "passed": False, "explanation": explanation}]}


def only_trial(parsed, **options):
    [case] = parse_plugin_eval(parsed, "old.json", **options).cases
    [trial] = case.trials
    return trial


def test_reads_the_runs_with_the_plugin():
    results = parse_plugin_eval(document(partial=True, partialReason="cost_ceiling"), "old.json")
    [case] = results.cases
    [trial] = case.trials
    assert (results.plugins, results.partial) == (("kit",), "cost_ceiling")
    assert (case.name, case.folder, case.prompt) == ("ship", "evals/ship", "Ship it.")
    assert case.graders == (Grader("g", "regex", 2),)
    assert (trial.ending, trial.grades) == (Ending.FINISHED, {"g": Grade(True, "matched OK")})
    assert (trial.usage, trial.judge_usage) == (Usage(None, 0.5, 4), Usage(None, 0.25))


def test_marks_a_grader_that_two_arms_leave_out_of_the_score():
    [case] = parse_plugin_eval(document({"graders": [{**PASSED, "scored": False}]}), "old.json").cases
    assert not case.graders[0].scored


SKILL_GRADER = {"name": "g", "type": "tool_used", "config": {"tool": "Skill"}}


@pytest.mark.parametrize(
    ("parsed", "ending", "problem"),
    [
        (document({"error": "exit 1: API Error: Connection to the API was lost"}), Ending.LOST, "Connection"),
        (document({"error": "exit 1: API Error: 500", "graders": []}), Ending.LOST, "500"),
        (document({"error": "timed out after 300s"}), Ending.TIMEOUT, "300s"),
        (document({"error": "exit 1: Reached maximum number of turns (10)"}), Ending.CRASHED, "turns"),
        (document(failed("grader threw: judge call failed: API Error: 529")), Ending.LOST, "judge call failed"),
        (document(failed("grader threw: Invalid regular expression")), Ending.LOST, "Invalid"),
        (document(failed("failed to read baseline: no such path")), Ending.LOST, "baseline"),
        (document(failed("no mock stand-ins were active in this run")), Ending.LOST, "mock"),
        (document({"skippedPaidGraders": True}), Ending.LOST, "cost ceiling"),
        (document({"graders": []}), Ending.LOST, "no result"),
        (document(suite={"plugins": []}), Ending.LOST, "without the plugin"),
        (document(suite={"plugins": [{"name": "kit", "problem": "manifest_invalid"}]}), Ending.LOST, "does not load"),
        (document(failed("0x"), {"promptMarkdown": "/ship", "graders": [SKILL_GRADER]}), Ending.LOST, "/slash"),
        (document(failed("missing"), {"advisories": ['grader "g" cannot pass: no Write']}), Ending.LOST, "no Write"),
    ],
)
def test_a_trap_is_never_a_score(parsed, ending, problem):
    trial = only_trial(parsed)
    assert (trial.ending, trial.grades) == (ending, {})
    assert problem in trial.problem


def test_what_the_agent_did_wrong_is_a_score():
    unwritten = failed('grader threw: case "ship" grader focus file "a.md": path "a.md" does not exist')
    assert only_trial(document(unwritten)).grades == {"g": Grade(False, "There is no file a.md.")}
    aborted = {"aborted": {"server": "tracker", "tool": "file", "reason": "No title."}, "graders": []}
    assert only_trial(document(aborted)).grades == {
        "g": Grade(False, "The mock tracker/file stopped the run: No title.")
    }


def test_no_plugin_may_be_the_intention():
    assert only_trial(document(suite={"plugins": []}), needs_plugin=False).ending is Ending.FINISHED


@pytest.mark.parametrize(
    ("parsed", "message"),
    [
        (document(schemaVersion=2), "old.json: schemaVersion is 2"),
        (document(cases=["ship"]), r"old.json: cases\[0\]: not an object"),
        (document({"graders": [{"name": "g", "passed": "no"}]}), r'with\[0\]: graders\[0\]: "passed" is not true or'),
        (document({"costUsd": float("nan")}), '"costUsd" is not a number'),
    ],
)
def test_a_damaged_file_is_named(parsed, message):
    assert is_plugin_eval(parsed)
    with pytest.raises(InputError, match=message):
        parse_plugin_eval(parsed, "old.json")


@pytest.mark.parametrize("other", [[], None, {"format": 1, "cases": []}, {"schemaVersion": 1, "runs": []}])
def test_other_documents_are_not_mistaken_for_it(other):
    assert not is_plugin_eval(other)
