"""A job in steps on disk: `plan.gz`, and beside it one copy of each large file that the job holds."""

import gzip
import hashlib
import json
import zlib
from functools import cache
from pathlib import Path
from typing import Any

from eval_regression.codec import decode, encode
from eval_regression.engine.spending import Budget
from eval_regression.errors import InputError
from eval_regression.files import write_atomically
from eval_regression.results.result import Overall
from eval_regression.runners.kinds import RUNNERS
from eval_regression.verdict.evidence import with_thresholds
from eval_regression.workflows.init import Init
from eval_regression.workflows.job import Job
from eval_regression.workflows.mutation.job import Mutation
from eval_regression.workflows.mutation.revert import Revert
from eval_regression.workflows.run import Plan, Stages
from eval_regression.workflows.score.job import Score
from eval_regression.workspace.iteration import Iteration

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
    """The job and the name of its runner."""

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
        raise InputError(
            f"{_plan(iteration)}: the saved job is damaged; repeat the command that started it, "
            "which reuses the finished trials"
        ) from None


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
    return Plan(
        tuple(stages(part, job["budget_for_each"]) for part in job["parts"]),
        decode(Overall, {**job, "base": setup["base"], "outside": setup["untested"], "notes": setup["notes"]}),
        setup["workspace"],
        decode(Budget, setup["choices"]["budget"]),
    )


def _plan(iteration: Iteration) -> Path:
    return iteration.state / "plan.gz"
