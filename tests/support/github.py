"""Enough of GitHub's runner to carry out action.yml: actions/cache is a folder, and the `run` steps are carried out."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import pytest
import yaml

from eval_regression.cli import action
from tests.support.commands import call
from tests.support.sandbox import PROJECT

ACTION = yaml.safe_load((PROJECT / "action.yml").read_text())
_ESCAPES = {"%0D": "\r", "%0A": "\n", "%3A": ":", "%2C": ",", "%25": "%"}


def commands_in(log):
    """Every workflow command that the runner would obey, as its properties with `name` and `message`."""
    found = []
    for line in re.split("[\r\n]", log):
        if match := re.match(r"\s*::([\w-]+)(?: (.*?))?::(.*)", line) or re.search(r"##\[([\w-]+)(.*?)\](.*)", line):
            pairs = (pair.split("=", 1) for pair in (match[2] or "").split(",") if "=" in pair)
            properties = {key: _unescape(value, "%(0D|0A|3A|2C|25)") for key, value in pairs}
            found.append({"name": match[1], **properties, "message": _unescape(match[3], "%(0D|0A|25)")})
    return found


def _unescape(text, pattern):
    return re.sub(pattern, lambda match: _ESCAPES[match[0]], text)


@dataclass
class Job:
    code: int = 0
    log: str = ""
    summary: str = ""
    outputs: dict = field(default_factory=dict)

    @property
    def annotations(self):
        return commands_in(self.log)


class Runner:
    """Unless `always_in_bash`, the steps that only call our launcher are run in this process, which is quicker."""

    def __init__(self, folder, *, always_in_bash):
        self.folder = folder
        self.always_in_bash = always_in_bash
        self.runs = 0
        self._cache = {}

    def run(self, checkout, event=None, **inputs):
        """One job on a new machine. Without an `event` it is a pull request into main."""
        self.runs += 1
        temp = self.folder / "temp"
        shutil.rmtree(temp, ignore_errors=True)
        temp.mkdir(parents=True)
        (temp / "event.json").write_text(json.dumps(event or {}))
        environment = os.environ | {
            "CI": "true",
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(PROJECT),
            "GITHUB_BASE_REF": "" if event else "main",
            "GITHUB_EVENT_PATH": str(temp / "event.json"),
            "RUNNER_TEMP": str(temp),
        }
        values = {f"inputs.{name}": str(each["default"]) for name, each in ACTION["inputs"].items()}
        given = {f"inputs.{name.replace('_', '-')}": value for name, value in inputs.items()}
        assert given.keys() <= values.keys()
        values |= given | {"github.run_id": str(self.runs), "github.run_attempt": "1"}
        job = Job()
        for step in ACTION["runs"]["steps"]:
            if not _is_due(step.get("if", ""), values, failed=bool(job.code)):
                continue
            if "uses" in step:
                self._use_cache(step["uses"], {key: _expand(text, values) for key, text in step["with"].items()})
            else:
                _run_step(step, checkout, environment, values, job, self.always_in_bash)
        job.outputs = {name: _expand(each["value"], values) for name, each in ACTION["outputs"].items()}
        return job

    def _use_cache(self, uses, given):
        if uses.startswith("actions/cache/save@"):
            assert given["key"] not in self._cache
            if Path(given["path"]).exists():
                self._cache[given["key"]] = shutil.copytree(given["path"], self.folder / f"saved-{self.runs}")
        elif keys := [key for key in self._cache if key.startswith(given["restore-keys"])]:
            shutil.copytree(self._cache[keys[-1]], given["path"])


def _expand(text, values):
    return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: values.get(match[1], ""), text)


def _is_due(condition, values, failed):
    terms = set(filter(None, condition.split(" && ")))
    comparisons = [re.fullmatch(r"(\S+) ([=!])= '(.*)'", term).groups() for term in terms - {"always()"}]
    holds = all((values.get(name, "") == value) == (sign == "=") for name, sign, value in comparisons)
    return holds and ("always()" in terms or not failed)


def _run_step(step, checkout, environment, values, job, always_in_bash):
    folder = Path(tempfile.mkdtemp())
    files = {name: folder / name for name in ("GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STEP_SUMMARY")}
    for path in files.values():
        path.touch()
    own = {name: _expand(text, values) for name, text in step.get("env", {}).items()}
    variables = environment | {name: str(path) for name, path in files.items()} | own
    if not always_in_bash and (ours := re.search(r'/scripts/github-action" (\w+)$', step["run"])):
        code, log = _in_this_process(ours[1], checkout, variables)
    else:
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", _expand(step["run"], values)]
        done = subprocess.run(
            command, cwd=checkout, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        code, log = done.returncode, done.stdout
    job.code = job.code or code
    job.log += log
    job.summary += files["GITHUB_STEP_SUMMARY"].read_text()
    for line in files["GITHUB_OUTPUT"].read_text().splitlines():
        name, value = line.split("=", 1)
        values[f"steps.{step['id']}.outputs.{name}"] = value
    environment["PATH"] = os.pathsep.join([*files["GITHUB_PATH"].read_text().splitlines(), environment["PATH"]])


def _in_this_process(name, checkout, variables):
    with pytest.MonkeyPatch.context() as patch, mock.patch.dict(os.environ, variables, clear=True):
        patch.chdir(checkout)
        patch.setattr("sys.argv", ["github-action", name])
        ran = call(lambda _: action.main())
    return ran.code, ran.err + ran.out
