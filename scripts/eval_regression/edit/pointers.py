"""What a target points at: the files that it names by a path or an import which resolves from where it really runs.

This is the evidence on which a target is selected. What its trials are given is more generous; see `reach.py`.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence

from eval_regression.edit import references
from eval_regression.edit.reach import Also, Step, active_files, files_at, named_by, offered_files, reach, unnamed_files
from eval_regression.edit.references import Source, matches
from eval_regression.files import PROSE
from eval_regression.suite.layout import PLUGIN_FILE, PROJECT, SKILL_FILE
from eval_regression.tree import Tree, is_within, per_tree, relative

_PLUGIN_ROOT = re.compile(r"(?:\$|<|\{|%)[\w{ -]{0,20}plugin[ _-]?(?:root|dir)[^/\\\s]{0,20}", re.IGNORECASE)
_FINDS_ITSELF = ("__file__", "__dirname", "import.meta", "BASH_SOURCE", "dirname", "PSScriptRoot", "sys.path")
WAYS_OUT = ("../", "..\\", "/skills/", *(f"plugin{gap}{end}" for gap in ("", *" _-") for end in ("root", "dir")))
WAYS_OUT += tuple(word.lower() for word in _FINDS_ITSELF)
"""Outside a project, a skill's file can point beyond the skill only with one of these, in any case."""

_FOR_PEOPLE = re.compile(
    r"(^|/)(readme|changelog|changes|license|licence|notice|contributing|code_of_conduct)(\.[a-z.-]+)?$"
    r"|(^|/)\.(gitignore|gitattributes|editorconfig)$|^(docs?|tests?|\.github)(/|$)",
    re.IGNORECASE,
)
_PROJECT_SKILL = re.compile(r"(?:(.*)/)?\.[\w-]+/skills/[^/]+")


def pointed(tree: Tree, path: str, root: str, also: Also) -> dict[str, Step]:
    """The own files of the target at `path`, and what they point at, nearest first.

    What a plugin loads for every skill, such as a hook, belongs to the plugin alone.
    """
    if root == PROJECT:
        return reach(tree, path, root, also)  # a project's reach is strict already
    main = path if tree.is_file(path) else posixpath.join(path, SKILL_FILE)
    mains = offered_files(tree, root) if path == root else [main] if tree.is_file(main) else []
    shared = pointed_by_plugin(tree, root) if path == root else {}
    return shared | unnamed_files(tree, mains, root, also) | _followed(tree, mains, root, Step())


@per_tree
def pointed_by_plugin(tree: Tree, root: str) -> dict[str, Step]:
    """What is loaded whichever skill is in use, and what that points at."""
    return _followed(tree, active_files(tree, root), root, Step("loaded with the plugin"))


def _followed(tree: Tree, starts: Sequence[str], root: str, step: Step) -> dict[str, Step]:
    skills = [posixpath.dirname(each) for each in starts if posixpath.basename(each) == SKILL_FILE]
    own = dict.fromkeys(file for skill in skills for file in files_at(tree, skill))
    found = dict.fromkeys([*starts, *own], step)
    pending = list(found)
    for file in pending:  # it grows as we go
        further = [each for each in pointers(tree, file, "leaving" if file in own else "") if each not in found]
        if further and (file not in own or is_instruction(tree, file, root)):
            found |= dict.fromkeys(further, Step("named by", file))
            # Another skill answers for what it names itself.
            pending += (each for each in further if posixpath.basename(each) != SKILL_FILE)
    return found


def is_for_people(path: str, root: str) -> bool:
    """Whether the file's name says that it is for the authors. One that instructions point at is not."""
    return bool(_FOR_PEOPLE.search(relative(path, root) if is_within(path, root) else path))


def is_instruction(tree: Tree, path: str, root: str) -> bool:
    """Whether one of a target's own files may reach a model. A skill's README does only if the skill leads to it."""
    skill = Source(tree, path).skill
    return not is_for_people(path, root) or (skill is not None and path in _instructions(tree, skill))


def project_of(skill: str) -> str | None:
    """The folder in which a skill such as `.claude/skills/ship` runs. Any other is installed elsewhere."""
    match = _PROJECT_SKILL.fullmatch(skill)
    return match and (match[1] or "")


@per_tree
def pointers(tree: Tree, path: str, only_leaving: str = "") -> list[str]:
    """The files that one file points at. With `only_leaving`, those inside its own skill may be left out."""
    source = Source(tree, path)
    if not (path.endswith((*PROSE, ".json")) or source.is_script):
        return []
    text, project = source.text, None if source.skill is None else project_of(source.skill)
    if only_leaving and project is None:
        pieces = [text] if source.is_script else text.split("\n")
        text = "\n".join(each for each in pieces if any(map(each.lower().__contains__, WAYS_OUT)))
    places = set(_places(source, _with_plugin_root(source, text), project)) - set(source.folders) if text else ()
    return sorted({file for place in places for file in files_at(tree, place)})


def named_in(tree: Tree, path: str, root: str) -> list[str]:
    """What one text points at, and the files of its own skill that it only calls by their name."""
    if root == PROJECT:
        return list(named_by(tree, path, root))
    source = Source(tree, path)
    names = set(map(posixpath.basename, source.mentions))
    own = () if source.skill is None else files_at(tree, source.skill)
    return sorted({*pointers(tree, path), *(each for each in own if posixpath.basename(each) in names)})


def _with_plugin_root(source: Source, text: str) -> str:
    shelves = (posixpath.dirname(each) for each in source.folders if posixpath.basename(each) == "skills")
    plugin = next(shelves, source.skill or "") if source.plugin is None else source.plugin
    return _PLUGIN_ROOT.sub(" " + posixpath.relpath(f"/{plugin}", f"/{source.folders[0]}"), text)


def _places(source: Source, text: str, project: str | None) -> Iterator[str]:
    tree, is_manifest = source.tree, source.path.endswith(PLUGIN_FILE)
    near = {source.folders[0], source.skill, source.plugin if is_manifest else None}
    # A script that finds its own folder may go up from there in ways that no pattern shows.
    climbs = source.is_script and any(word in text for word in _FINDS_ITSELF)
    far = [each for each in source.folders if is_within(each, source.plugin or "")] if climbs else []
    modules = references.modules_in(text, source.is_script)
    for mention in {*references.mentions_in(text), *references.unusual_paths(text), *modules}:
        path = mention.removeprefix("*/")
        if not references.may_exist(tree, path) or ("*" in path and not re.match(r"\.\./|[^*]*\w/", path)):
            continue
        found = [each for start in near if start is not None for each in matches(tree, start, path)]
        if installed := references.INSTALLED.search(path):
            found += [each for shelf in source.shelves for each in matches(tree, shelf, installed[1])]
        if project is not None:  # a folder such as `src/` is where the user works
            found += (each for each in matches(tree, project, path) if "*" not in path and tree.is_file(each))
        if mention != path or mention in modules:
            found += (each for start in far for each in matches(tree, start, path) if not is_for_people(each, start))
        is_placeholder = "*/" in path and "*/" not in text  # as in `../<name>/SKILL.md`, which means no one skill
        yield from (each for each in found if not (is_placeholder and Source(tree, f"{each}/").skill is not None))


@per_tree
def _instructions(tree: Tree, skill: str) -> set[str]:
    """The files of a skill that are not for people, and those that they lead to."""
    found = [path for path in files_at(tree, skill) if not is_for_people(path, skill)]
    for path in found:  # it grows as we go
        found += set(named_in(tree, path, skill) if path.endswith(PROSE) else ()) - set(found)
    return set(found)
