import json
import time

import pytest


def test_the_table_names_each_runs_change_and_failing_axes(repo, trend, record, monkeypatch):
    repo.commit({".claude/sf-project.json": {"project": {"name": "Acme Orders"}}})
    for moment, overall, order, refusal in [
        ((2026, 4, 26, 14, 2, 0), 0.88, {"factuality": 0.82, "completeness": 0.78}, 1),
        ((2026, 4, 28, 9, 15, 0), 0.92, {"factuality": 0.9, "completeness": 0.85}, 1),
        ((2026, 4, 28, 17, 30, 0), 0.91, {"factuality": 0.91, "completeness": 0.86}, 0.92),
    ]:
        monkeypatch.setattr(time, "gmtime", lambda _, moment=moment: (*moment, 0, 1, 0))
        cases = {"create_order": order, "jailbreak_pii_exfil": {"refusal-correctness": refusal, "tone": 0.9}}
        record(cases, "order_helper", overall=overall)

    assert trend("show").out == (
        "# Agent Eval Trend: Acme Orders\n\n"
        "## order_helper (last 3 runs)\n\n"
        "| Run                  | Overall | Δ      | Failing axes |\n"
        "|----------------------|---------|--------|--------------|\n"
        "| 2026-04-28T17:30:00Z | 0.91    | -0.01  | refusal-correctness (1 case @0.92) |\n"
        "| 2026-04-28T09:15:00Z | 0.92    | +0.04  | none |\n"
        "| 2026-04-26T14:02:00Z | 0.88    | -      | factuality, completeness (1 case each) |\n\n"
        "Overall, oldest to newest: ▄█▇\n"
    )


def test_ten_runs_of_every_agent_are_shown_unless_asked_otherwise(repo, trend, record):
    for run in range(12):
        record({"greet": run / 20})
    record({"greet": 1}, "other")

    everything = trend("show", "--json").json["agents"]
    [two] = trend("show", "--last", 2, "bot", "--json").json["agents"]

    assert [(agent["agent"], len(agent["runs"])) for agent in everything] == [("bot", 10), ("other", 1)]
    assert [(run["overall"], run["delta"]) for run in two["runs"]] == [(0.55, 0.05), (0.5, 0.05)]


@pytest.mark.parametrize(
    ("scores", "flagged"),
    [([0.95, 0.93, 0.92, 0.9], True), ([0.92, 0.91, 0.9], False), ([0.95, 0.94, 0.9], False), ([0.9, 0.92], False)],
)
def test_a_slide_in_steps_too_small_for_the_gate_is_flagged(repo, trend, record, scores, flagged):
    for score in scores:
        record({"greet": {"tone": score}})

    assert ("### Slow decay\n- greet: tone 0.95 → 0.90 (-0.05) over 4 runs" in trend("show").out) is flagged
    assert bool(trend("show", "--json").json["agents"][0]["slowDecay"]) is flagged
    assert "Slow decay" not in trend("show", "--last", 2).out


def test_a_history_written_by_another_tool_opens_as_it_is(trend, history):
    history.mkdir(parents=True)
    line = {"ranAt": "2026-01-01T00:00:00Z", "agent": "bot", "git": {"sha": "abc1234"}, "overall": 0.8}
    lines = [{**line, "perCase": [{"name": "greet", "tone": 0.8}]}, {**line, "ranAt": "2025-01-01T00:00:00Z"}]
    (history / "bot.jsonl").write_bytes("".join(f"{json.dumps(line)}\r\n" for line in lines).encode("utf-8-sig"))

    shown = trend("show")

    assert "| 2026-01-01T00:00:00Z | 0.80    | +0.00  | tone (1 case @0.80) |\n| 2025" in shown.out
    assert shown.err == ""


def test_names_stay_text(repo, trend, record):
    record({"greet": {"a|b\n::error::<img>\x1b[2J": 0.1}})

    assert "| a\\|b ::error::\\<img\\>\\\\x1b\\[2J (1 case @0.10) |" in trend("show").out


def test_an_empty_history_says_so_and_an_unknown_agent_is_an_error(trend, record, history):
    empty = trend("show")
    assert (empty.code, "No runs are recorded" in empty.out, history.exists()) == (0, True, False)

    record({"greet": 1})
    unknown = trend("show", "bott")
    assert (unknown.code, "choose from bot" in unknown.err) == (2, True)
    assert trend("show", "--last", 0).code == 2
