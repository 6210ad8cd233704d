"""Keeps the old imports working for the modules that a released manual offered for extending the tool."""

import sys

MOVED = {
    "eval_regression.reports.result": "eval_regression.results.result",
    "eval_regression.workspace.record": "eval_regression.results.record",
    "eval_regression.workflows.engine": "eval_regression.engine.scheduler",
    "eval_regression.workflows.trials": "eval_regression.engine.trials",
    "eval_regression.workflows.meter": "eval_regression.engine.spending",
    "eval_regression.workflows.setup": "eval_regression.selection.setup",
    "eval_regression.workflows.regression": "eval_regression.workflows.comparison.job",
}

TYPE_CHECKING = False  # importing `typing` would slow every start
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class MovedModules:
    """An import hook that Python asks only after it has found no such file."""

    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        from importlib.machinery import ModuleSpec

        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: "ModuleSpec") -> None:
        """Python's empty module will do, since it is replaced at once."""

    def exec_module(self, module: "ModuleType") -> None:
        from importlib import import_module

        sys.modules[module.__name__] = import_module(MOVED[module.__name__])
