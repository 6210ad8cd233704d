import pytest

from tests.support.release import reword_it

YML = ".claude/eval-regression.yml"


def test_a_budget_in_a_yml_file_is_obeyed(release, agent, cli):
    release.commit({YML: "max-runs: 1\n"})
    reword_it(release)

    assert cli("run", "release", *agent.flags()).code == 3


@pytest.mark.parametrize(
    ("text", "command"), [("rums: 1", "run"), ("corpus: {index: 3}", "corpus check"), ("reach: [/etc]", "run")]
)
def test_a_fault_names_the_file_that_holds_it(release, cli, text, command):
    release.commit({YML: text})
    reword_it(release)

    ran = cli(*command.split())

    assert ran.code and f"{YML}: " in ran.out + ran.err


def test_two_config_files_are_refused(release, cli, trend):
    release.commit({YML: "max-runs: 1\n", ".claude/eval-regression.yaml": "runs: 2\n"})

    for ran in (cli("run"), trend("show")):
        assert ran.code == 2 and "eval-regression.yaml exists too" in ran.err


def test_a_budget_in_a_file_with_its_extension_in_capitals_is_not_passed_over(release, agent, cli):
    release.commit({".claude/eval-regression.YML": "max-runs: 1\n"})
    reword_it(release)

    ran = cli("run", "release", *agent.flags())

    assert ran.code == 3 or f"rename it to {YML}" in ran.err  # the first, where names ignore case
