"""How a case's surroundings changed: its input files and the settings that it runs under."""

import json
import posixpath
from collections.abc import Iterator, Mapping

from eval_regression.corpus.changes import Change, Kind
from eval_regression.corpus.excuses import Site
from eval_regression.suite.case_folders.yaml12 import read_yaml
from eval_regression.suite.fields import shown
from eval_regression.suite.hashed_fields import set_fields
from eval_regression.suite.model import Case
from eval_regression.text import one_line
from eval_regression.tree import File, Tree

_COMPARED_ELSEWHERE = {"prompt", "graders", "name", "tags", "expected_outcome"}
_WITHOUT_EFFECT = {"schema_version", "description"}


def diff_setup(old: Case, new: Case, site: Site) -> Iterator[Change]:
    if new.missing_fixtures and not old.missing_fixtures:
        yield site.change(Kind.CASE_SKIPPED, f"No file is found for {', '.join(new.missing_fixtures)}.")
    elif edits := _file_edits(_inputs(old), _inputs(new)):
        yield site.change(Kind.FIXTURE_CHANGED, edits)
    before, after = _settings(old, site.old.tree), _settings(new, site.new.tree)
    for name in dict.fromkeys([*before, *after]):
        if before.get(name) != after.get(name):
            was, now = (shown(values[name]) if name in values else "not set" for values in (before, after))
            yield site.change(Kind.SETUP_CHANGED, f"The setting {name} was {was}, and now is {now}.")


def folder_inputs(case: Case) -> dict[str, File]:
    """The files that a case folder uses, less those that define it, by their path from that folder."""
    if case.folder is None:
        return {}
    files = {posixpath.relpath(path, case.folder.path): file for path, file in case.folder.files.items()}
    return {path: file for path, file in files.items() if not _is_definition(path)}


def _is_definition(path: str) -> bool:
    return path in ("prompt.md", "case.yaml") or (posixpath.dirname(path) == "graders" and path.endswith(".md"))


def _inputs(case: Case) -> dict[str, File]:
    return {fixture.path: fixture.file for fixture in case.fixtures} | folder_inputs(case)


def _file_edits(old: Mapping[str, File], new: Mapping[str, File]) -> str:
    groups = {
        "Changed": [path for path in old if path in new and old[path] != new[path]],
        "Removed": [path for path in old if path not in new],
        "Added": [path for path in new if path not in old],
    }
    return " ".join(f"{verb}: {one_line(', '.join(paths), 300)}." for verb, paths in groups.items() if paths)


def _settings(case: Case, tree: Tree) -> dict[str, object]:
    settings: dict[str, object] = {"depth": case.depth.value, "tests triggering": case.tests_triggering}
    optional = {"follow_ups": case.follow_ups, "user": case.user, "max_turns": case.max_turns, "setup": case.setup}
    settings |= {name: value for name, value in optional.items() if value}
    for mock in case.mocks:
        settings |= {
            f"mocks.{mock.server}.{mock.name}.{part}": value
            for part, value in set_fields(mock).items()
            if part not in ("server", "name")
        }
    if case.folder:
        file = f"{case.folder.path}/case.yaml"
        top = dict(read_yaml(tree, file).values) if tree.is_file(file) else {}
        execution, context = top.pop("execution", None) or {}, top.pop("context", None) or {}
        settings |= {**top, **execution, **context, **json.loads(case.folder.frontmatter)}
    return {name: value for name, value in settings.items() if name not in _COMPARED_ELSEWHERE | _WITHOUT_EFFECT}
