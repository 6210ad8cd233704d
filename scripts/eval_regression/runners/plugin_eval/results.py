"""Reading what `claude plugin eval --json` prints, where many a failure of the set-up looks like a score."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from eval_regression.messages import InputError, one_line
from eval_regression.trial import Ending, Grade, Trial, Usage

_SCHEMA_VERSION = 1
_Reasons = dict[str, str]
_REMEDY = "give the file as `claude plugin eval --json` wrote it"
_KINDS = {str: "text", bool: "true or false", float: "a number, 0 or more", list: "a list", dict: "an object"}
_ENDINGS = {
    Ending.TIMEOUT: r"timed out after",
    Ending.CRASHED: r"scaffold failed|exit \d+: .*(maximum number of turns|output token maximum)",
}
"""The errors for which the version may be to blame."""
_UNDECIDED = ("grader threw", "skipped:", "failed to read baseline", "no mock stand-ins")
_NO_SUCH_FILE = re.compile(r'grader threw: .* grader focus file "(.*)": path ".*" does not exist', re.DOTALL)


@dataclass(frozen=True)
class Grader:
    name: str
    """The key of its grade in a trial, and the id of its assertion."""
    type: str
    weight: float
    scored: bool = True
    """False where a two-arm run left it out of the score."""


@dataclass(frozen=True)
class EvalCase:
    name: str
    folder: str
    """Unique in the document, which the name need not be."""
    prompt: str
    graders: tuple[Grader, ...]
    trials: tuple[Trial, ...]
    """The runs with the plugin. Each has a grade for every grader, or else none and an ending other than FINISHED."""
    traces: tuple[str, ...]
    """Where each trial's trace was written, if anywhere. It is gone unless `--keep-temp` was given."""


@dataclass(frozen=True)
class EvalResults:
    cases: tuple[EvalCase, ...]
    """A case that failed to load is missing, and nothing in the document shows that."""
    plugins: tuple[str, ...]
    partial: str | None
    model: str | None
    claude_version: str
    started_at: str
    usage: Usage


def is_plugin_eval(document: object) -> bool:
    return isinstance(document, dict) and {"schemaVersion", "suite", "cases"} <= document.keys()


def parse_plugin_eval(document: object, name: str, *, needs_plugin: bool = True) -> EvalResults:
    """`name` is the file, for messages. Runs that had no plugin are lost, unless that was the intention."""
    top = _Object(document, name)
    if (version := top.values.get("schemaVersion")) != _SCHEMA_VERSION:
        raise InputError(f"{name}: schemaVersion is {version!r}, not {_SCHEMA_VERSION}; update eval-regression")
    suite = top.child("suite")
    plugins = suite.children("plugins")
    flaw = _plugin_flaw(plugins) if needs_plugin else None
    model = suite.get("modelOverride", str, None)
    return EvalResults(
        cases=tuple(_case(case, model, flaw) for case in top.children("cases")),
        plugins=tuple(plugin.get("name", str) for plugin in plugins),
        partial=top.get("partialReason", str, "unknown") if top.get("partial", bool, False) else None,
        model=model,
        claude_version=top.get("claudeVersion", str, ""),
        started_at=top.get("startedAt", str, ""),
        usage=Usage(None, top.get("costUsd", float, None), top.get("durationSeconds", float, None)),
    )


def awaits_own_slash_command(prompt: str, tool: object, input_match: object) -> bool:
    """Whether a grader looks for a Skill call of the very skill that the prompt starts as /skill, which makes none."""
    command = re.match(r"\s*/(?:[\w-]+:)?([\w-]+)(?!\S)", prompt)
    return command is not None and tool == "Skill" and (not input_match or command[1] in str(input_match))


@dataclass(frozen=True)
class _Object:
    values: Any
    place: str

    def __post_init__(self) -> None:
        if not isinstance(self.values, dict):
            raise InputError(f"{self.place}: not an object; {_REMEDY}")

    def get(self, key: str, kind: type, default: Any = ...) -> Any:
        value = self.values.get(key)
        if value is None and default is not ...:
            return default
        if kind is float and isinstance(value, int | float) and 0 <= value <= sys.float_info.max:
            return float(value)
        if kind is not float and isinstance(value, kind):
            return value
        raise InputError(f'{self.place}: "{key}" is not {_KINDS[kind]}; {_REMEDY}')

    def child(self, key: str) -> "_Object":
        return _Object(self.get(key, dict), f"{self.place}: {key}")

    def children(self, key: str) -> list["_Object"]:
        items = self.get(key, list, [])
        return [_Object(item, f"{self.place}: {key}[{index}]") for index, item in enumerate(items)]


def _plugin_flaw(plugins: list[_Object]) -> str | None:
    for plugin in plugins:
        if problem := plugin.get("problem", str, None):
            return f"the plugin {plugin.get('name', str)} does not load ({problem}); see `claude plugin validate`"
    return None if plugins else 'it ran without the plugin; add a manifest, or "plugins" to the case'


def _case(case: _Object, model: str | None, flaw: str | None) -> EvalCase:
    name, prompt = case.get("name", str), case.get("promptMarkdown", str, "")
    runs = case.child("arms").children("with")
    results = [result for run in runs for result in run.children("graders")]
    unscored = {result.get("name", str) for result in results if not result.get("scored", bool, True)}
    graders = tuple(
        Grader(key := each.get("name", str), each.get("type", str), each.get("weight", float, 1.0), key not in unscored)
        for each in case.children("graders")
    )
    hopeless = _hopeless_graders(case, prompt)
    trials = tuple(replace(_trial(run, graders, hopeless, flaw), model=model) for run in runs)
    traces = tuple(run.get("tracePath", str, "") for run in runs)
    return EvalCase(name, case.get("dir", str, name), prompt, graders, trials, traces)


def _hopeless_graders(case: _Object, prompt: str) -> dict[str, str]:
    reasons = {}
    for grader in case.children("graders"):
        name, config = grader.get("name", str), grader.get("config", dict, {})
        if config.get("min") != 0 and awaits_own_slash_command(prompt, config.get("tool"), config.get("input_match")):
            reasons[name] = f'grader "{name}" cannot pass: a /slash prompt makes no Skill call; ask in plain words'
        for advisory in map(str, case.get("advisories", list, [])):
            if advisory.startswith(f'grader "{name}" cannot pass'):
                reasons[name] = advisory
    return reasons


def _trial(run: _Object, graders: tuple[Grader, ...], hopeless: _Reasons, flaw: str | None) -> Trial:
    cost, judge_cost = run.get("costUsd", float, None), run.get("judgeCostUsd", float, None)
    agent_cost = None if cost is None else max(cost - (judge_cost or 0), 0)
    usage = Usage(None, agent_cost, run.get("durationSeconds", float, None))
    lost = Trial(Ending.LOST, usage=usage, judge_usage=Usage(cost_usd=judge_cost))
    if flaw:
        return replace(lost, problem=flaw)
    if error := run.get("error", str, None):  # it grades what there is even so
        ending = next((ending for ending, pattern in _ENDINGS.items() if re.match(pattern, error)), Ending.LOST)
        return replace(lost, ending=ending, problem=one_line(error, 500))
    if run.values.get("aborted"):  # by a mock's `expect` or `abort_when`, a check that fails the whole case
        server, tool, reason = (run.child("aborted").get(key, str, "") for key in ("server", "tool", "reason"))
        grade = Grade(False, f"The mock {server}/{tool} stopped the run: {one_line(reason, 300)}")
        return replace(lost, ending=Ending.FINISHED, grades={grader.name: grade for grader in graders})
    grades = {result.get("name", str): _grade(result) for result in run.children("graders")}
    if problem := _why_ungraded(run, graders, grades, hopeless):
        return replace(lost, problem=one_line(problem, 500))
    return replace(lost, ending=Ending.FINISHED, grades={grader.name: grades[grader.name] for grader in graders})


def _grade(result: _Object) -> Grade:
    explanation = result.get("explanation", str, "")
    if missing := _NO_SUCH_FILE.fullmatch(explanation):  # worded as a fault, but the agent did not write the file
        explanation = f"There is no file {missing[1]}."
    return Grade(result.get("passed", bool), explanation)


def _why_ungraded(run: _Object, graders: Sequence[Grader], grades: dict[str, Grade], hopeless: _Reasons) -> str | None:
    if run.get("skippedPaidGraders", bool, False):
        return "the cost ceiling came before its judge was asked; raise --max-cost-usd"
    for grader in graders:
        grade = grades.get(grader.name)
        if grade is None:
            return f'grader "{grader.name}" has no result'
        if not grade.passed and grade.evidence.startswith(_UNDECIDED):
            return f'grader "{grader.name}" was not decided: {grade.evidence.removeprefix("grader threw: ")}'
        if not grade.passed and grader.scored and grader.name in hopeless:
            return hopeless[grader.name]
    return None if graders else "the case has no grader"
