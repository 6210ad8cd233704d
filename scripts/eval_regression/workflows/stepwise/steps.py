"""Carrying out a job in steps, for a skill that talks to the person between them.

Headless trials run in a worker, and a step only waits for it. With subagents, each step hands out the next batch.
"""

import json
import shlex
import time
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from eval_regression.codec import decode, digest, encode
from eval_regression.engine.scheduler import Round, Waiting
from eval_regression.engine.spending import Meter, StopCause
from eval_regression.engine.trials import Request
from eval_regression.errors import InputError
from eval_regression.files import write_atomically
from eval_regression.program import program
from eval_regression.results.record import Run
from eval_regression.runners.kinds import RUNNERS
from eval_regression.runners.subagent import forget_attempts
from eval_regression.text import counted
from eval_regression.workflows.answer import Action, Answer, Step
from eval_regression.workflows.crew import choose_in_session, make_crew
from eval_regression.workflows.job import (
    ASK_ABOVE_RUNS,
    Job,
    Session,
    fingerprint,
    finish,
    make_engine,
)
from eval_regression.workflows.stepwise import worker
from eval_regression.workflows.stepwise.saved_job import load_job, save_job
from eval_regression.workflows.stepwise.worker import Order
from eval_regression.workspace.iteration import Iteration, new_iteration, unfinished

_BATCH = 24
# The Bash tool waits 120 s unless the model asks for more. A command that overruns ends the skill's permissions.
_SECONDS_PER_STEP = 90
_SHORTEST_STEP = 1
_ANSWER_FILE = ".answer.json"
_PROMPTS_WILL_COME = (
    "Subagents run these trials. In an interactive session, Claude Code will prompt you to approve many of the calls. "
    "To avoid that, use `eval-regression run` in a terminal."
)


@dataclass(frozen=True)
class _Outcome:
    """What a worker leaves for the next step when the job is not over."""

    answer: Answer | None = None
    action: Action = Action.CONTINUE
    message: str = ""


def start(job: Job, question: str = "") -> Step | Answer:
    """Save the job and take its first step, unless there is a `question` to put first.

    If the same job is unfinished, it goes on in its own iteration, under the budget that is given now.
    """
    setup = job.setup
    runner, fallback = choose_in_session(setup)
    name = digest(fingerprint(job), runner)
    iteration = next(unfinished(Path(setup.workspace), name), None) or new_iteration(Path(setup.workspace))
    save_job(iteration, job, runner)
    iteration.remember("fingerprint", name)
    iteration.remember("fallback", fallback)
    iteration.forget("outcome", "errors", Order.STOP.value)
    forget_attempts(iteration.jobs)
    worker.give_order(iteration, Order.PAUSE)  # a worker that is running has the earlier budget
    if RUNNERS[runner].in_session:
        iteration.remember("news", f"{fallback}\n{_PROMPTS_WILL_COME}".strip())
    return Step(Action.ASK, iteration.folder, question) if question else _take_step(iteration, job, runner)


def advance(folder: Path, approve: bool = False, stop: bool = False) -> Step | Answer:
    """Go on until the skill is needed again, or the step's time is up."""
    iteration = Iteration(folder.resolve())
    if answer := _final_answer(iteration):
        return answer
    try:
        job, runner = load_job(iteration)
    except InputError:
        if (
            iteration.was_held
            and worker.has_left(iteration, _SECONDS_PER_STEP)
            and (answer := _final_answer(iteration))
        ):
            return answer  # the worker was just clearing up
        raise
    if approve and iteration.recall("asked"):
        iteration.remember("approved", "yes")
    if stop:
        worker.give_order(iteration, Order.STOP)
        iteration.forget("outcome")
    return _take_step(iteration, job, runner)


def work(folder: Path) -> None:
    """Be the worker: run the job until it ends, pauses or has something to tell the person."""
    iteration = Iteration(folder)
    with worker.as_the_worker(iteration):
        if _final_answer(iteration):
            return
        done = _go_on(iteration, *load_job(iteration))
        if not _final_answer(iteration):
            outcome = _Outcome(done) if isinstance(done, Answer) else _Outcome(None, done.action, done.message)
            iteration.remember("outcome", json.dumps(encode(outcome)))


def _take_step(iteration: Iteration, job: Job, runner: str) -> Step | Answer:
    if RUNNERS[runner].in_session:
        with iteration.held():
            done = _go_on(iteration, job, runner)
    else:
        seconds = min(job.setup.choices.budget.max_seconds or _SECONDS_PER_STEP, _SECONDS_PER_STEP)
        with worker.killing_on_interrupt(iteration):
            done = _wait(iteration, max(seconds, _SHORTEST_STEP))
    if isinstance(done, Step) and done.action is Action.ASK:
        iteration.remember("asked", "yes")
    return done


def _wait(iteration: Iteration, seconds: float) -> Step | Answer:
    deadline = time.monotonic() + seconds
    if worker.has_left(iteration):
        if done := _left_by_the_worker(iteration):
            return done
        worker.start_worker(iteration)
    if worker.has_left(iteration, deadline - time.monotonic()) and (done := _left_by_the_worker(iteration)):
        return done
    finished = counted(int(iteration.recall("finished") or 0), "trial")
    return Step(Action.CONTINUE, iteration.folder, f"Still running, with {finished} finished so far.")


def _left_by_the_worker(iteration: Iteration) -> Step | Answer | None:
    if answer := _final_answer(iteration):
        return answer
    worker.raise_its_error(iteration)
    if not (saved := iteration.recall("outcome")):
        return None
    iteration.forget("outcome")
    outcome = decode(_Outcome, json.loads(saved))
    return outcome.answer or (Step(outcome.action, iteration.folder, outcome.message) if outcome.message else None)


def _go_on(iteration: Iteration, job: Job, runner: str) -> Step | Answer:
    setup = job.setup
    crew, budget = make_crew(setup, runner, iteration.jobs), setup.choices.budget
    headless = not RUNNERS[runner].in_session
    person = _Person(iteration, waits=headless)
    engine = make_engine(setup, crew, person, iteration, replace(budget, max_seconds=None))
    person.meter = engine.meter
    worker.obey_stop(iteration, engine.meter)
    try:
        with worker.obeying_orders(iteration, engine.meter) if headless else nullcontext():
            measured = job.measure(engine)
    except Waiting as waiting:
        return person.step or _dispatch(iteration, waiting, budget.jobs or _BATCH)
    command = f"{program()} next {shlex.quote(str(iteration.folder))}"
    judge = crew.judge_name(setup.runnable)
    session = Session(iteration, engine.meter, crew.name, command, judge, fallback=iteration.recall("fallback"))
    if session.paused:
        return person.step or Step(Action.CONTINUE, iteration.folder)
    answer = finish(job, measured, session)
    if not engine.meter.resumable:
        write_atomically(iteration.folder / _ANSWER_FILE, json.dumps(encode(answer)))
    return answer


def _final_answer(iteration: Iteration) -> Answer | None:
    saved = iteration.folder / _ANSWER_FILE
    if not saved.is_file():
        return None
    try:
        return decode(Answer, json.loads(saved.read_bytes()))
    except ValueError:
        raise InputError(f"{saved}: it is damaged; run `eval-regression report` on its folder") from None


def _dispatch(iteration: Iteration, waiting: Waiting, size: int) -> Step:
    """Executors go first and alone, because a grader's job file spells out the assertions."""
    executors = [each for each in waiting.pending if each.job.agent == "executor"]
    batch = tuple((executors or waiting.pending)[:size])
    iteration.make_jobs_private()
    for each in batch:
        each.hand_out()
    news = iteration.recall("news")
    iteration.forget("news")
    return Step(Action.DISPATCH, iteration.folder, news, batch)


class _Person:
    """Is told once what further runs will cost, and asked once if they are many."""

    meter: Meter

    def __init__(self, iteration: Iteration, waits: bool) -> None:
        self.step: Step | None = None
        """What the job was paused for."""
        self._waits = waits
        self._iteration = iteration

    def starting(self, batch: Round) -> None:
        iteration = self._iteration
        message = f"{batch.notice}\n{batch.label} takes {batch.cost} now, and may take more after that.".strip()
        if batch.further_runs > ASK_ABOVE_RUNS and batch.runs and not iteration.recall("approved"):
            iteration.remember("told", "yes")
            self._pause(Action.ASK, f"{message} Go on?")
        elif batch.further_runs and not iteration.recall("told"):
            iteration.remember("told", "yes")
            if self._waits:
                self._pause(Action.CONTINUE, message)
            else:
                iteration.remember("news", f"{iteration.recall('news')}\n{message}".strip())

    def finished(self, request: Request, run: Run) -> None:
        self._iteration.remember("finished", str(int(self._iteration.recall("finished") or 0) + 1))

    def _pause(self, action: Action, message: str) -> None:
        self.step = Step(action, self._iteration.folder, message)
        self.meter.halt(StopCause.TIME, "paused")
