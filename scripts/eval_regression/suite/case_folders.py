"""Case folders, the format of `claude plugin eval`: prompt.md, case.yaml and graders/."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from eval_regression import limits
from eval_regression.messages import InputError, counted, one_line
from eval_regression.suite.assertions import parse_check
from eval_regression.suite.cases import FileStore
from eval_regression.suite.fields import Fields, as_text, read_markdown, read_yaml, shown
from eval_regression.suite.layout import SKILL_FILE, ancestors, eval_folders, home_of, is_plugin, is_skill
from eval_regression.suite.model import Assertion, Case, CaseFolder, DuplicateId, Format, NoCases, Suite
from eval_regression.tree import File, Tree, inside, is_within, relative

_TYPES: dict[str, dict[str, object]] = {
    "regex": {"pattern": ..., "flags": "", "match": "contains", "target": "last_message"},
    "tool_used": {"tool": ..., "input_match": None, "min": 1, "max": None},
    "tool_order": {"before": ..., "after": ...},
    "file_exists": {"path": ..., "exists": True},
    "llm": {"criteria": ..., "focus": "last_message"},
    "baseline": {"baseline_file": ..., "criteria": ...},
}
"""The fields of each type of grader, with their defaults. An ellipsis marks a field that must be given."""
_COMMON = ("name", "type", "weight", "arm")


def _graders(tree: Tree, folder: str, case_yaml: Fields) -> tuple[Assertion, ...]:
    listed = enumerate(case_yaml.items("graders"), 1)
    assertions = [_assertion(Fields.of(entry, f"{folder}/case.yaml: grader {number}")) for number, entry in listed]
    for path in tree.children(f"{folder}/graders"):
        if path.endswith(".md") and tree.is_file(path):
            header, body = read_markdown(tree, path)
            if header.values:  # a file with no frontmatter is only notes
                name = posixpath.basename(path).removesuffix(".md")
                assertions.append(_assertion(Fields({"name": name, **header.values}, header.place), body))
    names = [assertion.id for assertion in assertions]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise DuplicateId(f"{folder}: two graders are called {twice!r}; rename one")
    return tuple(assertions)


def _assertion(grader: Fields, body: str = "") -> Assertion:
    name, kind = grader.text("name"), grader.text("type")
    if not name:
        raise grader.error('has no name; add "name"')
    if kind not in _TYPES:
        raise grader.error(f'has {shown(kind) if kind else "nothing"} as "type"; write one of {", ".join(_TYPES)}')
    settings = _settings(grader, kind, body)
    check = parse_check(kind, Fields(settings, grader.place))
    if check is None and kind not in ("llm", "baseline"):
        problem = f"has a value that a {kind} grader does not take, in {one_line(as_text(settings), 200)}"
        raise grader.error(f"{problem}; put text in quotes, and see references/case-folders.md")
    criteria = json.dumps(json.loads(as_text(settings)), sort_keys=True, ensure_ascii=False)
    return Assertion(name, f"{name}: {_describe(kind, settings)}", criteria, check, kind, grader.weight())


def _settings(grader: Fields, kind: str, body: str) -> dict[str, Any]:
    """With defaults filled in, so that two spellings of one grader are equal. `arm` has no effect on one arm."""
    known = _TYPES[kind]
    settings = {key: default for key, default in known.items() if default is not ...}
    settings |= {key: body for key in ("pattern", "criteria") if body and key in known}
    settings |= {key: value for key, value in grader.values.items() if key not in _COMMON}
    if unknown := [key for key in settings if key not in known]:
        raise grader.error(f'has "{unknown[0]}", which the type {kind} does not take; use {", ".join(known)}')
    if lacking := [key for key, default in known.items() if default is ... and settings.get(key) is None]:
        raise grader.error(f'has no "{lacking[0]}"; add it')
    if isinstance(criteria := settings.get("criteria"), str):
        settings["criteria"] = criteria.strip()
    return settings


def _describe(kind: str, settings: dict[str, Any]) -> str:
    if kind == "regex":
        target, match = settings["target"], settings["match"]
        verb = {"contains": "matches", "not_contains": "does not match"}.get(match, f"matches ({match})")
        subject = target["path"] if isinstance(target, dict) else target
        return f"{subject} {verb} /{one_line(settings['pattern'], 120)}/{settings['flags'] or ''}"
    if kind == "tool_used":
        least, most = settings["min"], settings["max"]
        if most is None:
            return f"calls {_call(settings)}" + (f" at least {least} times" if least != 1 else "")
        return f"never calls {_call(settings)}" if most == 0 else f"calls {_call(settings)} {least} to {most} times"
    if kind == "tool_order":
        return f"calls {_call(settings['before'])} before {_call(settings['after'])}"
    if kind == "file_exists":
        return f"{'creates' if settings['exists'] else 'does not create'} {settings['path']}"
    return one_line(as_text(settings["criteria"]), 200)


def _call(call: str | dict[str, Any]) -> str:
    if isinstance(call, str):
        return call
    return f"{call['tool']} with /{one_line(call['input_match'], 120)}/" if call.get("input_match") else call["tool"]


_DEFINITIONS = ("prompt.md", "case.yaml")
_NEVER_CASES = {"mocks", "node_modules", "results"}
_INPUTS = {"files", "fixtures", "inputs", "outputs"}
_AFTER_A_SLASH = re.compile(r"/(\.?\w[\w.+@-]*)")


def _case_paths(tree: Tree, folder: str, _above: tuple[str | None, ...] = ()) -> Iterator[str]:
    """Every case at or below the folder, in order. What is inside a case is not another case."""
    if any(tree.is_file(posixpath.join(folder, name)) for name in _DEFINITIONS):
        yield folder
        return
    # An evals.json beside the cases keeps its inputs here too, and they may well hold a prompt.md.
    if _above and (posixpath.basename(folder) in _INPUTS or is_skill(tree, folder) or is_plugin(tree, folder)):
        return
    seen = (*_above, tree.resolve(folder))
    for child in tree.children(folder):
        if posixpath.basename(child) not in _NEVER_CASES and tree.is_dir(child) and tree.resolve(child) not in seen:
            yield from _case_paths(tree, child, seen)


class _SuiteFiles:
    def __init__(self, tree: Tree, suite: str) -> None:
        self._tree, self._suite = tree, suite
        self._file = FileStore(tree, suite, "have a scaffold create large ones").file

    def _shared(self, folder: str) -> list[str]:
        return self._tree.unignored(self._tree.walk(folder))

    def of_case(self, case: str, scaffold: str | None, named: Iterable[str]) -> dict[str, File]:
        """Its own files, the mocks above it, and what its scaffold names, directly or through another script.

        Of the files that git ignores, it has only its graders, its mocks and those that are `named` one by one.
        """
        groups = [folder for folder in ancestors(case) if is_within(folder, self._suite)]
        folders = [f"{case}/graders", *(f"{group}/mocks" for group in (case, *groups))]
        defining = [*(f"{case}/{name}" for name in _DEFINITIONS), *named]
        defining += [path for folder in folders for path in self._tree.walk(folder)]
        files = self._load([*self._shared(case), *defining])
        if scaffold is None or scaffold not in files:
            return files
        scripts, seen = [scaffold], {case, *groups}
        while scripts:
            names = _AFTER_A_SLASH.findall(files[scripts.pop()].content.decode(errors="replace"))
            for entry in sorted({f"{group}/{name}" for group in groups for name in names} - seen):
                seen.add(entry)
                added = self._load(self._shared(entry) if self._tree.is_dir(entry) else [entry])
                scripts += [at for at in added if at.endswith((".sh", ".bash")) or added[at].content[:2] == b"#!"]
                files.update(added)
        return files

    def of_plugin(self, plugin: str) -> dict[str, File]:
        evals = [self._suite, *eval_folders(self._tree, plugin)]
        paths = (path for path in self._shared(plugin) if "/evals/" not in relative(path, plugin))
        return self._load(path for path in paths if not any(is_within(path, folder) for folder in evals))

    def _load(self, paths: Iterable[str]) -> dict[str, File]:
        return {path: self._file(path) for path in paths if self._tree.is_file(path)}


_FRONTMATTER_KEYS = {
    *("schema_version", "name", "description", "tags", "plugins", "runs", "expected_outcome", "model", "max_turns"),
    *("timeout_seconds", "allowed_tools", "disallowed_tools", "append_system_prompt", "env"),
    *("artifact_publish", "growthbook_overrides"),
}
_LISTS = ("tags", "plugins", "allowed_tools", "disallowed_tools")
_RECORDED_SKILL = re.compile(rb'Base directory for this skill|"skill_listing"')
_GRANTS_ITSELF_TOOLS = re.compile(rb"^allowed-tools:", re.MULTILINE)


def has_case_folders(tree: Tree, folder: str) -> bool:
    """Whether the folder holds a case with graders. Other tools use the names prompt.md and case.yaml too."""
    files = ((f"{case}/graders", f"{case}/case.yaml") for case in _case_paths(tree, folder))
    return any(tree.is_dir(graders) or (tree.is_file(own) and b"graders" in tree.read(own)) for graders, own in files)


def read_case_folders(tree: Tree, folder: str) -> Suite:
    paths = list(islice(_case_paths(tree, folder), limits.CASES + 1))
    if not paths:
        raise NoCases(f"{folder or '.'}: holds no case; add a folder with a prompt.md and graders/")
    if len(paths) > limits.CASES:
        raise InputError(f"{folder}: has more than {limits.CASES:,} cases; split the suite")
    files = _SuiteFiles(tree, folder)
    warnings: list[str] = []
    cases = tuple(_case(tree, folder, path, files, warnings) for path in paths)
    folders = [case.folder for case in cases if case.folder]
    subjects = list(dict.fromkeys(case.plugins[0] for case in folders if case.plugins))
    subject = subjects[0] if len(subjects) == 1 else None
    home = home_of(tree, folder)
    warnings += _refused_skill_warnings(tree, home if subject is None else subject, folders)
    if len(subjects) > 1 and not is_plugin(tree, home):
        warnings.append(f"{folder}: its cases test {', '.join(subjects)}; give each skill or plugin a suite of its own")
    return Suite(folder, Format.CASE_FOLDERS, cases, subject=subject, warnings=tuple(warnings))


def _definition(tree: Tree, path: str) -> tuple[Fields, Fields, Fields]:
    prompt_file, yaml_file = f"{path}/prompt.md", f"{path}/case.yaml"
    header, body = read_markdown(tree, prompt_file) if tree.is_file(prompt_file) else (Fields({}, path), "")
    top = read_yaml(tree, yaml_file) if tree.is_file(yaml_file) else Fields({}, path)
    if tree.is_file(yaml_file) and not isinstance(top.values.get("schema_version"), str):
        raise top.error('has no schema version in quotes; add schema_version: "1.1"')
    execution, context = (Fields.of(top.get(key) or {}, f'{yaml_file}: "{key}"') for key in ("execution", "context"))
    values = {**top.values, **execution.values, **header.values, **({"prompt": body} if body else {})}
    return header, Fields(values, f"{path}: the case"), context


def _case(tree: Tree, suite: str, path: str, files: _SuiteFiles, warnings: list[str]) -> Case:
    header, settings, context = _definition(tree, path)
    _check_settings(settings)
    assertions = _graders(tree, path, settings)
    if not assertions:
        raise settings.error('has no grader; add graders/NAME.md, with "type" in its frontmatter')
    script, history = context.text("scaffold_script"), context.text("history_file")
    baselines = [as_text(json.loads(each.criteria)["baseline_file"]) for each in assertions if each.kind == "baseline"]
    entries = filter(None, [script, history, *context.texts("add_dirs"), *baselines])
    named = {entry: _own_file(path, entry, settings) for entry in entries}
    plugins = tuple(_plugin(tree, path, entry, settings) for entry in settings.texts("plugins"))
    file = f"{path}/prompt.md" if tree.is_file(f"{path}/prompt.md") else f"{path}/case.yaml"
    warnings += _case_warnings(tree, file, header, named.get(history, path))
    return Case(
        id=relative(path, suite) or posixpath.basename(path),
        name=settings.text("name") or posixpath.basename(path),
        prompt=settings.text("prompt").strip(),
        assertions=assertions,
        expected_output=settings.text("expected_outcome"),
        missing_fixtures=tuple(entry for entry, place in named.items() if tree.resolve(place) is None),
        tags=tuple(settings.texts("tags")),
        file=file,
        folder=CaseFolder(
            path=path,
            files=files.of_case(path, named.get(script), named.values()),
            suite=suite,
            frontmatter=as_text(header.values),
            plugins=plugins,
            plugin_files=dict(item for each in plugins if plugins[1:] for item in files.of_plugin(each).items()),
            scaffold=named.get(script),
            model=settings.text("model") or None,
            timeout_seconds=settings.get("timeout_seconds", CaseFolder.timeout_seconds),
            allowed_tools=tuple(settings.texts("allowed_tools")),
        ),
    )


def _own_file(case: str, entry: str, settings: Fields) -> str:
    if (path := inside(entry)) is None:
        raise settings.error(f"names {entry}, which is outside its folder; move it in, or link to it")
    return posixpath.join(case, path).rstrip("/")


def _plugin(tree: Tree, case: str, entry: str, settings: Fields) -> str:
    path = tree.resolve(posixpath.join(case, entry))
    if path is None or not tree.is_dir(path):
        problem = f'has {entry} in "plugins", which is no folder in the repository'
        raise settings.error(f"{problem}; give the path from the case's folder")
    return path


def _case_warnings(tree: Tree, file: str, frontmatter: Fields, history: str) -> Iterator[str]:
    for key in frontmatter.values:
        if key not in _FRONTMATTER_KEYS:  # only a warning, since a later Claude Code may know the key
            yield f'{file}: `claude plugin eval` may refuse the unknown key "{key}"; check its spelling'
    if tree.is_file(history) and _RECORDED_SKILL.search(tree.file(history, limits.FIXTURE_BYTES).content):
        problem = f"{history}: replays a skill's text as it was recorded, so both versions see that text"
        yield f"{problem} and an edit may go unnoticed; delete those lines, or end the history before the skill loads"


def _check_settings(settings: Fields) -> None:
    values = settings.values
    if not settings.text("prompt").strip():
        raise settings.error("has no prompt; write it in prompt.md, below the frontmatter")
    for key in _LISTS:
        if not isinstance(values.get(key, []), list):
            raise settings.error(f'has {shown(values[key])} as "{key}"; write a list, as in [a, b]')
    for key, most in (("timeout_seconds", 3600), ("max_turns", 200)):
        if key in values and (type(values[key]) is not int or not 0 < values[key] <= most):
            raise settings.error(f'has {shown(values[key])} as "{key}"; write a whole number from 1 to {most}')
    for name in Fields.of(values.get("env", {}), f'{settings.place}\'s "env"').values:
        if not re.fullmatch("EVAL_[A-Z0-9_]*", str(name)):
            raise settings.error(f'sets {name} in "env"; use a name in capitals that starts with EVAL_')


def _refused_skill_warnings(tree: Tree, subject: str, cases: list[CaseFolder]) -> Iterator[str]:
    lacking = [case.path for case in cases if "Skill" not in case.allowed_tools]
    skills = [subject] if is_skill(tree, subject) else tree.children(posixpath.join(subject, "skills"))
    for file in (posixpath.join(skill, SKILL_FILE) for skill in skills if lacking and is_skill(tree, skill)):
        if _GRANTS_ITSELF_TOOLS.search(tree.read(file)):
            others = f" and {counted(len(lacking) - 1, 'other case')}" if lacking[1:] else ""
            remedy = "add allowed_tools: [Skill, Read] to the case"
            yield f"{lacking[0]}{others}: the agent will be refused {file}, which declares allowed-tools; {remedy}"
            return
