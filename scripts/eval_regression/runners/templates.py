"""The folders that a job prepares once, and from which its trials start."""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from eval_regression.codec import digest
from eval_regression.runners.base import Fault
from eval_regression.runners.checkout import git_state, loan_of, make_copy, swap_files
from eval_regression.runners.dependencies import Loan, Mirror, installed, search_paths
from eval_regression.runners.process import run_process
from eval_regression.suite.model import Case
from eval_regression.text import one_line
from eval_regression.tree import File
from eval_regression.versions.git import Repository
from eval_regression.versions.version import Checkout, write_files


@dataclass
class _Template:
    work: Path
    lock: threading.Lock = field(default_factory=threading.Lock)
    is_built: bool = False
    problem: str = ""
    loan: Loan = field(default_factory=Loan)
    has_history: bool = False
    """Its set-up commands committed, branched or staged something."""

    def copy_to(self, work: Path) -> None:
        """With what lies beside it, such as a repository to push to, and less the dependencies."""
        borrowed = {self.work / folder for folder in self.loan.folders}
        Mirror(self.work.parent, work.parent, borrowed.__contains__).folder(self.work.parent, work.parent)


class Templates:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._known: dict[str, _Template] = {}
        self._lock = threading.Lock()

    def spare(self, checkout: Checkout) -> Loan:
        """A copy of the dependencies, for trials that nothing keeps from writing to the user's own."""
        loan = loan_of(checkout)
        if not loan.folders:
            return loan

        def build(template: _Template) -> None:
            make_copy(checkout, checkout.own, template.work)  # a package may load one of the project's own
            loan.copy(template.work)

        return replace(loan, root=self._once(digest(checkout.digest), build).work)

    def start(self, case: Case, fixtures: Mapping[str, File], work: Path) -> Path:
        """Make `work` what the case's set-up commands make of its fixtures. Returns the folder that it copied."""

        def build(template: _Template) -> None:
            write_files(template.work, fixtures)
            self._set_up(case, template, {})

        template = self._of_case(case, digest(case.setup, fixtures), build)
        template.copy_to(work)
        return template.work

    def start_project(
        self, checkout: Checkout, case: Case, working: Mapping[str, File], files: Mapping[str, File], work: Path
    ) -> Loan:
        """Likewise in a project. The commands see the `working` tree's version, and the trial gets its own `files`."""

        def build(template: _Template) -> None:
            make_copy(checkout, working, template.work)
            (loan := loan_of(checkout)).copy(template.work)
            before = git_state(template.work)
            self._set_up(case, template, search_paths(os.environ, loan.root, template.work))
            template.has_history = git_state(template.work) != before
            with Repository(template.work, plain=template.work) as copy:
                folders = installed(template.work, copy.ignored(), loan.folders)
            template.loan = replace(loan, root=template.work, folders=folders)

        template = self._of_case(case, digest(case.setup, checkout.digest, working), build)
        if template.has_history and working != files:  # that history holds the other version
            return self.start_project(checkout, case, files, files, work)
        template.copy_to(work)
        if working != files:
            swap_files(work, working, files)
        return template.loan

    def _set_up(self, case: Case, template: _Template, variables: Mapping[str, str]) -> None:
        for command in case.setup:
            done = run_process(command, cwd=template.work, env={**os.environ, **variables}, timeout=self._timeout)
            if done.code or done.timed_out:
                reason = "it took too long" if done.timed_out else one_line(done.stderr[-300:]) or f"exit {done.code}"
                template.problem = f"`{command}` failed ({reason}); mend that set-up command"
                return

    def _of_case(self, case: Case, key: str, build: Callable[[_Template], None]) -> _Template:
        template = self._once(key, build)
        if template.problem:
            raise Fault(f"{case.file}: case {case.id}: {template.problem}")
        return template

    def _once(self, key: str, build: Callable[[_Template], None]) -> _Template:
        with self._lock:
            if key not in self._known:
                folder = Path(tempfile.mkdtemp(prefix="start-")).resolve()
                weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
                self._known[key] = _Template(folder / "work")
            template = self._known[key]
        with template.lock:
            if not template.is_built:
                shutil.rmtree(template.work, ignore_errors=True)  # an earlier try may have been stopped
                build(template)
                template.is_built = True
        return template
