"""What the other agents' programs have in common: starting one in a home of its own, and telling why it failed.

We read each program's own log and not ACP, which has no way to tell what reached the model, and which Codex lacks.
"""

import os
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from eval_regression.codec import digest
from eval_regression.files import write_file
from eval_regression.messages import InputError, one_line
from eval_regression.runners import base
from eval_regression.runners.base import FatalFault, Fault, FaultKinds, PassingFault, RateLimited, RunnerOptions
from eval_regression.runners.claude.stream import Event
from eval_regression.runners.process import Finished, Listener, run_process, scratch
from eval_regression.trial import Ending, ToolCall, Usage

INSTALLED = ".agents"  # all three look for skills in this folder of the home

_PROBE_SECONDS = 60
_CLOUD_LOGINS = (".aws", ".azure", ".config/gcloud")
_KINDS: FaultKinds = (
    (r"\b40[13]\b", FatalFault, "{login}"),
    (r"\b402\b|insufficient_quota|credit balance|quota exceeded\.", FatalFault, "add credit to the account"),
    (r"(usage|daily) (limit|quota)|per ?day", FatalFault, "wait until your plan's limit resets"),
    (r"\b[45]29\b|rate.?limit|too many requests|overloaded", RateLimited, ""),
    # The words of a rate limit may mention a key too, so these come after it.
    (r"api.?key|unauthori[sz]ed|environment variable|(log|sign)(ged)? ?in\b", FatalFault, "{login}"),
    (r"\b404\b|model.{0,60}(not (found|supported)|does not exist)", FatalFault, "check --model and --judge-model"),
    (r"\b5\d\d\b|high demand|connect|socket|fetch failed|timed out|kept failing", PassingFault, ""),
)


@dataclass(frozen=True)
class Launch:
    work: Path
    model: str | None
    brief: str = ""
    """What we tell the agent, in the place of the user's own instructions."""
    rules: Sequence[str] | None = None
    """What the user allowed, in Claude Code's syntax. With None it gets no tools at all."""
    servers: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The `command` and `args` of each mock."""
    images: Sequence[Path] = ()
    resume: bool = False
    hidden: Sequence[Path] = ()
    lent: Sequence[Path] = ()
    variables: Mapping[str, str] = field(default_factory=dict)

    @property
    def home(self) -> Path:
        return self.work.with_name("home")

    @property
    def log(self) -> Path:
        return self.work.with_name("log")

    def allows(self, tool: str) -> bool:
        return tool in (self.rules or ())

    @property
    def commands(self) -> list[str]:
        return [prefix for rule in self.rules or () if (prefix := command_prefix(rule))]


def command_prefix(rule: str) -> str:
    """`git diff` for `Bash(git diff *)`, and empty for a rule of any other form."""
    return found[1] if (found := re.fullmatch(r"Bash\(([^*]+)[ :]\*\)", rule)) else ""


@dataclass
class Session:
    """What a program's output and log tell. Only `said` and `error` are those of the last turn alone."""

    said: list[str] = field(default_factory=list)
    error: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    """Under Claude Code's names, those of subagents included."""
    given: list[str] = field(default_factory=list)
    """The instructions and messages that reached the model."""
    returned: list[ToolCall] = field(default_factory=list)
    """The calls whose results reached the model, with the result as it got it."""
    tokens: int = 0
    cost_usd: float = 0.0
    model: str | None = None

    def usage(self, seconds: float) -> Usage:
        """OpenCode gives a cost of 0 for a model whose price it does not know."""
        return Usage(self.tokens or None, self.cost_usd or None, seconds)


class Agent(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    package: ClassVar[str]
    """On npm, with the version that the tests drive."""
    login_remedy: ClassVar[str]
    instructions: ClassVar[str]
    """The file in the home that holds a user's instructions."""
    reads: ClassVar[tuple[str, ...]]
    """A project's instructions."""
    project_settings: ClassVar[tuple[str, ...]]
    """What it loads from its working folder that could widen its rights or change its endpoint."""
    tools: Mapping[str, str]
    """Claude Code's name for each of its tools."""
    login_variables: ClassVar[str]
    """A pattern for those of its variables that a trial gets. All others with its prefix are withheld."""
    call_event: ClassVar[str]
    """The type of the event in its output that ends a tool call."""
    has_sandbox: ClassVar[bool] = False

    @cached_property
    def path(self) -> str:
        if (found := shutil.which(self.name)) is None:
            raise InputError(f"{self.name} was not found; install it with `npm install --global {self.package}`")
        return str(Path(found).absolute())

    @cached_property
    def version(self) -> str:
        with scratch() as work:
            finished = self.run(["--version"], Launch(work, None))
        if finished.code or not finished.stdout.split():
            raise InputError(f"{self.path} did not start ({one_line(finished.stderr, 300)}); install it again")
        return finished.stdout.split()[-1]

    @property
    def identity(self) -> tuple[str, ...]:
        chosen = {name: value for name, value in os.environ.items() if re.fullmatch(r"\w+_(BASE_URL|MODEL)", name)}
        return self.name, self.version, digest(self.endpoint, chosen)

    @property
    @abstractmethod
    def endpoint(self) -> Mapping[str, Any]:
        """Those of the user's settings that choose the provider, the login and the model."""

    @abstractmethod
    def logins(self) -> Mapping[str, Path]:
        """The user's login files, by their place in a trial's home."""

    @abstractmethod
    def configure(self, launch: Launch) -> Mapping[str, str]:
        """Write its settings into the home, and return the variables that go with them."""

    @abstractmethod
    def arguments(self, launch: Launch) -> list[str]:
        """For one turn, whose message comes on stdin."""

    @abstractmethod
    def read(self, finished: Finished, launch: Launch) -> Session: ...

    @abstractmethod
    def skill_in(self, event: Event) -> str:
        """The skill that an event of its output shows it loading, if any."""

    def invoke(self, name: str, file: Path, prompt: str) -> str:
        tool = next(own for own, ours in self.tools.items() if ours == "Skill")
        return f'First call the {tool} tool for "{name}", then follow that skill for this request:\n\n{prompt}'

    @property
    def lists_descriptions(self) -> bool:
        return True

    def check(self, options: RunnerOptions) -> None:
        """Raise an InputError if trials cannot work. This is free."""
        _ = self.identity

    def budget_problem(self, model: str | None) -> str:
        """Why a budget in dollars cannot hold, with the remedy; empty if it can."""
        return f"{self.title} gives no price for this model, so max-cost-usd cannot hold; use --max-runs instead"

    def turn(
        self, message: str, launch: Launch, timeout: float, watch: Listener | None = None
    ) -> tuple[Session, Finished]:
        with self._settings_set_aside(launch.work):
            finished = self.run(self.arguments(launch), launch, message, timeout, listener=watch, talks=False)
        return self.read(finished, launch), finished

    def run(
        self, arguments: list[str], launch: Launch, message: str = "", timeout: float = _PROBE_SECONDS, **how: Any
    ) -> Finished:
        home, temporary = launch.home, launch.work.with_name("tmp")
        temporary.mkdir(exist_ok=True)
        write_file(home / self.instructions, launch.brief)
        for place, real in {**{name: Path.home() / name for name in _CLOUD_LOGINS}, **self.logins()}.items():
            _link(home / place, real)
        withheld = re.compile(rf"(?!(?:{self.login_variables})$)({self.name.upper()}_|XDG_\w+_HOME|PWD$)")
        environment = {name: value for name, value in os.environ.items() if not withheld.match(name)}
        environment |= dict.fromkeys(("HOME", "USERPROFILE"), str(home))
        environment |= {**launch.variables, "TMPDIR": str(temporary), **self.configure(launch)}
        command = [self.path, *arguments]
        return run_process(command, cwd=launch.work, env=environment, stdin=message, timeout=timeout, **how)

    def ending(self, session: Session, finished: Finished, timeout: float, usage: Usage) -> tuple[Ending, str]:
        """How a turn ended; raises a Fault where the version is not to blame."""
        crash = f"{self.name} exited with {finished.code}: {one_line(finished.stderr[-300:]) or 'no message'}"
        if session.error:
            raise self._fault(session.error, usage)
        if not session.tokens and finished.timed_out:
            raise Fault(f"{self.title} got no reply from the model within {timeout:g} s; check the network", usage)
        if not session.tokens and finished.code:
            raise FatalFault(f"{crash}; see `eval-regression doctor --runner {self.name}`", usage)
        if finished.timed_out:
            return Ending.TIMEOUT, base.timeout_problem(timeout)
        if not (finished.code or session.given):
            raise FatalFault(f"{self.title} {self.version} left no log that we can read; install {self.package}", usage)
        return (Ending.CRASHED, crash) if finished.code else (Ending.FINISHED, "")

    def is_setting(self, path: str) -> bool:
        top, *below = path.split("/")
        return top in self.project_settings and below[:1] != ["skills"]

    @contextmanager
    def _settings_set_aside(self, work: Path) -> Iterator[None]:
        """For every turn, since the agent may have written such a file in the turn before."""
        aside = Path(tempfile.mkdtemp(dir=work.parent))
        tops = [work / name for name in self.project_settings if os.path.lexists(work / name)]
        found = [each for top in tops for each in (top.iterdir() if top.is_dir() and not top.is_symlink() else [top])]
        moved = {path: path.rename(aside / str(n)) for n, path in enumerate(found) if path.name != "skills"}
        try:
            yield
        finally:
            for place, path in moved.items():
                if place.parent.is_dir() and not os.path.lexists(place):
                    path.rename(place)

    def _fault(self, error: str, usage: Usage) -> Fault:
        kinds = ((pattern, kind, remedy.format(login=self.login_remedy)) for pattern, kind, remedy in _KINDS)
        summary = f"{self.title}: {one_line(error, 300)}"
        return base.classified(kinds, re.sub(r"https?://\S+", "", error), summary, usage)


def user_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default).absolute()


def read_settings(path: Path, take: Callable[[str], dict[str, Any]]) -> dict[str, Any]:
    """What `take` makes of the text, which is empty if there is no such file."""
    try:
        return take(path.read_text("utf-8-sig").strip() if path.is_file() else "")
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: {one_line(str(error), 200)}; mend it, since trials take its endpoint") from None


def _link(place: Path, real: Path) -> None:
    """A link and not a copy: a token that is renewed in a copy would log the user out."""
    if real.exists() and not place.exists():
        place.parent.mkdir(parents=True, exist_ok=True)
        if os.name != "nt":
            place.symlink_to(real)
        elif real.is_file():  # Windows keeps symbolic links for administrators
            place.hardlink_to(real)
