"""The checks, in the order in which each needs the one before it."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from eval_regression.edit.breaks import load_faults
from eval_regression.files import own_text
from eval_regression.grading.grade import GradingRequest
from eval_regression.grading.judges import HeadlessJudge, Judge
from eval_regression.messages import InputError, counted, one_line, some
from eval_regression.runners.base import Fault, RunnerOptions
from eval_regression.runners.claude.cli import DEFAULT_MODEL, ClaudeCli, ending_of
from eval_regression.runners.claude.loading import load_plugin, prompt_for
from eval_regression.runners.claude.requests import logging_to, request_log, requests_in
from eval_regression.runners.claude.sandbox import sandbox_problem
from eval_regression.runners.kinds import Site
from eval_regression.runners.others.agent import Agent, Launch
from eval_regression.runners.process import scratch
from eval_regression.selection.choices import Choices, NoTarget, starting_folder
from eval_regression.selection.setup import Setup, set_up_one_version
from eval_regression.suite.model import Assertion, Case, Depth
from eval_regression.trial import ToolCall, Transcript, Usage
from eval_regression.versions.git import Repository
from eval_regression.workflows.afterwards import corrected_grades
from eval_regression.workflows.job import tools_warning

_LEAST_AGREEMENT = 0.9
_AT_ONCE = 4
_SECONDS = 120
_QUESTION = "Say OK."
_NO_LOG = (
    "Claude Code logged no request, so much of an edit will count as not tested; "
    "run `claude update`, and check that no managed setting sets OTEL_LOG_RAW_API_BODIES"
)


_Known = tuple[GradingRequest, Sequence[bool]]


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    """What was found or, for a failure, the remedy."""


def examine(choices: Choices, with_judge: bool) -> Iterator[Check]:
    """A check is left out when one that it needs has failed."""
    yield (git := _check("git", lambda: _repository(choices)))
    setup = None
    try:
        setup = set_up_one_version(replace(choices, draft=True)) if git.ok else None
    except InputError as error:
        unnamed = isinstance(error, NoTarget)
        yield Check("target", unnamed, "none was named, so none was checked" if unnamed else str(error))
    options = setup.choices.runner if setup else choices.runner
    judged = with_judge or setup is None or any(case.needs_judge for case in setup.cases)
    site = Site(options, Path(setup.top if setup else choices.here), Path())
    steps = list(_other(site.agent, options)) if site.agent else []
    on_claude, claude_judges = not (options.command or site.agent), not (options.judge_command or site.judging_agent)
    needs_claude = on_claude or (judged and claude_judges) or (options.sandbox and not site.agent)
    claude = list(_claude(site)) if needs_claude else []
    yield from (steps := steps + claude)
    cli = site.cli if claude and claude[0].ok else None
    if setup:
        yield _check("target", lambda: _target(setup, cli if on_claude else None))
        warning = tools_warning(setup)
        yield Check("tools", not warning or bool(site.agent), warning or "no script that it runs would be denied")
    if cli:
        yield _sandbox(cli, options)
    if with_judge and (options.judge_command or all(step.ok for step in steps)):
        yield from _judging(HeadlessJudge(site), setup)


def _claude(site: Site) -> Iterator[Check]:
    def version() -> str:
        site.cli.require_recent()
        return f"Claude Code {site.cli.version}, at {site.cli.path}"

    def login() -> str:
        site.cli.require_login()
        return f"trials go to {site.cli.endpoint()}"

    with request_log() as log:
        for name, look in (("claude", version), ("login", login), ("model", lambda: _model(site, log))):
            yield (check := _check(name, look))
            if not check.ok:
                return
        works = any(_QUESTION in request.user_text for request in requests_in(log))
    yield Check("log", works, "it shows what the model is sent" if works else _NO_LOG)


def _other(agent: Agent, options: RunnerOptions) -> Iterator[Check]:
    def installed() -> str:
        agent.check(options)
        return f"{agent.title} {agent.version}, at {agent.path}"

    def answers() -> str:
        with scratch() as work:
            session, finished = agent.turn(_QUESTION, Launch(work, options.model), _SECONDS)
        if problem := agent.ending(session, finished, _SECONDS, Usage())[1]:
            raise Fault(problem)
        return f"{session.model} answered, and the log shows what it was sent"

    yield (check := _check(agent.name, installed))
    if check.ok:
        yield _check("model", answers)


def _check(name: str, look: Callable[[], str]) -> Check:
    try:
        return Check(name, True, look())
    except (InputError, Fault) as error:
        return Check(name, False, str(error))


def _repository(choices: Choices) -> str:
    with Repository(starting_folder(choices.target)) as repository:
        return f"{repository.root}, at {repository.commit('HEAD')[:7]}"


def _model(site: Site, log: Path) -> str:
    """Only a call can tell whether a login is good. This one has no tools, so it costs next to nothing."""
    model = site.cli.resolve_model(site.options.model or DEFAULT_MODEL)
    arguments = ["--restricted", "--tools", "", "--system-prompt", "Be brief.", "--max-turns", "1", "--model", model]
    stream, finished = site.cli.prompt(_QUESTION, arguments, None, _SECONDS, logging_to(log))
    try:
        problem = ending_of(stream, finished, _SECONDS)[1]
    except Fault as fault:
        problem = str(fault)
    if problem:
        remedy = "" if ";" in problem else "; check the network and the endpoint above, or try again later"
        raise Fault(f"{model} did not answer: {one_line(problem)}{remedy}")
    return f"{model} answered"


def _target(setup: Setup, cli: ClaudeCli | None) -> str:
    version = setup.new
    if fault := next(load_faults(version), None):
        raise InputError(f"{fault.file}:{fault.line}: {fault.problem}")
    if cli and not version.checkout:
        plugin = load_plugin(cli, version)
        if version.target in version.skills:
            prompt_for(version, plugin, version.target, Case("", "", "", ()))
    cases = f"{len(setup.runnable)} of its {counted(len(setup.cases), 'case')} can run"
    none = "it has no evals, so use `run --draft` or `init`"
    return f"{setup.target.name} loads; {cases if setup.cases else none}"


def _sandbox(cli: ClaudeCli, options: RunnerOptions) -> Check:
    if problem := sandbox_problem(cli.path):
        return Check("sandbox", not options.sandbox, problem if options.sandbox else f"not in use, and {problem}")
    return Check("sandbox", True, "it works" + ("" if options.sandbox else ", if you want it with --sandbox"))


def _judging(judge: Judge, setup: Setup | None) -> Iterator[Check]:
    samples = json.loads(own_text(__file__, "known_grades.json"))
    yield _check("judge", lambda: _agreement(judge, list(map(_known, samples)), "model-labelled grades"))
    if setup and (known := list(corrected_grades(Path(setup.workspace), setup.cases))):
        yield _check("corrections", lambda: _agreement(judge, known, "grades that you overruled"))


def _agreement(judge: Judge, known: Sequence[_Known], what: str) -> str:
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        given = list(threads.map(judge.grade, (question for question, _ in known)))
    marks = [
        (assertion.text, grades[assertion.id].passed == right)
        for (question, rights), (grades, _) in zip(known, given, strict=True)
        for assertion, right in zip(question.assertions, rights, strict=True)
    ]
    wrong = [f'"{one_line(text, 60)}"' for text, agrees in marks if not agrees]
    share = 1 - len(wrong) / len(marks)
    found = f"{judge.name} agrees with {len(marks) - len(wrong)} of {len(marks)} {what} ({share:.0%})"
    if share < _LEAST_AGREEMENT:
        raise Fault(f"{found}, and differs on {some(wrong, 3)}; try a stronger --judge-model, or plainer assertions")
    return found


def _known(sample: dict[str, Any]) -> _Known:
    assertions = tuple(Assertion(str(number), text) for number, text in enumerate(sample["grades"], 1))
    case = Case("1", "1", sample["prompt"], assertions, depth=Depth(sample.get("depth", "full")))
    calls = tuple(ToolCall(**call) for call in sample.get("calls", ()))
    return GradingRequest(case, assertions, Transcript(sample["answer"], calls)), list(sample["grades"].values())
