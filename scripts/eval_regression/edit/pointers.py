"""What a target names by a path or an import. This selects targets, and the more generous `reach.py` stages them."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from eval_regression.collecting import closure
from eval_regression.edit import references
from eval_regression.edit.reach import NAMED, Also, Way, active_files, files_at, named_by, offered_files, unnamed_files
from eval_regression.edit.references import EVERYDAY, SCRIPTS, Source, matches
from eval_regression.files import PROSE, decoded
from eval_regression.suite.discover import find_suites
from eval_regression.suite.layout import PLUGIN_FILE, PROJECT, SKILL_FILE
from eval_regression.tree import Tree, is_within, per_tree, relative
from eval_regression.versions.version import is_server_file, is_settings_file

_PLUGIN_ROOT = re.compile(r"(?:\$|<|\{|%)[\w{ -]{0,20}plugin[ _-]?(?:root|dir)[^/\\\s]{0,20}", re.IGNORECASE)
_OWN_PLACE = ("__file__", "__dirname", "import.meta", "bash_source", "psscriptroot", "$0", "${0")
WAYS_OUT = ("../", "..\\", "/skills/", *(f"plugin{gap}{end}" for gap in ("", *" _-") for end in ("root", "dir")))
WAYS_OUT += _OWN_PLACE
"""Outside a project, a skill's file can point beyond the skill only with one of these, in any case."""
_LISTS = (".rst", ".yaml", ".yml", ".json")
_FOLDER = re.compile(r"([\w-]+)[`*]* (?:folder|directory)\b")
_MOST_NAMES = 12
_ASSIGNED = re.compile(r"\s*(?:(?:const|let|var|local|export|readonly) )?\$?(\w+)(?:: *\w+)? ?=")

_FOR_PEOPLE = re.compile(
    r"(?i)(^|/)(readme|changelog|changes|licen[cs]e|notice|contributing|code_of_conduct)"
    r"((\.[a-z-]+)?\.(mdx?|txt|rst))?$|(^|/)\.(gitignore|gitattributes|editorconfig)$|^(docs?|tests?|\.github)(/|$)"
)
_PROJECT_SKILL = re.compile(r"(?:(.*)/)?\.[\w-]+/skills/[^/]+")


def pointed(tree: Tree, path: str, root: str, also: Also) -> dict[str, Way]:
    """The target's own files and what they point at, nearest first. A hook belongs to its plugin, not to a skill."""
    main = path if tree.is_file(path) else posixpath.join(path, SKILL_FILE)
    mains = offered_files(tree, root) if path == root else [main] if tree.is_file(main) else []
    if path == PROJECT:  # only its suite can show what its skills, agents and commands do to the whole
        mains = [*mains, *files_at(tree, f"{root}/agents")] if find_suites(tree, path) else []
    shared = pointed_by_plugin(tree, root) if root in (path, PROJECT) else {}
    return shared | unnamed_files(tree, mains, root, also) | _followed(tree, mains, root, Way())


@per_tree
def pointed_by_plugin(tree: Tree, root: str) -> dict[str, Way]:
    """What a plugin or the project loads whichever skill is in use, and what that points at."""
    return _followed(tree, active_files(tree, root), root, Way("" if root == PROJECT else "loaded with the plugin"))


def _followed(tree: Tree, starts: Sequence[str], root: str, step: Way) -> dict[str, Way]:
    skills = [posixpath.dirname(each) for each in starts if posixpath.basename(each) == SKILL_FILE]
    own = dict.fromkeys(file for skill in skills for file in files_at(tree, skill))
    found = dict.fromkeys([*starts, *own], step)
    pending = list(found)
    for file in pending:  # it grows as we go
        if root == PROJECT:
            further = {path: wording for path, (wording, _) in named_by(tree, file, root).items()}
        else:
            further = dict.fromkeys(pointers(tree, file, file in own), NAMED)
        new = {path: Way(wording, file) for path, wording in further.items() if path not in found}
        if new and (file not in own or is_instruction(tree, file, root)):
            found |= new
            pending += (path for path, how in new.items() if how.wording != NAMED or _leads_on(tree, file, path, root))
    return found


def _leads_on(tree: Tree, source: str, path: str, root: str) -> bool:
    """Another skill answers for what it names itself, and a README, docs and tests name everything in the end."""
    folder, name = posixpath.split(path)
    if name == SKILL_FILE or (EVERYDAY.fullmatch(name) and (folder in ("", root) or root == PROJECT)):
        return False
    if root == PROJECT:
        return not (is_for_people(path, "") and is_for_people(source, ""))
    return project_of(Source(tree, source).skill or "") is None or not is_for_people(path, "")


def is_for_people(path: str, root: str) -> bool:
    """Whether the file's name says that it is for the authors. One that instructions point at is not."""
    return bool(_FOR_PEOPLE.search(relative(path, root) if is_within(path, root) else path))


def is_instruction(tree: Tree, path: str, root: str) -> bool:
    """Whether one of a target's own files may reach a model. A skill's README does only if the skill leads to it."""
    skill = Source(tree, path).skill
    if skill is None:
        return not is_for_people(path, root)
    return not is_for_people(path, skill) or path in _instructions(tree, skill)


def project_of(skill: str) -> str | None:
    """The folder in which a skill such as `.claude/skills/ship` runs. Any other is installed elsewhere."""
    match = _PROJECT_SKILL.fullmatch(skill)
    return match and (match[1] or "")


@per_tree
def pointers(tree: Tree, path: str, only_leaving: bool = False) -> list[str]:
    """The files that one file points at. With `only_leaving`, those inside its own skill may be left out."""
    source = Source(tree, path)
    project = None if source.skill is None else project_of(source.skill)
    is_read = path.endswith((*PROSE, *SCRIPTS, *_LISTS)) or is_server_file(path) or is_settings_file(path)
    content = tree.text(path) if is_read or "." not in posixpath.basename(path) else b""
    is_narrow = only_leaving and project is None
    text = "\n".join(_lines_with(content, WAYS_OUT)) if is_narrow or not content else source.text
    is_script = path.endswith(SCRIPTS) or content.startswith(b"#!")
    if not (text and (is_read or is_script)):
        return []
    near = {source.folders[0], source.skill, source.plugin if path.endswith(PLUGIN_FILE) else None}
    mentions = _mentions(_with_plugin_root(source, text), is_script)
    places = set(_places(source, mentions, [each for each in near if each is not None]))
    if project is not None:  # a folder such as `src/` is where the user works
        exact = (each for each in mentions if "*" not in each[1:])
        places |= set(filter(tree.is_file, _places(source, exact, [project])))
    if is_script:
        above = [each for each in source.folders if is_within(each, source.plugin or "")]
        places |= set(_places(source, _mentions(_built_on_own_place(content), True), above))
    return sorted({file for place in places for file in files_at(tree, place)})


def named_in(tree: Tree, path: str, root: str) -> list[str]:
    """What one text points at, and the files of its own skill that it only calls by their name or their folder's."""
    if root == PROJECT:
        return list(named_by(tree, path, root))
    source = Source(tree, path)
    names, folders = set(map(posixpath.basename, source.mentions)), _FOLDER.findall(source.text)
    own = () if source.skill is None else files_at(tree, source.skill)
    called = (each for each in own if posixpath.basename(each) in names or PurePosixPath(each).parent.name in folders)
    return sorted({*pointers(tree, path), *called})


def _with_plugin_root(source: Source, text: str) -> str:
    shelves = (posixpath.dirname(each) for each in source.folders if posixpath.basename(each) == "skills")
    plugin = next(shelves, source.skill or "") if source.plugin is None else source.plugin
    return _PLUGIN_ROOT.sub(" " + posixpath.relpath(f"/{plugin}", f"/{source.folders[0]}"), text)


def _lines_with(content: bytes, words: Sequence[str]) -> list[str]:
    whole, starts = content.lower(), set()
    for word in map(str.encode, words):
        end = 0
        while (at := whole.find(word, end)) >= 0:
            end = whole.find(b"\n", at) + 1 or len(whole)
            starts.add((whole.rfind(b"\n", 0, at) + 1, end))
    return [decoded(content[start:end]) for start, end in sorted(starts)]


def _built_on_own_place(content: bytes) -> str:
    """The lines of a script that build a path from where the script lies. Its imports may then start there too."""
    found = _lines_with(content, _OWN_PLACE)
    names: set[str] = set()
    for line in found:  # it grows as we go
        if (assigned := _ASSIGNED.match(line)) and assigned[1] not in names and len(names) < _MOST_NAMES:
            names.add(assigned[1])
            uses = re.compile(rf"\b{assigned[1]}\b").search
            found += filter(uses, _lines_with(content, [assigned[1].lower()]))
    imports = _lines_with(content, ["import "]) if any("sys.path" in each for each in found) else []
    return "\n".join(found + imports)


def _mentions(text: str, is_script: bool) -> set[str]:
    return {*references.mentions_in(text), *references.unusual_paths(text), *references.modules_in(text, is_script)}


def _places(source: Source, mentions: Iterable[str], starts: Sequence[str]) -> Iterator[str]:
    """The files and folders. A pattern or a folder that takes in whole skills tells where skills lie, and no more."""
    tree = source.tree
    for path in {mention.removeprefix("*/") for mention in mentions}:
        if not references.may_exist(tree, path) or ("*" in path and not re.match(r"\.\./|[^*]*\w/", path)):
            continue
        found = [each for start in starts for each in matches(tree, start, path)]
        if installed := references.INSTALLED.search(path):
            found += [each for shelf in source.shelves for each in matches(tree, shelf, installed[1])]
        for place in set(found).difference(source.folders):
            files = [place] if "*" in path and tree.is_file(place) else tree.walk(place)
            if not any(file.endswith(SKILL_FILE) for file in files):
                yield place


@per_tree
def _instructions(tree: Tree, skill: str) -> set[str]:
    starts = (path for path in files_at(tree, skill) if not is_for_people(path, skill))
    return set(closure(starts, lambda path: named_in(tree, path, skill) if path.endswith((*PROSE, *SCRIPTS)) else ()))
