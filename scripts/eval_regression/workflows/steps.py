"""Carrying out a job in steps, for a skill that talks to the person between them.

With subagents, each step hands out the next batch. Headless trials run in a worker, `next ITERATION --work`, so that
they outlive the step, which only waits. The worker holds the iteration's lock while it lives. A step talks to it
through files in the iteration's state, which needs no process id and works on every system.
"""

import gzip
import hashlib
import json
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from eval_regression.codec import decode, digest, encode
from eval_regression.engine.scheduler import Waiting
from eval_regression.engine.spending import Budget, Meter, StopCause
from eval_regression.files import write_atomically
from eval_regression.messages import InputError, program
from eval_regression.reports.summary import Answer
from eval_regression.results.result import Overall
from eval_regression.runners.kinds import RUNNERS
from eval_regression.runners.subagent import Pending
from eval_regression.verdict.evidence import with_thresholds
from eval_regression.workflows.init import Init
from eval_regression.workflows.job import Action, Job, Session, Step, choose_in_session, fingerprint, finish
from eval_regression.workflows.mutation.job import Mutation
from eval_regression.workflows.mutation.revert import Revert
from eval_regression.workflows.run import Plan, Stages
from eval_regression.workflows.score.job import Score
from eval_regression.workflows.tally import Tally, allowance, allowance_after_a_yes, expected_usd
from eval_regression.workspace.iteration import LOCK, InUse, Iteration, new_iteration, unfinished

JOBS: dict[str, type[Job]] = {kind.__name__: kind for kind in (Plan, Score, Mutation, Revert, Init)}
_FORMAT = 3  # 1 held every file in itself, and 2 had a class of job for each stage of a run
_LARGE_BYTES = 4096
_STORED_APART = "\0file"


def save_job(iteration: Iteration, job: Job, runner: str) -> None:
    @cache
    def stored(content: bytes) -> object:
        if len(content) < _LARGE_BYTES:
            return encode(content)
        name = hashlib.sha256(content).hexdigest()
        write_atomically(iteration.state / "files" / name, content)
        return {_STORED_APART: name}

    plan = {"format": _FORMAT, "runner": runner, "job": encode(job, tagged=True, of_bytes=stored)}
    # Compressed, so that no executor comes across the assertions with Read or Grep.
    write_atomically(_plan(iteration), gzip.compress(json.dumps(plan).encode(), compresslevel=1))


def load_job(iteration: Iteration) -> tuple[Job, str]:
    @cache
    def content_of(name: str) -> bytes:
        content = (iteration.state / "files" / name).read_bytes()
        if hashlib.sha256(content).hexdigest() != name:
            raise ValueError(name)
        return content

    def with_content(fields: dict[str, Any]) -> object:
        return content_of(fields[_STORED_APART]) if _STORED_APART in fields else fields

    if not _plan(iteration).is_file():
        raise InputError(f"{iteration.folder}: no job is under way there; give the folder that `start` printed")
    try:
        plan = json.loads(gzip.decompress(_plan(iteration).read_bytes()), object_hook=with_content)
        if plan["format"] > _FORMAT:
            raise InputError(f"{iteration.folder}: a later release started this job; update eval-regression")
        if plan["runner"] not in RUNNERS:
            raise ValueError(plan["runner"])
        job = plan["job"]
        return _migrated(job) if plan["format"] < _FORMAT else decode(JOBS[job["class"]], job), plan["runner"]
    except (FileNotFoundError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, KeyError, TypeError):
        remedy = "repeat the command that started it, which reuses the finished trials"
        raise InputError(f"{_plan(iteration)}: the saved job is damaged; {remedy}") from None


def _migrated(job: dict[str, Any]) -> Job:
    def stages(part: dict[str, Any], budget: Any = None) -> Stages:
        part = part["job"] if part["class"] == "WithDrafts" else part
        if budget:
            part["setup"]["choices"]["budget"] = budget
        return decode(Stages, {"gate": part, **with_thresholds(part), "blames": part["class"] == "Blame"})

    if job["class"] in ("Comparison", "Blame", "WithDrafts"):
        return Plan.of(stages(job))
    if job["class"] != "Plan":
        return decode(JOBS[job["class"]], with_thresholds(job))
    setup = job["setup"]
    targets = tuple(stages(part, job["budget_for_each"]) for part in job["parts"])
    whole = decode(Overall, {**job, "base": setup["base"], "outside": setup["untested"], "notes": setup["notes"]})
    return Plan(targets, whole, setup["workspace"], decode(Budget, setup["choices"]["budget"]))


def _plan(iteration: Iteration) -> Path:
    return iteration.state / "plan.gz"


_BATCH = 24
# The person sees nothing during a step. One that overruns the Bash tool's 120 s also ends the skill's permissions.
_SECONDS_PER_STEP = 45
_SHORTEST_STEP = 1
PATIENCE_SECONDS = 120
"""When no step has waited for this long, the person has left, and the worker starts no further trial."""
_POLL_SECONDS = 0.1
_HANDOVER_SECONDS = 10
_MOST_DEATHS = 3
_PAUSE, _STOP, _KILL = "pause", "stop", "kill"
"""Orders to the worker. The first two let the trials in flight finish. A stop then reports, and binds later workers."""
_APART: dict[str, Any] = {"start_new_session": True, "creationflags": getattr(subprocess, "CREATE_NO_WINDOW", 0)}
_ANSWER_FILE = ".answer.json"
_PROMPTS_WILL_COME = (
    "Subagents run these trials. In an interactive session, Claude Code will prompt you to approve many of the calls. "
    "To avoid that, use `eval-regression run` in a terminal."
)


def start(job: Job, plan: Answer, question: str = "") -> Step | Answer:
    """Save the job, and give the price from its `plan`. An unfinished one goes on, under the new budget."""
    scope = job.scope
    runner, fallback = choose_in_session(scope)
    name = digest(fingerprint(job), runner)
    iteration = next(unfinished(scope.workspace, name), None) or new_iteration(scope.workspace)
    save_job(iteration, job, runner)
    iteration.remember("fingerprint", name)
    iteration.remember("fallback", fallback)
    iteration.forget("outcome", "errors", "question", "progress", _STOP)
    for attempt in list(iteration.jobs.glob("*/attempt-*")):  # it may never have reached a subagent
        attempt.unlink()
    iteration.remember(_PAUSE, "yes")  # a worker that is running has the earlier budget
    usd, allowed = expected_usd(plan), _allowed_usd(iteration, job, runner)
    news = [plan.text] if plan.document["planned_runs"] else []
    news += [fallback, _PROMPTS_WILL_COME] if RUNNERS[runner].in_session else []
    if question or usd > allowed:
        too_much = f"That may cost more than ${allowed:g}. Go on?" if usd > allowed else ""
        _put_question(iteration, _lines(*news, question, too_much), usd)
    elif news and not RUNNERS[runner].in_session:
        return Step(Action.CONTINUE, iteration.folder, _lines(*news))
    done = _take_step(iteration, job, runner)
    if isinstance(done, Step) and done.action is Action.DISPATCH:
        return replace(done, message=_lines(*news, done.message))
    return done


def advance(folder: Path, approve: bool = False, stop: bool = False) -> Step | Answer:
    """Go on until the skill is needed again, or the step's time is up."""
    iteration = Iteration(folder.resolve())
    if answer := _final_answer(iteration):
        return answer
    try:
        job, runner = load_job(iteration)
    except InputError:
        is_over = (iteration.folder / LOCK).exists() and has_left(iteration, _SECONDS_PER_STEP)
        if is_over and (answer := _final_answer(iteration)):
            return answer  # the worker was just clearing up
        raise
    if approve and iteration.recall("question"):
        iteration.remember("allowed", iteration.recall("allowed-by-a-yes"))
        iteration.forget("question")
    if stop:
        iteration.remember(_STOP, "yes")
        iteration.forget("outcome", "question")
    return _take_step(iteration, job, runner)


def work(folder: Path) -> None:
    """Be the worker: run the job until it ends, pauses or has a question for the person."""
    iteration = Iteration(folder)
    with iteration.held(_HANDOVER_SECONDS):
        print(flush=True)  # `_start_worker` waits for this line
        if not _final_answer(iteration):
            done = _go_on(iteration, *load_job(iteration))
            if isinstance(done, Answer) and not _final_answer(iteration):
                iteration.remember("outcome", json.dumps({"answer": encode(done)}))  # after a fault
        iteration.forget("workers", "errors")


def _take_step(iteration: Iteration, job: Job, runner: str) -> Step | Answer:
    """A question is put again until it is answered."""
    if iteration.recall("question"):
        return _pause(iteration)
    if RUNNERS[runner].in_session:
        with iteration.held():
            return _go_on(iteration, job, runner)
    seconds = min(job.scope.budget.max_seconds or _SECONDS_PER_STEP, _SECONDS_PER_STEP)
    try:
        return _wait(iteration, time.monotonic() + max(seconds, _SHORTEST_STEP)) or _pause(iteration)
    except (KeyboardInterrupt, SystemExit):  # as in a terminal, that ends the trials in flight
        if not has_left(iteration):
            iteration.remember(_KILL, "yes")
            has_left(iteration, _HANDOVER_SECONDS)
        iteration.forget("workers")
        raise


def _pause(iteration: Iteration, progress: str = "") -> Step:
    question = iteration.recall("question")
    message = _lines(progress or iteration.recall("progress"), question)
    return Step(Action.ASK if question else Action.CONTINUE, iteration.folder, message)


def _wait(iteration: Iteration, deadline: float) -> Answer | None:
    if has_left(iteration):
        if done := _left_by_the_worker(iteration):
            return done
        _start_worker(iteration)
    return _left_by_the_worker(iteration) if has_left(iteration, deadline - time.monotonic()) else None


def _left_by_the_worker(iteration: Iteration) -> Answer | None:
    if answer := _final_answer(iteration):
        return answer
    if message := iteration.recall("errors").strip():
        iteration.forget("errors", "workers")
        raise InputError(message.removeprefix("error: "))
    saved = json.loads(iteration.recall("outcome") or "{}").get("answer")
    iteration.forget("outcome")
    return decode(Answer, saved) if saved else None


def _go_on(iteration: Iteration, job: Job, runner: str) -> Step | Answer:
    scope, headless = job.scope, not RUNNERS[runner].in_session
    crew, budget = scope.crew(runner, iteration.jobs), scope.budget
    person = _Person(iteration, _allowed_usd(iteration, job, runner), headless)
    engine = replace(scope, budget=replace(budget, max_seconds=None)).engine(crew, person, iteration)
    person.watch(engine, budget)
    try:
        with _obeying_orders(iteration, engine.meter, headless):
            measured = job.measure(engine)
    except Waiting as waiting:
        if iteration.recall("question"):
            return _pause(iteration, person.progress)
        return Step(Action.DISPATCH, iteration.folder, person.progress, _hand_out(iteration, waiting, budget.jobs))
    command = f"{program()} next {shlex.quote(str(iteration.folder))}"
    session = Session(iteration, engine.source, crew.name, command, iteration.recall("fallback"))
    if session.paused:
        return _pause(iteration, person.progress)
    answer = replace(finish(job, measured, session), result=None)  # that is bulky, and in the iteration's files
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


def _hand_out(iteration: Iteration, waiting: Waiting, size: int | None) -> tuple[Pending, ...]:
    """Executors go first and alone, because a grader's job file spells out the assertions."""
    executors = [each for each in waiting.pending if each.job.agent == "executor"]
    batch = tuple((executors or waiting.pending)[: size or _BATCH])
    iteration.make_jobs_private()
    for each in batch:
        each.hand_out()
    return batch


def _allowed_usd(iteration: Iteration, job: Job, runner: str) -> float:
    budget = job.scope.budget
    binding = budget if RUNNERS[runner].reports_cost else replace(budget, max_cost_usd=None)
    return max(allowance(binding), float(iteration.recall("allowed") or 0))


def _put_question(iteration: Iteration, question: str, usd: float) -> None:
    iteration.remember("allowed-by-a-yes", str(allowance_after_a_yes(usd)))
    iteration.remember("question", question)


def _lines(*texts: str) -> str:
    return "\n".join(filter(None, texts))


class _Person(Tally):
    """A worker leaves its progress for the next step. That names assertions, which no subagent must find on disk."""

    def __init__(self, iteration: Iteration, allowed_usd: float, headless: bool) -> None:
        super().__init__(allowed_usd)
        self._iteration, self._headless = iteration, headless

    def changed(self) -> None:
        if self._headless:
            self._iteration.remember("progress", self.progress)

    def ask(self, question: str, usd: float) -> None:
        _put_question(self._iteration, question, usd)
        self._engine.meter.halt(StopCause.TIME, "paused")


def has_left(iteration: Iteration, seconds: float = 0) -> bool:
    deadline = time.monotonic() + seconds
    while True:
        try:
            with iteration.held(min(seconds, 1)):
                return True
        except InUse:
            if time.monotonic() >= deadline:
                return False
            _show_interest(iteration)


def _start_worker(iteration: Iteration) -> None:
    """Return once it holds the iteration."""
    deaths = len(iteration.recall("workers"))
    if deaths >= _MOST_DEATHS:  # or else a long trial would be paid for again in every step
        iteration.forget("workers")
        problem = "the background process that runs the trials keeps being killed, as happens inside a sandbox"
        raise InputError(f"{problem}; use `eval-regression run` in a terminal")
    iteration.remember("workers", "|" * (deaths + 1))
    iteration.forget(_PAUSE, _KILL)
    _show_interest(iteration)
    # The launcher may have added to `sys.path`. PYTHONPATH would pass that on to the trials as well.
    arguments = [sys.argv[0], "next", str(iteration.folder), "--work"]
    code = f"import sys; sys.path, sys.argv = {sys.path!a}, {arguments!a}; "
    code += "from eval_regression.cli.main import main; sys.exit(main())"
    with (iteration.state / "errors").open("wb") as errors:
        process = subprocess.Popen([sys.executable, "-c", code], stdin=DEVNULL, stdout=PIPE, stderr=errors, **_APART)
    assert process.stdout
    with process.stdout as ready:
        ready.readline()
    threading.Thread(target=process.wait, daemon=True).start()


@contextmanager
def _obeying_orders(iteration: Iteration, meter: Meter, is_worker: bool) -> Iterator[None]:
    over = threading.Event()

    def obey_stop() -> None:
        if iteration.recall(_STOP):
            meter.halt(StopCause.PERSON, "stopped at your request")

    def watch() -> None:
        while is_worker and not over.wait(_POLL_SECONDS):
            if iteration.recall(_KILL) or not iteration.state.exists():
                os.kill(os.getpid(), signal.SIGTERM)
                return
            obey_stop()
            if iteration.recall(_PAUSE) or time.time() - _last_interest(iteration) > PATIENCE_SECONDS:
                meter.halt(StopCause.TIME, "paused")

    obey_stop()
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()


def _show_interest(iteration: Iteration) -> None:
    with suppress(FileNotFoundError):  # the job has just ended
        (iteration.state / "waited").touch()


def _last_interest(iteration: Iteration) -> float:
    with suppress(FileNotFoundError):
        return (iteration.state / "waited").stat().st_mtime
    return 0
