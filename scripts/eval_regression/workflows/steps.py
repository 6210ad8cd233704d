"""Carrying out a job in steps, for a skill that dispatches subagents and talks to the person between them."""

import gzip
import json
import shlex
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

from eval_regression.codec import decode, encode
from eval_regression.engine.scheduler import Round, Waiting
from eval_regression.engine.spending import StopCause
from eval_regression.engine.trials import Request
from eval_regression.errors import InputError
from eval_regression.files import write_atomically
from eval_regression.program import program
from eval_regression.results.record import Run
from eval_regression.runners.handoff import Pending
from eval_regression.runners.kinds import RUNNERS
from eval_regression.workflows.blame.job import Blame
from eval_regression.workflows.comparison.job import Comparison
from eval_regression.workflows.crew import choose_in_session, make_crew
from eval_regression.workflows.job import ASK_ABOVE_RUNS, Answer, Job, Session, finish, make_engine
from eval_regression.workflows.mutation.job import Mutation
from eval_regression.workflows.mutation.revert_job import Revert
from eval_regression.workflows.score.job import Score
from eval_regression.workspace.iteration import Iteration, new_iteration

_JOBS: dict[str, type[Job]] = {kind.__name__: kind for kind in (Comparison, Blame, Score, Mutation, Revert)}
_FORMAT = 1
_BATCH = 24
_SECONDS_PER_STEP = 150  # the Bash tool allows 600, and the trials in flight must still end
_ANSWER_FILE = ".answer.json"


class Action(Enum):
    DISPATCH = "dispatch"
    CONTINUE = "continue"
    ASK = "ask"
    CHOOSE = "choose"
    NO_EVALS = "no-evals"


@dataclass(frozen=True)
class Step:
    """What the skill must do before the job can go on."""

    action: Action
    iteration: Path | None
    message: str = ""
    """For the person."""
    jobs: tuple[Pending, ...] = ()
    options: tuple[str, ...] = ()
    """To choose from."""

    @property
    def then(self) -> str:
        return f"next {shlex.quote(str(self.iteration))}"


def start(job: Job, question: str = "") -> Step | Answer:
    """Save the job in a new iteration and take its first step, unless there is a `question` to put first."""
    setup = job.setup
    runner, fallback = choose_in_session(setup)
    if fallback:
        job = replace(job, setup=replace(setup, notes=(*setup.notes, fallback)))  # type: ignore[type-var]
    iteration = new_iteration(Path(setup.workspace))
    plan = {"format": _FORMAT, "runner": runner, "job": encode(job, tagged=True)}
    # Compressed, so that no executor comes across the assertions with Read or Grep.
    write_atomically(iteration.state / "plan.gz", gzip.compress(json.dumps(plan).encode(), compresslevel=1))
    return Step(Action.ASK, iteration.folder, question) if question else advance(iteration.folder)


def advance(folder: Path, approve: bool = False, stop: bool = False) -> Step | Answer:
    """Take in whatever the subagents saved, and go on until the skill is needed again."""
    iteration = Iteration(folder.resolve())
    if (folder / _ANSWER_FILE).is_file():
        return decode(Answer, json.loads((folder / _ANSWER_FILE).read_bytes()))
    job, runner = _load(iteration)
    setup = job.setup
    with iteration.held():
        if approve and iteration.recall("asked"):
            iteration.remember("approved", "yes")
        crew, budget = make_crew(setup, runner, iteration.jobs), setup.choices.budget
        headless = not RUNNERS[runner].in_session
        if headless:
            budget = replace(budget, max_seconds=budget.max_seconds or _SECONDS_PER_STEP)
        person = _Person(iteration, waits=headless)
        engine = make_engine(setup, crew, person, iteration, budget)
        if stop:
            engine.meter.halt(StopCause.PERSON, "stopped at your request")
        try:
            measured = job.measure(engine)
        except _Hold as hold:
            return hold.step
        except Waiting as waiting:
            return _dispatch(iteration, waiting, person.news, budget.jobs or _BATCH)
        command = f"{program()} next {shlex.quote(str(iteration.folder))}"
        session = Session(iteration, engine.meter, crew.name, command)
        if session.paused:
            return Step(Action.CONTINUE, iteration.folder)
        answer = finish(job, measured, session)
        if not iteration.state.exists():
            write_atomically(folder / _ANSWER_FILE, json.dumps(encode(answer)))
        return answer


def _load(iteration: Iteration) -> tuple[Job, str]:
    try:
        plan = json.loads(gzip.decompress((iteration.state / "plan.gz").read_bytes()))
        if plan["format"] != _FORMAT:
            raise InputError(f"{iteration.folder}: a later release started this job; update eval-regression")
        return decode(_JOBS[plan["job"]["class"]], plan["job"]), plan["runner"]
    except (FileNotFoundError, NotADirectoryError, gzip.BadGzipFile, EOFError, ValueError, KeyError):
        raise InputError(
            f"{iteration.folder}: no job is under way there; give the folder that `start` printed"
        ) from None


def _dispatch(iteration: Iteration, waiting: Waiting, news: str, size: int) -> Step:
    """Executors go first and alone, because a grader's job file spells out the assertions."""
    executors = [each for each in waiting.pending if each.job.agent == "executor"]
    batch = tuple((executors or waiting.pending)[:size])
    for each in batch:
        each.hand_out()
    return Step(Action.DISPATCH, iteration.folder, news, batch)


class _Hold(Exception):
    def __init__(self, step: Step) -> None:
        self.step = step


class _Person:
    """Is told once what further runs will cost, and asked once if they are many."""

    def __init__(self, iteration: Iteration, waits: bool) -> None:
        self.news = ""
        self._iteration = iteration
        self._waits = waits

    def starting(self, batch: Round) -> None:
        iteration = self._iteration
        message = f"{batch.notice}\n{batch.label} takes {batch.cost} now, and may take more after that.".strip()
        if batch.further_runs > ASK_ABOVE_RUNS and batch.runs and not iteration.recall("approved"):
            iteration.remember("asked", "yes")
            iteration.remember("told", "yes")
            raise _Hold(Step(Action.ASK, iteration.folder, f"{message} Go on?"))
        if batch.further_runs and not iteration.recall("told"):
            iteration.remember("told", "yes")
            if self._waits:
                raise _Hold(Step(Action.CONTINUE, iteration.folder, message))
            self.news = message

    def finished(self, request: Request, run: Run) -> None:
        """Nobody watches a step's progress."""
