"""Case folders, the format of `claude plugin eval`: prompt.md, case.yaml and graders/."""

import json
import posixpath
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from eval_regression import limits
from eval_regression.errors import InputError
from eval_regression.suite.case_folders.yaml12 import read_markdown, read_yaml
from eval_regression.suite.checks import parse_check
from eval_regression.suite.fields import Fields, as_text, shown
from eval_regression.suite.layout import SKILL_FILE, ancestors, eval_folders, home_of, is_plugin, is_skill
from eval_regression.suite.model import Assertion, Case, CaseFolder, DuplicateId, Format, NoCases, Suite
from eval_regression.text import counted, one_line
from eval_regression.tree import File, Tree, inside, is_within, relative


@dataclass(frozen=True)
class _Type:
    required: tuple[str, ...]
    optional: dict[str, object] = field(default_factory=dict)
    """With their defaults."""
    body: str | None = None
    """The field that the body of a grader file fills."""
    judged: bool = False


_TYPES = {
    "regex": _Type(("pattern",), {"flags": "", "match": "contains", "target": "last_message"}, "pattern"),
    "tool_used": _Type(("tool",), {"input_match": None, "min": 1, "max": None}),
    "tool_order": _Type(("before", "after")),
    "file_exists": _Type(("path",), {"exists": True}),
    "llm": _Type(("criteria",), {"focus": "last_message"}, "criteria", judged=True),
    "baseline": _Type(("baseline_file", "criteria"), {}, "criteria", judged=True),
}
_COMMON = ("name", "type", "weight", "arm")


def read_graders(tree: Tree, folder: str, case_yaml: Fields) -> tuple[Assertion, ...]:
    """Those that case.yaml lists, then those in graders/."""
    assertions = [
        _assertion(Fields.of(entry, f"{folder}/case.yaml: grader {number}"))
        for number, entry in enumerate(case_yaml.items("graders"), 1)
    ]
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
    check = parse_check({"type": kind, **settings})
    if check is None and not _TYPES[kind].judged:
        raise grader.error(
            f"has a value that a {kind} grader does not take, in {one_line(as_text(settings), 200)}; "
            "put text in quotes, and see references/case-folders.md"
        )
    criteria = json.dumps(json.loads(as_text(settings)), sort_keys=True, ensure_ascii=False)
    return Assertion(name, f"{name}: {_describe(kind, settings)}", criteria, check, kind, _weight(grader))


def _settings(grader: Fields, kind: str, body: str) -> dict[str, Any]:
    """With defaults filled in, so that two spellings of one grader are equal. `arm` has no effect on one arm."""
    form = _TYPES[kind]
    given = {key: value for key, value in grader.values.items() if key not in _COMMON}
    settings = {**form.optional, **({form.body: body} if form.body and body else {}), **given}
    known = (*form.required, *form.optional)
    for key in settings:
        if key not in known:
            raise grader.error(f'has "{key}", which the type {kind} does not take; use {", ".join(known)}')
    for key in form.required:
        if settings.get(key) is None:
            raise grader.error(f'has no "{key}"; add it')
    if isinstance(settings.get("criteria"), str):
        settings["criteria"] = settings["criteria"].strip()
    return settings


def _weight(grader: Fields) -> float:
    weight = grader.values.get("weight", 1)
    if type(weight) not in (int, float) or not 0 < weight <= sys.float_info.max:
        raise grader.error(f'has {shown(weight)} as "weight"; write a number above 0')
    return float(weight)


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


def case_paths(tree: Tree, folder: str, _above: tuple[str | None, ...] = ()) -> Iterator[str]:
    """Every case at or below the folder, in order. What is inside a case is not another case."""
    if _is_case(tree, folder):
        yield folder
        return
    # An evals.json beside the cases keeps its inputs here too, and they may well hold a prompt.md.
    if _above and (posixpath.basename(folder) in _INPUTS or is_skill(tree, folder) or is_plugin(tree, folder)):
        return
    seen = (*_above, tree.resolve(folder))
    for child in tree.children(folder):
        if posixpath.basename(child) not in _NEVER_CASES and tree.is_dir(child) and tree.resolve(child) not in seen:
            yield from case_paths(tree, child, seen)


class SuiteFiles:
    """Reads each file once, however many cases share it."""

    def __init__(self, tree: Tree, suite: str) -> None:
        self._tree = tree
        self._suite = suite
        self._read: dict[str, File] = {}
        self._bytes = 0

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
                scripts += [path for path, file in added.items() if _is_script(path, file)]
                files.update(added)
        return files

    def of_plugin(self, plugin: str) -> dict[str, File]:
        """Its files, less its evals."""
        evals = [self._suite, *eval_folders(self._tree, plugin)]
        return self._load(
            path
            for path in self._shared(plugin)
            if not any(is_within(path, folder) for folder in evals) and "/evals/" not in relative(path, plugin)
        )

    def _shared(self, folder: str) -> list[str]:
        return self._tree.unignored(self._tree.walk(folder))

    def _load(self, paths: Iterable[str]) -> dict[str, File]:
        return {path: self._file(path) for path in paths if self._tree.is_file(path)}

    def _file(self, path: str) -> File:
        if path not in self._read:
            self._read[path] = self._tree.file(path, limits.FIXTURE_BYTES)
            self._bytes += len(self._read[path].content)
        if self._bytes > limits.FIXTURE_BYTES:
            limit = limits.FIXTURE_BYTES // limits.MIB
            raise InputError(f"{self._suite}: its files pass {limit} MiB at {path}; have a scaffold create large ones")
        return self._read[path]


def _is_case(tree: Tree, folder: str) -> bool:
    return any(tree.is_file(posixpath.join(folder, name)) for name in _DEFINITIONS)


def _is_script(path: str, file: File) -> bool:
    return path.endswith((".sh", ".bash")) or file.content.startswith(b"#!")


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
    return any(
        tree.is_dir(f"{case}/graders") or (tree.is_file(file := f"{case}/case.yaml") and b"graders" in tree.read(file))
        for case in case_paths(tree, folder)
    )


def read_case_folders(tree: Tree, folder: str) -> Suite:
    paths = list(islice(case_paths(tree, folder), limits.CASES + 1))
    if not paths:
        raise NoCases(f"{folder or '.'}: holds no case; add a folder with a prompt.md and graders/")
    if len(paths) > limits.CASES:
        raise InputError(f"{folder}: has more than {limits.CASES:,} cases; split the suite")
    files = SuiteFiles(tree, folder)
    definitions = [_Definition.read(tree, path) for path in paths]
    cases = tuple(_case(tree, folder, definition, files) for definition in definitions)
    folders = [case.folder for case in cases if case.folder]
    subjects = list(dict.fromkeys(case.plugins[0] for case in folders if case.plugins))
    subject = subjects[0] if len(subjects) == 1 else None
    home = home_of(tree, folder)
    warnings = [warning for definition in definitions for warning in _case_warnings(tree, definition)]
    warnings += _refused_skill_warnings(tree, home if subject is None else subject, folders)
    if len(subjects) > 1 and not is_plugin(tree, home):
        warnings.append(f"{folder}: its cases test {', '.join(subjects)}; give each skill or plugin a suite of its own")
    return Suite(folder, Format.CASE_FOLDERS, cases, subject=subject, warnings=tuple(warnings))


@dataclass(frozen=True)
class _Definition:
    """A case's prompt.md and case.yaml."""

    path: str
    file: str
    frontmatter: Fields
    settings: Fields
    """All that both files say, where prompt.md wins."""
    context: Fields

    @staticmethod
    def read(tree: Tree, path: str) -> "_Definition":
        prompt_file, yaml_file = f"{path}/prompt.md", f"{path}/case.yaml"
        header, body = read_markdown(tree, prompt_file) if tree.is_file(prompt_file) else (Fields({}, path), "")
        top = read_yaml(tree, yaml_file) if tree.is_file(yaml_file) else Fields({}, path)
        if tree.is_file(yaml_file) and not isinstance(top.values.get("schema_version"), str):
            raise top.error('has no schema version in quotes; add schema_version: "1.1"')
        execution, context = (
            Fields.of(top.values.get(key) or {}, f'{yaml_file}: "{key}"') for key in ("execution", "context")
        )
        values = {**top.values, **execution.values, **header.values, **({"prompt": body} if body else {})}
        file = prompt_file if tree.is_file(prompt_file) else yaml_file
        return _Definition(path, file, header, Fields(values, f"{path}: the case"), context)

    def own_file(self, entry: str) -> str:
        """The repository path of something that the case names."""
        if (path := inside(entry)) is None:
            raise self.settings.error(f"names {entry}, which is outside its folder; move it in, or link to it")
        return posixpath.join(self.path, path).rstrip("/")


def _case(tree: Tree, suite: str, definition: _Definition, files: SuiteFiles) -> Case:
    path, settings, context = definition.path, definition.settings, definition.context
    _check_settings(settings)
    assertions = read_graders(tree, path, settings)
    if not assertions:
        raise settings.error('has no grader; add graders/NAME.md, with "type" in its frontmatter')
    script = context.text("scaffold_script")
    baselines = [as_text(json.loads(each.criteria)["baseline_file"]) for each in assertions if each.kind == "baseline"]
    named = list(filter(None, [script, context.text("history_file"), *context.texts("add_dirs"), *baselines]))
    scaffold = definition.own_file(script) if script else None
    plugins = tuple(_plugin(tree, definition, entry) for entry in settings.texts("plugins"))
    companions = [files.of_plugin(plugin) for plugin in plugins if len(plugins) > 1]
    return Case(
        id=relative(path, suite) or posixpath.basename(path),
        name=settings.text("name") or posixpath.basename(path),
        prompt=settings.text("prompt").strip(),
        assertions=assertions,
        expected_output=settings.text("expected_outcome"),
        missing_fixtures=tuple(entry for entry in named if tree.resolve(definition.own_file(entry)) is None),
        tags=tuple(settings.texts("tags")),
        file=definition.file,
        folder=CaseFolder(
            path=path,
            files=files.of_case(path, scaffold, map(definition.own_file, named)),
            suite=suite,
            frontmatter=as_text(definition.frontmatter.values),
            plugins=plugins,
            plugin_files={name: file for companion in companions for name, file in companion.items()},
            scaffold=scaffold,
            model=settings.text("model") or None,
            timeout_seconds=settings.values.get("timeout_seconds", CaseFolder.timeout_seconds),
            allowed_tools=tuple(settings.texts("allowed_tools")),
        ),
    )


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


def _plugin(tree: Tree, definition: _Definition, entry: str) -> str:
    path = tree.resolve(posixpath.join(definition.path, entry))
    if path is None or not tree.is_dir(path):
        raise definition.settings.error(
            f'has {entry} in "plugins", which is no folder in the repository; give the path from the case\'s folder'
        )
    return path


def _case_warnings(tree: Tree, definition: _Definition) -> Iterator[str]:
    # Only a warning, since a later Claude Code may know the key.
    for key in definition.frontmatter.values:
        if key not in _FRONTMATTER_KEYS:
            yield f'{definition.file}: `claude plugin eval` may refuse the unknown key "{key}"; check its spelling'
    history = definition.own_file(definition.context.text("history_file"))
    if tree.is_file(history) and _RECORDED_SKILL.search(tree.file(history, limits.FIXTURE_BYTES).content):
        yield (
            f"{history}: replays a skill's text as it was recorded, so both versions see that text and an edit may "
            "go unnoticed; delete those lines, or end the history before the skill loads"
        )


def _refused_skill_warnings(tree: Tree, subject: str, cases: list[CaseFolder]) -> Iterator[str]:
    lacking = [case.path for case in cases if "Skill" not in case.allowed_tools]
    skills = [subject] if is_skill(tree, subject) else tree.children(posixpath.join(subject, "skills"))
    for file in (posixpath.join(skill, SKILL_FILE) for skill in skills if lacking and is_skill(tree, skill)):
        if _GRANTS_ITSELF_TOOLS.search(tree.read(file)):
            others = f" and {counted(len(lacking) - 1, 'other case')}" if lacking[1:] else ""
            yield (
                f"{lacking[0]}{others}: the agent will be refused {file}, which declares allowed-tools; "
                "add allowed_tools: [Skill, Read] to the case"
            )
            return
