"""A verdict and its reports from saved files alone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from eval_regression.credentials import Mask
from eval_regression.errors import Exit, InputError
from eval_regression.files import parse_text
from eval_regression.importers.cases import read_plugin_evals
from eval_regression.importers.skill_creator import ForeignIteration
from eval_regression.reports.save import save_plan, save_reports
from eval_regression.reports.summary import Answer
from eval_regression.results.record import Record
from eval_regression.results.result import Overall, Result, decide_record
from eval_regression.versions.git import Repository
from eval_regression.workspace import layout
from eval_regression.workspace.layout import METADATA_FILE, MUTATION_FILE, MUTATION_REPORT_FILE, PLAN_FILE
from eval_regression.workspace.read import Listing, is_own, natural, plan_of, read_own, read_plan, saved_header

Tell = Callable[[str], None]
_OTHER_JOBS = frozenset({"score.json", MUTATION_FILE, "init.json"})
"""Marks an iteration of ours that was never meant to hold a comparison."""


def report_folder(path: Path, old: str | None, new: str | None, out: Path | None, tell: Tell) -> Overall | Answer:
    """On an iteration, or a workspace's latest. `old` and `new` name another tool's folders, which are only read."""
    if not path.is_dir():
        problem = "is a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}; give a workspace, an iteration, or two `claude plugin eval --json` files")
    path = path.resolve()
    folder = latest_comparison(path, tell)
    top = Listing.of(folder)
    if PLAN_FILE in top.files:
        return _report_plan(folder, out)
    with _naming(folder):
        if MUTATION_FILE in top.files:
            return _saved_mutation(top)
        own = is_own(top)
        record = Mask()(read_own(top) if own else ForeignIteration(top, old, new).read())
        if own and (old or new):
            raise InputError("it records which version is which; drop --old and --new")
    if not own or (out and out.resolve() != folder):
        return _saved(record, out)
    return Overall.of(report_again(record, folder))


def last_comparison(top: Path | None, workspace: str | None, tell: Tell) -> Path:
    if not (found := last_iterations(top, workspace)):
        raise InputError("no comparison was made here yet; run one, or give the folder that holds it")
    folder = plan_of(found[-1]) or found[-1]
    tell(f"Reading {folder}")
    return folder


def last_iterations(top: Path | None, workspace: str | None = None) -> list[Path]:
    """Those that were made last, in the order of saving. The targets of one comparison all have the same time."""
    pattern = f"iteration-*/{METADATA_FILE}"
    files = list(Path(workspace).glob(pattern)) if workspace else []
    if top and not workspace:
        with Repository(top) as repository:
            files = [top / name for name in repository.git("ls-files", "-zo", f":(glob)**/{pattern}").split("\0")[:-1]]
    files.sort(key=lambda file: file.lstat().st_mtime_ns)
    times = {file.parent: header.timestamp for file in files if (header := saved_header(file.parent))}
    last = max(times.values(), default="")
    return [folder for folder, time in times.items() if time == last]


def read_iteration(folder: Path) -> Record:
    with _naming(folder):
        return read_own(Listing.of(folder))


def report_again(record: Record, folder: Path) -> Result:
    result = decide_record(record, folder)
    layout.save_metadata(replace(result, record=record), folder)  # with every cause, in case a correction is taken back
    save_reports(result, folder)
    if plan := plan_of(folder):
        _report_plan(plan, None)
    return result


def report_files(old: Path, new: Path, out: Path | None) -> Overall:
    return _saved(Mask()(read_plugin_evals(old, new)), out)


def _report_plan(folder: Path, out: Path | None) -> Overall:
    whole, iterations = read_plan(folder)
    if missing := [each for each in iterations if not each.is_dir()]:
        raise InputError(f"{missing[0]} is missing; restore it, or run the comparison again")
    whole = replace(whole, targets=tuple(decide_record(read_iteration(each), each) for each in iterations))
    save_plan(whole, out or folder)
    return replace(whole, folder=out or folder)


def _saved_mutation(top: Listing) -> Answer:
    """A search cannot be decided again from its trials, so this repeats what it found."""
    match document := top.json(MUTATION_FILE):
        case {"revert": {"caught": caught}}:
            code = Exit.INCONCLUSIVE if caught is None else Exit.OK if caught else Exit.FAILED
        case {"rules": {"untested": untested}}:
            code = Exit.INCONCLUSIVE if untested else Exit.OK
        case _:
            raise InputError(f"{MUTATION_FILE} is not as we wrote it; run `mutate` again")
    return Answer(parse_text(top.read(MUTATION_REPORT_FILE), MUTATION_REPORT_FILE), document, code)


def latest_comparison(path: Path, tell: Tell) -> Path:
    """The path itself, unless it is a workspace. An older verdict never stands in for an iteration that lacks one."""
    top = Listing(str(path), path)
    latest_first = sorted((name for name in top.folders if name.startswith("iteration")), key=natural, reverse=True)
    if not latest_first:
        return path
    chosen = next((name for name in latest_first if _OTHER_JOBS.isdisjoint(Listing.of(path / name).files)), None)
    if not chosen:
        return path / latest_first[0]
    plan, later = plan_of(path / chosen), latest_first[: latest_first.index(chosen)]
    folder = plan if plan and plan.parent == path else path / chosen  # with --workspace, all targets share one
    tell(f"Reading {folder}" + (f"; there is no comparison in {', '.join(later)}." if later else ""))
    return folder


def _saved(record: Record, out: Path | None) -> Overall:
    if out is None:
        return Overall.of(decide_record(record, None))
    if out.exists() and not _may_overwrite(out):
        raise InputError(f"{out} holds other files; give --out a new or empty folder, or that of an earlier report")
    result = decide_record(record, out.resolve())
    save_reports(result, out)
    return Overall.of(result)


def _may_overwrite(folder: Path) -> bool:
    """Beside case folders, a `benchmark.json` or a `result.json` is someone's record."""
    with suppress(NotADirectoryError):
        listing = Listing.of(folder)
        earlier = {"result.json", "regression-report.md"} <= listing.files and METADATA_FILE not in listing.files
        return not listing.folders and (earlier or not listing.files)
    return False


@contextmanager
def _naming(folder: Path) -> Iterator[None]:
    """The readers name files from the iteration down."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{folder}: {error}") from None
