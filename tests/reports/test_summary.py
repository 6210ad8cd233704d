"""The summary reads in ten seconds: it is short, says nothing twice, and advises no flag that was given."""

import re
import shlex
import sys
from dataclasses import replace

import pytest

from eval_regression.reports.summary import summary
from eval_regression.results.result import Overall, decide_record
from eval_regression.verdict.evidence import Policy
from tests.support import records
from tests.support.release import FEW_RUNS, break_it
from tests.support.ship import DRAFTER, SKILL, SUITE, skill, suite

OTHERS = [f"skills/other-{number}" for number in range(14)]


@pytest.fixture
def run(repo, agent, cli, tmp_path):
    """Runs with a drafter, and holds every summary to the limits."""
    (tmp_path / "drafter.py").write_text(DRAFTER)
    drafter = shlex.join([sys.executable, "-I", "-S", str(tmp_path / "drafter.py"), str(tmp_path / "log")])
    repo.commit({**skill("ALPHA", "BETA"), **suite("ALPHA")})

    def run(*flags, says=None):
        scripted = agent.flags(says) if says else agent.flags()
        ran = cli("run", *flags, *FEW_RUNS, *scripted, "--draft-command", drafter)
        lines = [line for line in ran.out.splitlines() if line and not line.startswith(("  - ", "  + "))]
        assert len(ran.out.splitlines()) <= 16
        assert lines and [line for line in lines if lines.count(line) > 1] == []
        prose = "\n".join(line for line in lines if not line.startswith("To find the lines"))
        assert set(flags) & set(re.findall("--[a-z-]+", prose)) == set()
        return ran.out

    return run


@pytest.mark.parametrize(
    ("flags", "cause", "step"),
    [
        ([], "Side effect, confirmed: ALPHA (", "To find the lines that did it: eval-regression blame"),
        (["--blame"], "Confirmed cause: ", "To undo only those lines: git apply"),
        (["--draft"], "Side effect, confirmed: ALPHA (", "To find the lines that did it: eval-regression blame"),
        (["--draft", "--blame"], "Confirmed cause: ", "To undo only those lines: git apply"),
    ],
)
def test_one_regression_with_its_cause_a_meant_change_and_a_gap(repo, run, flags, cause, step):
    repo.write({**skill("less", "BETA", "DELTA, and " + "much more, " * 20), "skills/ship/run.sh": "exit\n"})
    repo.replace(SKILL, "Say BETA", "Say BETA, and run run.sh")

    out = run("ship", *flags)

    assert out.startswith("REGRESSIONS FOUND")
    assert f"{cause}{SKILL}:6" in out
    assert "\nWeight: " in out
    assert out.count(f"{SKILL}:6") == 1
    told = ["Side effect, confirmed: ALPHA", ": DELTA (", "REGRESSIONS DETECTED:", "Not tested:", step]
    told += ["Regression Test: ship", "Old pass rate: 100%", "; cost ", "Full report: "]
    assert re.search(".*".join(map(re.escape, told)), out, re.DOTALL)


@pytest.mark.parametrize("flags", [["--draft"], ["--draft", "--blame"]])
def test_a_side_effect_with_no_suite_names_its_line(repo, run, flags):
    repo.git("rm", "--quiet", SUITE)
    repo.commit()
    repo.write(skill("less", "BETA", "DELTA"))

    out = run("ship", *flags)

    assert out.count(f"{SKILL}:6") == 1
    assert "If it is meant: eval-regression accept" in out


def test_a_safe_edit(repo, run):
    repo.write(skill("ALPHA", "BETA", "DELTA"))

    assert "To keep the drafted cases: eval-regression init --from" in run("ship", "--draft", "--thorough")


def test_with_no_drafter_the_cause_is_a_guess(release, agent, cli):
    break_it(release)

    out = cli("run", "release", *agent.flags()).out

    assert len(out.splitlines()) <= 16
    assert "not tested: skills/release/SKILL.md:9.\n  - - Ask before you push.\n  + - Push at once.\n" in out


@pytest.mark.parametrize("thorough", [False, True])
def test_a_suspect(thorough):
    record = records.record(records.case("1", [records.run("PP")], [records.run("FP")]))
    record = replace(record, header=replace(record.header, policy=Policy(thorough=thorough)))

    out = summary(Overall.of(decide_record(record, None)), {})

    assert out.startswith("SUSPECT")
    assert len(out.splitlines()) <= 16
    assert ("--thorough" in out) != thorough


def test_an_inconclusive_run(repo, run):
    repo.write(skill("BETA"))

    assert run("ship", says="exit 7").startswith("INCONCLUSIVE")


def test_many_breaks(repo, run):
    repo.write({f"{each}/SKILL.md": "<<<<<<< a\nx\n=======\ny\n>>>>>>> b\n" for each in OTHERS})

    assert re.search(r"Broken, so nothing was run:.*\(and \d+ more\)", run("--changed"), re.DOTALL)


def test_many_targets_share_their_lists(repo, run, cli):
    def copies(*rules):
        files = {**skill(*rules), **suite("ALPHA")}
        return {path.replace("skills/ship", each): text for path, text in files.items() for each in OTHERS}

    repo.commit(copies("ALPHA"))
    repo.write(copies("less"))

    out = run("--changed", "--no-confirm")

    assert out.count("REGRESSIONS DETECTED:") == out.count("14 targets:") == out.count("eval-regression accept") == 1
    command = shlex.split(re.findall("If it is meant: eval-regression (.*)", out)[0])
    assert cli(*command[:-1], "The rule is gone").out.count("now reads: Only accepted") == len(OTHERS)


def test_another_skill_without_evals_is_not_met_with_draft_again(repo, run):
    repo.write({**skill("ALPHA", "BETA", "DELTA"), "skills/new/SKILL.md": skill("GAMMA")[SKILL]})

    assert "skills/new: the edit affects it too; `run --changed`" in run("ship", "--draft")


def test_an_earlier_commit_is_suggested_only_without_a_base(run):
    assert "pass --base REF" in run("ship")
    assert run("ship", "--base", "HEAD").startswith("No changes in skills/ship.")


def test_a_hundred_regressions_are_counted():
    cases = [records.case(str(number), [records.run("PP")], [records.run("FP")]) for number in range(100)]

    lines = summary(Overall.of(decide_record(records.record(*cases), None)), {}).splitlines()

    shown = sum("was PASS 1/1, now FAIL 0/1" in line for line in lines)
    assert len(lines) == 16
    assert any(line.endswith(f"(and {100 - shown} more)") for line in lines)
