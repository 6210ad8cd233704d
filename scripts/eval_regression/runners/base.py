"""What the engine asks of a runner."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

from eval_regression.suite.checks import CallPattern, ToolOrder, ToolUsed
from eval_regression.suite.model import Assertion, Case
from eval_regression.trial import Trial, Usage
from eval_regression.versions.version import Version


@dataclass(frozen=True)
class RunnerOptions:
    runner: str | None = None
    """A name in `RUNNERS`; None leaves the choice to us."""
    claude: str | None = None
    command: str | None = None
    judge_command: str | None = None
    model: str | None = None
    judge_model: str | None = None
    timeout: float | None = None
    allow_tools: tuple[str, ...] = ()
    scaffold: bool = False
    sandbox: bool = False
    """Grants Bash, inside Claude Code's sandbox."""
    draft_command: str | None = None
    no_sandbox: bool = False

    @property
    def is_claude(self) -> bool:
        """Whether headless Claude Code is the agent. Its sandbox confines no other."""
        return not self.command and self.runner in (None, "claude")

    @property
    def rules(self) -> tuple[str, ...]:
        return (*self.allow_tools, "Bash") if self.sandbox else self.allow_tools

    @property
    def granted_tools(self) -> set[str]:
        return {tool_of(rule) for rule in self.rules}


SHORTEST = 600.0  # the least time, in seconds, that a trial or a command gets by default


class Fault(Exception):
    """A trial or its grading was lost for a reason that is not the version's. `usage` is what it still cost."""

    def __init__(self, message: str, usage: Usage | None = None) -> None:
        super().__init__(message)
        self.usage = usage or Usage()


class PassingFault(Fault):
    """Worth another try after a pause: a server error, a dropped connection, an unusable judge reply."""


class RateLimited(PassingFault):
    """The API asks for fewer requests. Unlike a plan's limit, this passes within about a minute."""


class FatalFault(Fault):
    """No other trial can succeed either: login, billing, a plan limit. The message gives the remedy."""


class DoesNotLoad(FatalFault):
    """No trial of this version can succeed."""


FaultKinds = Iterable[tuple[str, type[Fault], str]]
"""A pattern for an agent's error messages, the kind of Fault that they describe, and the remedy."""


def classified(kinds: FaultKinds, error: str, summary: str, usage: Usage | None) -> Fault:
    for pattern, kind, remedy in kinds:
        if re.search(pattern, error, re.IGNORECASE):
            return kind(f"{summary}; {remedy}" if remedy else summary, usage)
    return Fault(summary, usage)


class Runner(Protocol):
    def obstacle(self, case: Case) -> str | None:
        """Why this runner cannot serve the case, with the remedy; None if it can."""

    def identity(self, version: Version, case: Case) -> tuple[str, ...]:
        """All that decides a trial's outcome besides the version's files and the case's prompt and fixtures."""

    def run(self, version: Version, case: Case, budget_usd: float | None) -> Trial:
        """Carry out one trial, or raise a Fault. Called from several threads; `budget_usd` is what the run has left."""

    def recall(self, version: Version, case: Case, trial: Trial) -> bool:
        """Learn from a cached trial. False if it no longer stands for a run of this case, and must be made again."""
        return True


def timeout_problem(seconds: float) -> str:
    return f"no answer within {seconds:g} s; raise --timeout if the case needs longer"


def tool_of(rule: str) -> str:
    return rule.partition("(")[0]


def checked_calls(assertions: Iterable[Assertion]) -> Iterator[CallPattern]:
    for check in (assertion.check for assertion in assertions):
        if isinstance(check, ToolUsed | ToolOrder):
            yield from [check.call] if isinstance(check, ToolUsed) else [check.before, check.after]
