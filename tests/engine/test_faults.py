"""Timeouts, crashes, signals and full disks, with real processes."""

import json
import os
import pty
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.agent import RECITE
from tests.support.release import CASES, SKILL, SUITE, break_it, reword_it, statuses
from tests.support.sandbox import PROJECT

ON_NEW = 'grep -q Releasing "$EVAL_SKILL_DIR/SKILL.md"'


def launch(*arguments, **options):
    command = [sys.executable, PROJECT / "scripts/eval-regression", "run", "release", "--json", *map(str, arguments)]
    return subprocess.Popen(command, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options})


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def living(pid_file):
    listing = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pid_file.read_text().split())], capture_output=True)
    return [state for state in listing.stdout.split() if not state.startswith(b"Z")]


def hanging(pid_file):
    """Starts a child that ignores SIGTERM and one in a session of its own, then waits for ever."""
    return f"(trap '' TERM; exec sleep 300) & a=$!; setsid sleep 300 & echo $$ $a $! >> {pid_file}; wait"


def test_a_timeout_is_inconclusive_leaves_no_process_and_is_tried_again(release, agent, cli):
    reword_it(release)
    pids, cured = agent.folder / "pids", agent.folder / "cured"
    flags = agent.flags(f"if [ $EVAL_CASE_ID = 1 ] && [ ! -e {cured} ]; then {hanging(pids)}; fi; {RECITE}")

    ran = cli("run", "release", "--json", "--timeout", 1, *flags)

    assert ran.code == 3
    assert [case["status"] for case in ran.json["cases"]] == ["INCONCLUSIVE", "STABLE_PASS"]
    assert "raise --timeout" in ran.json["cases"][0]["explanation"]
    wait_until(lambda: not living(pids))
    cured.touch()
    assert cli("run", "release", "--timeout", 1, *flags).code == 0


@pytest.mark.parametrize("failure", ["exit 7", "sleep 300"])
def test_a_case_that_stops_finishing_is_a_regression_that_a_repeat_replays(release, agent, cli, failure):
    reword_it(release)
    flags = ["--timeout", 1, "--jobs", 8, *agent.flags(f"[ $EVAL_CASE_ID = 2 ] && {ON_NEW} && {failure}; {RECITE}")]

    ran = cli("run", "release", "--json", *flags)
    paid = len(agent.calls)

    assert (ran.code, statuses(ran.json)["tests"]) == (1, ["REGRESSION"])
    assert "finishes on the old version but not on the new" in ran.json["cases"][1]["explanation"]
    assert (cli("run", "release", *flags).code, len(agent.calls)) == (1, paid)


def test_an_outage_during_confirmation_is_inconclusive_and_is_not_replayed(release, agent, cli):
    break_it(release)
    over = agent.folder / "over"
    flags = agent.flags(f"[ $(wc -l < {agent.folder}/calls.log) -gt 4 ] && [ ! -e {over} ] && exit 1; {RECITE}")

    assert cli("run", "release", *flags).code == 3
    over.touch()
    assert cli("run", "release", *flags).code == 1


def test_a_trial_that_is_always_lost_cannot_keep_a_paused_job_from_ending(release, agent, cli):
    release.replace(SKILL, "- Run the tests first.\n", "")
    flags = ["--no-confirm", "--jobs", 1, "--max-seconds", 0.001, *agent.flags(), "--judge-command", "exit 1"]

    codes = [cli("run", "release", "--json", *flags) for _ in range(6)]

    assert (1, False) in [(ran.code, ran.json["paused"]) for ran in codes]


def test_from_a_git_hook_a_trial_cannot_reach_the_repository(release, agent, cli, monkeypatch):
    reword_it(release)
    index = (release.path / ".git/index").read_bytes()
    monkeypatch.setenv("GIT_DIR", str(release.path / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(release.path / ".git/index"))

    ran = cli("run", "skills/release", "--json", *agent.flags(f"git init --quiet; git add --all; {RECITE}"))

    assert (ran.json["verdict"], ran.json["path"]) == ("safe", "skills/release")
    assert (release.path / ".git/index").read_bytes() == index


def test_a_command_that_cannot_start_says_why(release, agent, cli):
    reword_it(release)

    ran = cli("run", "release", *agent.flags("./agent.sh"))

    assert ran.code == 3
    assert "it runs in a folder of its own" in ran.out


@pytest.mark.parametrize(
    "judge",
    [
        "exit 1",
        "echo PASS",
        "echo '{\"expectations\": []}'",
        'echo \'{"expectations": [{"id": "x", "passed": "yes"}]}\'',
    ],
)
def test_an_unusable_judge_gives_no_verdict_and_the_agent_is_not_paid_again(release, agent, cli, judge):
    break_it(release)

    ran = cli("run", "release", "--json", "--no-confirm", *agent.flags(), "--judge-command", judge)

    assert (ran.code, statuses(ran.json)["asks-first"]) == (3, ["INCONCLUSIVE"] * 2)
    assert not list(Path(ran.json["iteration_dir"]).glob("eval-1/*/**/grading.json"))
    assert (cli("run", "release", "--no-confirm", *agent.flags()).code, len(agent.calls)) == (1, 4)


def test_a_judge_that_fails_once_is_asked_again(release, agent, cli):
    reword_it(release)
    judge = f"mkdir {agent.folder}/failed 2>/dev/null && exit 1; {agent.judge}"

    assert cli("run", "release", *agent.flags(), "--judge-command", judge).code == 0


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_leaves_no_process_and_no_temporary_file(release, agent, number, code):
    reword_it(release)
    pids = agent.folder / "pids"
    process = launch(*agent.flags(hanging(pids)), preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until(lambda: pids.exists() and len(pids.read_text().splitlines()) == 4)

    for _ in range(2):  # as an impatient person does
        process.send_signal(number)
        time.sleep(0.005)
    _, errors = process.communicate(timeout=60)

    assert (process.returncode, "Traceback" in errors) == (code, False)
    wait_until(lambda: not living(pids))
    assert list(Path(os.environ["TMPDIR"]).iterdir()) == []


@pytest.mark.parametrize("moment", [1, 4, 7])
def test_after_kill_9_only_the_trial_in_flight_is_paid_again(release, agent, cli, moment):
    break_it(release)
    kill = f'[ $(wc -l < {agent.folder}/calls.log) = {moment} ] && kill -9 "$PPID"'
    flags = ["--jobs", 1, *agent.flags(f"{kill}; {RECITE}")]
    assert launch(*flags).wait() == -signal.SIGKILL

    ran = cli("run", "release", "--json", *flags)

    assert ran.code == 1
    assert len(agent.calls) == ran.json["runs"]["executed"] + 1
    assert ran.json["iteration_dir"].endswith("iteration-1")


def test_two_runs_at_once_get_two_iterations_and_share_the_trials(release, agent):
    break_it(release)
    gate = agent.folder / "gate"
    processes = [launch(*agent.flags(f"while [ ! -e {gate} ]; do sleep 0.02; done; {RECITE}")) for _ in range(2)]
    wait_until(lambda: len(list(release.path.glob(".eval-workspace/release/iteration-*"))) == 2)
    gate.touch()

    first, second = (json.loads(process.communicate()[0]) for process in processes)

    assert first["iteration_dir"] != second["iteration_dir"]
    assert first["cases"] == second["cases"]
    assert len(agent.calls) == first["runs"]["executed"] + first["runs"]["reused"]


def test_a_flood_of_output_is_refused_under_a_cap_on_memory(release, agent):
    release.commit({SUITE: CASES[1:]})
    reword_it(release)

    process = launch(*agent.flags("yes"), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**28, 2**28)))

    assert "printed more than 32 MiB" in json.loads(process.communicate()[0])["cases"][0]["explanation"]
    assert process.returncode == 3


def test_a_disk_that_refuses_writes_gives_one_message_and_damages_nothing(release, agent, cli):
    break_it(release)
    cli("run", "release", *agent.flags())
    paid, earlier = len(agent.calls), release.read(".eval-workspace/release/iteration-1/result.json")

    process = launch(*agent.flags(), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400, 400)))
    out, errors = process.communicate()

    assert (process.returncode, out) == (2, "")
    assert errors.startswith("error: ") and errors.endswith("the free disk space\n")
    assert release.read(".eval-workspace/release/iteration-1/result.json") == earlier
    assert (cli("run", "release", *agent.flags()).code, len(agent.calls)) == (1, paid)


def test_output_that_the_disk_cut_short_is_no_trial(release, agent, cli):
    reword_it(release)
    flags = agent.flags(f"trap '' XFSZ; seq 10000; {RECITE}; true")

    process = launch(*flags, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)))

    assert f"error: {os.environ['TMPDIR']}: " in process.communicate()[1]
    assert cli("run", "release", *flags).code == 0


def test_a_terminal_gets_a_live_bar_instead_of_a_line_for_each_trial(release, agent):
    reword_it(release)
    screen, terminal = pty.openpty()
    process = launch(*agent.flags(), stderr=terminal, env={**os.environ, "TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk

    assert json.loads(process.communicate()[0])["verdict"] == "safe"
    assert b"4/4" in shown and b"\x1b[" in shown and b"[1/4]" not in shown


def test_a_stray_crash_is_named_and_does_not_keep_the_baseline_from_being_reused(release, agent, cli):
    release.commit({SUITE: CASES[1:]})
    flags = ["--jobs", 1, *agent.flags(f"mkdir {agent.folder}/crashed 2>/dev/null && exit 7; {RECITE}")]
    reword_it(release)
    assert "Errored, and settled by other trials:\n  tests: the command exited with 7" in cli("run", *flags).out

    for title in ("# Two", "# Three"):
        release.write({"skills/release/notes.md": title})
        result = cli("run", "--json", *flags).json

    assert result["runs"]["executed"] == 1


def test_cases_that_the_judge_cannot_grade_do_not_block_the_others(release, agent, cli):
    release.commit({SUITE: [*({**CASES[0], "id": number} for number in range(3, 6)), CASES[1]]})
    release.replace(SKILL, "- Run the tests first.\n", "")

    assert cli("run", "--no-confirm", "--jobs", 1, *agent.flags(), "--judge-command", "echo no").code == 1


def test_a_credential_that_reads_like_an_assertions_id_breaks_nothing(release, agent, cli, monkeypatch):
    monkeypatch.setenv("CACHE_KEY", "annotated tag")
    check = {"id": "has annotated tag", "type": "contains", "value": "annotated tag"}
    release.commit({SUITE: [{"prompt": "Go.", "assertions": [check]}]})
    reword_it(release)

    assert cli("run", *agent.flags()).code == 0
