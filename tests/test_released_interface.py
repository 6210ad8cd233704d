"""A program written against a release keeps working. The lists in released_interface.json may only grow."""

import json
import re

import pytest
import yaml

from eval_regression.cli.flags import FLAGS
from eval_regression.messages import Exit
from tests.support.model import follow_steps
from tests.support.release import SUITE, break_it
from tests.support.sandbox import PROJECT

RELEASED = json.loads((PROJECT / "tests/released_interface.json").read_bytes())
DATA_AS_KEYS = {"perCase", "names"}


def still_offered(section, name, found):
    assert sorted(set(RELEASED[section][name]) - set(found)) == []


def fields(value, place=""):
    """The path of every field in a JSON document, such as `cases[].id`."""
    if isinstance(value, list):
        return {path for item in value for path in fields(item, f"{place}[]")}
    if not isinstance(value, dict) or place.rpartition(".")[2] in DATA_AS_KEYS:
        return set()
    paths = {f"{place}.{key}".lstrip("."): item for key, item in value.items()}
    return {*paths, *(inner for path, item in paths.items() for inner in fields(item, path))}


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_commands_and_flags(cli, trend, command):
    program, *words = command.split()
    main = cli if program == "eval-regression" else trend
    ran = main(*words, "--help-all" if "--help-all" in main(*words, "--help").out else "--help")
    assert ran.code == 0
    still_offered("flags", command, re.findall(r"(?m)(?:^  |, )(--[a-z-]+)", ran.out))


def test_json_fields(release, agent, cli, trend):
    def check(name, ran):
        still_offered("json", name, fields(ran.json))

    scripted = ["release", "--json", *agent.flags()]
    check("score", cli("score", *scripted, "--no-write", "--discrimination"))
    check("mutate", cli("mutate", *scripted))
    check("mutate --dry-run", cli("mutate", *scripted, "--dry-run", "--fresh"))
    check("validate", cli("validate", "release", "--json"))
    break_it(release)
    release.replace(SUITE, "Prepare 2.1.", "Prepare 2.2.")
    check("run --dry-run", cli("run", *scripted, "--dry-run"))
    check("run", ran := cli("run", *scripted))
    check("report", cli("report", ran.json["iteration_dir"], "--json"))
    check("blame", cli("blame", *scripted))
    check("changed", cli("changed", "--json"))
    check("cache", cli("cache", "release", "--json"))
    check("corpus diff", cli("corpus", "diff", "--json"))
    check("corpus check", cli("corpus", "check", "--json"))
    for command in ("show", "diff", "pr"):
        check(f"trend {command}", trend(command, "--json"))
    _, steps = follow_steps(cli, "start", "release", "--runner", "subagents", "--no-confirm")
    still_offered("json", "start", fields(steps[0]))


def test_exit_codes_config_keys_and_the_action():
    action = yaml.safe_load((PROJECT / "action.yml").read_bytes())
    still_offered("names", "exit codes", [f"{code.name}={code.value}" for code in Exit])
    still_offered("names", "config keys", [name for name, flag in FLAGS.items() if flag.in_config])
    still_offered("names", "action inputs", action["inputs"])
    still_offered("names", "action outputs", action["outputs"])


def test_the_variables_of_a_command(release, agent, cli, tmp_path):
    break_it(release)
    cli("run", "release", "--no-confirm", "--jobs", "1", *agent.flags(f"env > {tmp_path}/env"))
    still_offered("names", "variables", re.findall(r"(?m)^EVAL_\w+", (tmp_path / "env").read_text()))
