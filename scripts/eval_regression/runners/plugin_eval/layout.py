"""The files that `claude plugin eval` is given for one trial.

    suite/evals/       this one case and its mocks, so that no name has to pass through --case
    suite/plugin/      the version
    suite/plugin-N/    any other plugin that the case loads
    repository/        for a scaffold only: the version and the case again, where the script expects them

The suite cannot stay where the repository has it: `--eval-dir` refuses .claude/ and a plugin's skills/.
"""

import json
import posixpath
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from eval_regression.suite.layout import ancestors
from eval_regression.suite.model import CaseFolder
from eval_regression.tree import File, is_within, relative
from eval_regression.versions.manifests import folder_to_load
from eval_regression.versions.version import Version

SUITE = "suite"
_EVALS = f"{SUITE}/evals"
_REPOSITORY = "repository"


@dataclass(frozen=True)
class Layout:
    files: Mapping[str, File]
    """All but the version's."""
    copies: tuple[str, ...]
    """The folders that get the version. The first is the one that is loaded."""
    plugins: tuple[str, ...]


def lay_out(version: Version, folder: CaseFolder, prompt: str, timeout_seconds: int) -> Layout:
    place = _place(version, folder)
    copies = [f"{SUITE}/plugin/{version.place}"]
    plugins, files = _plugins(version, folder, place, copies[0])
    case = _in_evals(folder.path, folder)
    needed = [folder.path, *(f"{group}/mocks" for group in ancestors(folder.path))]
    for path, file in folder.files.items():
        if any(is_within(path, each) for each in needed):
            files[_in_evals(path, folder)] = file
    overrides = {"plugins": [_route(case, plugin) for plugin in plugins], "timeout_seconds": timeout_seconds}
    frontmatter = json.dumps({**json.loads(folder.frontmatter), **overrides}, ensure_ascii=False)
    files[f"{case}/prompt.md"] = File(f"---\n{frontmatter}\n---\n{prompt}\n".encode(errors="replace"))
    if folder.scaffold:
        copies.append(posixpath.join(_REPOSITORY, place))
        files.update({f"{_REPOSITORY}/{path}": file for path, file in folder.files.items()})
        stand_in = _in_evals(folder.scaffold, folder)
        script = shlex.quote(_route(posixpath.dirname(stand_in), f"{_REPOSITORY}/{folder.scaffold}"))
        files[stand_in] = File(f'exec bash "$(dirname "$0")"/{script}\n'.encode(errors="surrogateescape"))
    return Layout(files, tuple(copies), plugins)


def _place(version: Version, folder: CaseFolder) -> str:
    """Where the case believes the version to be. An old version's own folder may since have been renamed."""
    anchors = (*folder.plugins, folder.suite)
    if any(is_within(anchor, version.root) for anchor in anchors):
        return version.root
    around = (path for anchor in anchors for path in (anchor, *ancestors(anchor)))
    named = (path for path in around if posixpath.basename(path) == version.name)
    return next(named, folder.plugins[0] if folder.plugins else posixpath.dirname(folder.suite))


def _plugins(version: Version, folder: CaseFolder, place: str, staged: str) -> tuple[tuple[str, ...], dict[str, File]]:
    """The folders to load, and the files of those that are not the version."""
    plugins, files = [], {}
    for number, entry in enumerate(folder.plugins or (place,)):
        if len(folder.plugins) > 1 and not is_within(entry, place) and not is_within(place, entry):
            plugins.append(posixpath.join(f"{SUITE}/plugin-{number}", posixpath.basename(entry)))
            for path, file in folder.plugin_files.items():
                if is_within(path, entry):
                    files[f"{plugins[-1]}/{relative(path, entry)}"] = file
        elif (part := _part(version, relative(entry, place) if is_within(entry, place) else "")) is not None:
            plugins.append(posixpath.join(staged, part).rstrip("/"))
    return tuple(dict.fromkeys(plugins)), files


def _part(version: Version, wanted: str) -> str | None:
    """The folder of the version to load, or None if it has no such skill yet."""
    choices = (wanted, version.target or wanted) if wanted else (folder_to_load(version),)
    return next((choice for choice in choices if any(is_within(path, choice) for path in version.files)), None)


def _in_evals(path: str, folder: CaseFolder) -> str:
    return posixpath.join(_EVALS, relative(path, folder.suite)).rstrip("/")


def _route(start: str, end: str) -> str:
    return "../" * len(start.split("/")) + end
