"""The plugin's executor subagent as the agent. It reads the skill as files, so it shows no real trace."""

import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from eval_regression import limits
from eval_regression.files import decoded, write_atomically
from eval_regression.messages import fenced
from eval_regression.runners.base import Fault, Runner
from eval_regression.runners.claude.cli import DEFAULT_MODEL
from eval_regression.runners.folder import STOP_AT_THE_DECISION, Start
from eval_regression.runners.seeing import Witness, seen_in_report
from eval_regression.suite.layout import SKILL_FILE
from eval_regression.suite.model import Case, Depth
from eval_regression.tree import File
from eval_regression.trial import Ending, Transcript, Trial
from eval_regression.versions.version import Version, write_files

MAX_ATTEMPTS = 3
# Claude Code loads these into whoever reads a file near them.
_LOADED_ON_READ = re.compile(r"(?<![^/])(CLAUDE(\.local)?\.md|AGENTS\.md|\.claude)(?![^/])")
_READ = re.compile(r"\n+`?FILE READ: (.*)")


@dataclass(frozen=True)
class SubagentJob:
    agent: str
    """`executor` or `grader`."""
    folder: Path
    model: str

    @property
    def file(self) -> Path:
        return self.folder / "job.md"

    @property
    def attempts(self) -> int:
        return len(list(self.folder.glob("attempt-*")))

    def request(self, render: Callable[[], str], problem: str) -> NoReturn:
        """Ask for the job, or give it up. `problem` says what is wrong with the last attempt's result."""
        if self.attempts >= MAX_ATTEMPTS:
            self.file.unlink(missing_ok=True)
            raise Fault(f"the {self.agent} failed {MAX_ATTEMPTS} times: {problem}")
        raise Pending(self, render, problem if self.attempts else "")


@dataclass(eq=False)
class Pending(Exception):
    """The trial cannot go on until a subagent has done this job."""

    job: SubagentJob
    render: Callable[[], str]
    sent_back: str

    def hand_out(self) -> None:
        """Write the job's files. Only the jobs of the next batch get this far."""
        reason = f"\n## Sent back\n\nThe last attempt was refused: {self.sent_back}\n" if self.sent_back else ""
        write_atomically(self.job.file, self.render() + reason)
        (self.job.folder / f"attempt-{self.job.attempts + 1}").touch()


class SubagentRunner(Runner):
    """Serves one trial, whose job lives in `folder`."""

    def __init__(self, folder: Path, model: str | None) -> None:
        self._folder = folder
        self._model = model or DEFAULT_MODEL

    def obstacle(self, case: Case) -> str | None:
        if case.folder or case.tests_triggering or case.needs_calls:
            return "it needs a real trace, which subagents do not give; run `eval-regression run` in a terminal"
        if case.is_conversation or case.mocks or case.setup or case.check_commands:
            return "subagents have no conversations, mocks or commands; run `eval-regression run` in a terminal"
        return None

    def identity(self, version: Version, case: Case) -> tuple[str, ...]:
        return ("subagent", version.model or self._model)

    def run(self, version: Version, case: Case, budget_usd: float | None) -> Trial:
        job = SubagentJob("executor", self._folder, version.model or self._model)
        saved = self._folder / "transcript.md"
        if saved.is_file() and saved.stat().st_size > limits.OUTPUT_BYTES:
            raise Fault(f"{saved} has more than {limits.OUTPUT_BYTES // limits.MIB} MiB")
        answer = decoded(saved.read_bytes()) if saved.is_file() else ""
        if not answer.strip():
            problem = f"nothing was saved to {saved}; was it denied Read or Write?"
            job.request(lambda: self._lay_out(version, case, saved), problem)
        work, staged = self._folder / "work", self._folder / "skill" / version.place
        transcript = Start.of(work, _inert(case.input_files)).with_changes(Transcript(_READ.sub("", answer)))
        said = {Path(path.strip("` ")) for path in _READ.findall(answer)}
        read = (str(staged / path) for path in version.files if staged / _renamed(path) in said)
        seen = replace(seen_in_report(Witness(version, case, work, staged), transcript, read), ran=())
        return Trial(Ending.FINISHED, transcript, model=job.model, seen=seen)

    def _lay_out(self, version: Version, case: Case, saved: Path) -> str:
        staged = replace(version, files=_inert(version.files)).stage(self._folder / "skill")
        work, fixtures = self._folder / "work", _inert(case.input_files)
        write_files(work, fixtures)
        inputs = "".join(f"\n- {path}" for path in fixtures)
        task = STOP_AT_THE_DECISION if case.depth is Depth.DECIDE else "Carry the request out."
        return (
            f"# Job\n\n{_reading(version, case, staged)}\n\n"
            f"Your working folder is {work}. Any file that the request asks for goes there."
            f"{' It holds these input files:' + inputs if inputs else ''}\n\n"
            f"## The user's request\n\n{fenced(case.prompt)}\n\n"
            f"## What to do\n\n{task}\n\n"
            f"End with a line `FILE READ: <full path>` for each file in {staged} that you read whole.\n\n"
            f"Save your whole response, without repeating the request, to: {saved}\n"
        )


def _reading(version: Version, case: Case, staged: Path) -> str:
    skill = version.skill_to_use(case)
    if skill is not None:
        return f"Read this skill and the files that it refers to, and follow it: {staged / skill / SKILL_FILE}"
    if case.skill is not None or not version.files:
        return "No skill is loaded. Answer from what you know."
    skills = "".join(f"\n- {staged / path}" for path in version.files if posixpath.basename(path) == SKILL_FILE)
    return f"The plugin in {staged} is loaded. Read what bears on the request, and follow it. Its skills:{skills}"


def _inert(files: Mapping[str, File]) -> dict[str, File]:
    return {_renamed(path): file for path, file in files.items()}


def _renamed(path: str) -> str:
    return _LOADED_ON_READ.sub(r"staged-\1", path)
