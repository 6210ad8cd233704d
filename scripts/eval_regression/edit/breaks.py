"""Damage that shows without a model: a file that Claude Code no longer loads, or a merge left unfinished."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator
from difflib import get_close_matches

from eval_regression.edit.findings import Break
from eval_regression.edit.parts import Edit
from eval_regression.edit.references import SCRIPTS
from eval_regression.files import decoded, is_binary, split_frontmatter, texts_in
from eval_regression.limits import MIB
from eval_regression.suite.layout import AGENT, PLUGIN_FILE, PROJECT, SKILL_FILE
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.version import Version

Fault = tuple[int, str]  # a line, and what is wrong there

_FENCE = re.compile(r"\s*(?:[-*+] +|[0-9]+[.)] +)?(`{3,}(?=[^`]*$)|~{3,})(.*)")
# A line of ======= is left alone: in Markdown it underlines a heading.
_MARKER = re.compile(r"(<{7}|>{7})( |$)")
_PATH_SETTINGS = ("skills", "commands", "agents")
INLINE_COMMAND = re.compile(r"```!(.*?)```|(?<!\S)!`([^`]+)`", re.DOTALL)
"""Claude Code runs these when it loads a skill or a command, even inside a comment or a block of code."""
QUOTING_REMEDY = "to show it as text, put a backslash before the !"
_NO_PROGRAM = re.compile(r"\s*(\.{2,}|…|<.*>|(some[ _-]|your[ _-]|shell[ _-])?(cmd|command))\s*", re.IGNORECASE)
_MODEL_NAMES = ("claude", "sonnet", "opus", "haiku", "fable", "inherit")


def find_breaks(old: Version, new: Version) -> tuple[Break, ...]:
    """The worst that the edit did to each file. Another skill of the target's plugin answers for its own."""
    edit = Edit(old, new)
    faults = ((path, _new_fault(edit, path)) for path in edit.changed if not edit.is_neighbours(path))
    in_files = tuple(Break(new.repository_path(path), *fault) for path, fault in faults if fault)
    skills = {each for each in new.skills if PLUGIN_FILE in edit.changed or not edit.is_neighbours(each)}
    return in_files or tuple(_dropped_skills(old, new, skills))


def load_faults(version: Version) -> Iterator[Break]:
    path = version.target if version.form else posixpath.join(version.target, SKILL_FILE)
    find_fault = _description_fault if version.form == AGENT else None if version.form or version.flat else _skill_fault
    if find_fault and path in version.files and (fault := find_fault(version.files[path].content)):
        yield Break(version.repository_path(path), *fault)


def _dropped_skills(old: Version, new: Version, skills: set[str]) -> Iterator[Break]:
    """Those that are still there, but where their plugin no longer looks."""
    for folder in sorted(skills) if PLUGIN_FILE in old.files and PLUGIN_FILE in new.files else ():
        was = old.renamed.get(folder, folder)
        if old.skill_text(was) and old.is_in_its_plugin(was) and not new.is_in_its_plugin(folder):
            problem = f'Claude Code would no longer offer this skill: add "./{folder}" to "skills" in {PLUGIN_FILE}'
            yield Break(new.repository_path(posixpath.join(folder, SKILL_FILE)), 1, problem)


def _new_fault(edit: Edit, path: str) -> Fault | None:
    old, new = (file.content if file else None for file in edit.files(path))
    if new is None:
        return None
    if markers := _new_markers(old or b"", new, has_fences=not path.endswith(SCRIPTS)):
        return markers[0], "this is a merge conflict marker; finish the merge, or fence it as code"
    if not old or edit.is_reference(path):
        return None
    for pattern, loss, find_fault in (*_LOADED_FILES, *(_IN_A_PROJECT if edit.new.root == PROJECT else ())):
        if re.fullmatch(pattern, path) and (fault := find_fault(new)) and not find_fault(old):
            return fault[0], f"{loss}: {fault[1]}"
    return None


def _new_markers(old: bytes, new: bytes, has_fences: bool) -> list[int]:
    found = list(_markers(new, has_fences))
    added = Counter(text for _, text in found) - Counter(text for _, text in _markers(old, has_fences))
    return [line for line, text in found if text in added]


def _markers(content: bytes, has_fences: bool) -> Iterator[tuple[int, str]]:
    if not re.search(rb"<<<<<<<|>>>>>>>", content) or is_binary(content):
        return
    fence = ""
    for number, line in enumerate(decoded(content).split("\n"), 1):
        if has_fences and (match := _FENCE.match(line)):
            closes = match[1].startswith(fence) and not match[2].strip()
            fence = match[1] if not fence else "" if closes else fence
        elif not fence and _MARKER.match(line):
            yield number, line


def _description_fault(content: bytes) -> Fault | None:
    header = read_frontmatter(content)
    description = header.settings.get("description")
    if header.problem:
        return header.line, header.problem
    if description is None:
        return 1, "its frontmatter has no `description:` any more; put it back"
    if not (description.is_scalar and description.value):
        return description.line, "the description in its frontmatter is empty or is not text; write it in quotes"
    return None


def _skill_fault(content: bytes) -> Fault | None:
    if len(content) > MIB:
        return 1, "it is larger than 1 MiB; move some of it to other files"
    name = read_frontmatter(content).settings.get("name")
    if name and not name.is_scalar:
        return name.line, "the name in its frontmatter is not text; write it in quotes"
    return _description_fault(content)


def _quoted_command(content: bytes) -> Fault | None:
    text = decoded(content)
    start = len(text) - len(split_frontmatter(text)[1])
    for found in INLINE_COMMAND.finditer(text, start):
        if _NO_PROGRAM.fullmatch(found[2] or ""):
            return text.count("\n", 0, found.start()) + 1, f"it runs {found[0]} as a command; {QUOTING_REMEDY}"
    return None


def _model_fault(content: bytes) -> Fault | None:
    """A gateway may know any name, so only one that is nearly Claude's is sure to be a slip."""
    model = read_frontmatter(content).settings.get("model")
    words = re.findall("[a-z]+", model.value.lower()) if model else []
    for word in words[:2] if words[:1] == ["claude"] else words[:1]:
        if model and word not in _MODEL_NAMES and (meant := get_close_matches(word, _MODEL_NAMES, 1, 0.75)):
            return model.line, f"there is no model {model.value}; write {meant[0]} for {word}"
    return None


def _hooks_fault(content: bytes) -> Fault | None:
    hooks = read_frontmatter(content).settings.get("hooks")
    if hooks and hooks.value and (hooks.is_scalar or re.match(r"\s*(\[|-\s)", hooks.source)):
        return hooks.line, "`hooks:` must map events to hooks; write `hooks: {}`, or remove it"
    return None


def _json_fault(content: bytes) -> Fault | None:
    try:
        settings = json.loads(decoded(content))
    except json.JSONDecodeError as error:
        return error.lineno, f"it is not valid JSON ({error.msg}); correct it"
    except (RecursionError, ValueError):
        return 1, "a value is nested too deeply or is too long; simplify it"
    return None if isinstance(settings, dict) else (1, "it is not a JSON object; put its settings inside { }")


def _manifest_fault(content: bytes) -> Fault | None:
    if fault := _json_fault(content):
        return fault
    text = decoded(content)
    settings = json.loads(text)

    def at(key: str, problem: str) -> Fault:
        return text.count("\n", 0, max(text.find(f'"{key}"'), 0)) + 1, f'"{key}" {problem}'

    name = settings.get("name")
    if not (isinstance(name, str) and name and " " not in name):
        return at("name", "must be text without spaces, such as my-plugin")
    if not isinstance(settings.get("version", ""), str):
        return at("version", "must be in quotes")
    for key in _PATH_SETTINGS:
        paths = texts_in(settings.get(key))
        if any(path != "." and not path.startswith("./") for path in paths):
            return at(key, "must hold paths that start with ./")
        if key == "agents" and not all(path.endswith(".md") for path in paths):
            return at(key, "must name .md files")
    return None


_LOADED_FILES: tuple[tuple[str, str, Callable[[bytes], Fault | None]], ...] = (
    (r"(.*/)?SKILL\.md", "Claude Code would no longer offer this skill", _skill_fault),
    (r"(agents|commands)/.+\.md", "Claude Code would lose this file's description", _description_fault),
    (r"(.*/)?SKILL\.md|commands/.+\.md", "Claude Code would fail to load this", _quoted_command),
    (r"(.*/)?SKILL\.md|(agents|commands)/.+\.md", "Claude Code would fail to use this", _model_fault),
    (re.escape(PLUGIN_FILE), "Claude Code would not load this plugin", _manifest_fault),
    (r"(hooks/hooks|\.mcp|\.\./\.mcp|settings)\.json", "Claude Code would not load this file", _json_fault),
)
_IN_A_PROJECT = ((r"agents/.+\.md", "Claude Code would drop this agent", _hooks_fault),)
