"""`report` decides an iteration by the thresholds that it was run with."""

import json

from eval_regression.codec import decode, encode
from eval_regression.verdict.evidence import Policy, with_thresholds
from eval_regression.verdict.thresholds import CURRENT, FIRST_RELEASE
from tests.support.release import break_it

METADATA = ".eval-workspace/release/iteration-1/iteration_metadata.json"


def test_report_decides_by_the_stored_thresholds_and_not_by_todays(release, agent, cli):
    break_it(release)
    folder = cli("run", "release", "--json", *agent.flags()).json["iteration_dir"]
    metadata = json.loads(release.read(METADATA))
    stored = metadata["comparison"]["policy"]["thresholds"]
    assert stored == encode(CURRENT)
    assert cli("report", folder, "--json").json["verdict"] == "regressed"

    stored["drops"] = [[1.0, 0.55, 0.45]]  # a bet so timid that these runs cannot win it
    release.write({METADATA: metadata})
    assert cli("report", folder, "--json").json["verdict"] == "suspect"


def test_an_iteration_that_stores_none_gets_those_of_the_first_release():
    stored = {"policy": {"runs": 1, "confirm": True, "thorough": False, "alpha": 0.05}}
    assert decode(Policy, with_thresholds(stored)["policy"]).thresholds == FIRST_RELEASE
    assert (
        encode(FIRST_RELEASE).items()
        >= {
            "drops": [[0.55, 0.99, 0.02], [0.38, 0.98, 0.5], [0.07, 0.7, 0.1]],
            "suite_share": 0.35,
            "reserve": 0.1,
            "wasted_pairs": 3,
            "suite_tolerance": 0.045,
            "largest_fall": 0.5,
            "stakes": [0.45, 0.75],
            "full_stake_fall": 0.4,
        }.items()
    )
    efforts = (FIRST_RELEASE.default, FIRST_RELEASE.thorough, FIRST_RELEASE.security)
    assert [(each.first_runs, each.tolerance.gap, each.tolerance.doubt) for each in efforts] == [
        (1, 0.34, 0),
        (3, 0.25, 1),
        (4, 0.25, 1.25),
    ]
