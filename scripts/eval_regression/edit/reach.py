"""The files that can change what the agent does, and so are staged and cached by. A file in doubt is in reach."""

import posixpath
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from eval_regression.collecting import closure
from eval_regression.config import load_config
from eval_regression.edit import references
from eval_regression.edit.references import EVERYDAY, SCRIPTS, Source, located, matches
from eval_regression.files import PROSE, decoded, split_frontmatter
from eval_regression.messages import InputError
from eval_regression.suite.discover import find_skills
from eval_regression.suite.layout import PLUGIN_FILE, PROJECT, SKILL_FILE, is_plugin, subjects_named
from eval_regression.tree import Tree, inside, is_within, per_tree
from eval_regression.versions import project
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.git import GitTree
from eval_regression.versions.project import MEMORY_FILES, SETTINGS
from eval_regression.versions.withheld import is_withheld

Also = Mapping[str, tuple[str, ...]]
"""Patterns of files that no text names, by the path or folder name of the skill that reads them; "" is every skill."""


@per_tree
def configured(tree: Tree) -> Also:
    """The `reach` setting, by skill. A plain list is for every skill, and stands under the empty name."""
    file, values = load_config(tree.is_file, tree.read)
    value, path = values.get("reach") or {}, partial(_path, file)
    by_skill = value if isinstance(value, dict) else {"": value}
    listed = {str(name).strip("/"): each if isinstance(each, list) else [each] for name, each in by_skill.items()}
    return {_owner(tree, path(name)): tuple(map(path, paths)) for name, paths in listed.items()}


def unnamed(now: Tree) -> Also:
    settings, seen = configured(now), now.read_in_trials if isinstance(now, GitTree) else {}
    return {owner: (*settings.get(owner, ()), *seen.get(owner, ())) for owner in (*settings, *seen)}


def idle_reach(before: Tree, now: Tree) -> Iterator[str]:
    file = load_config(now.is_file, now.read).file
    for owner, patterns in configured(now).items():
        if owner != PROJECT and now.resolve(owner) is None and not subjects_named(now, owner):
            yield f"{file}: reach: no skill is called {owner}; give the name of its folder."
        for pattern in patterns:
            if not (matches(now, "", pattern) or matches(before, "", pattern)):
                yield f"{file}: reach: no file matches {pattern}; list paths as in [data/, shared/*.md]."


def _owner(tree: Tree, name: str) -> str:
    return PROJECT if name == project.NAME and not subjects_named(tree, name) else name


def _path(file: str, written: object) -> str:
    if not isinstance(written, str) or (path := inside(written.replace("\\", "/"))) is None:
        raise InputError(f"{file}: reach: expected paths from the repository's top, such as [data/, shared/*.md]")
    return path


OWN_FOLDER, NAMED = "in the folder of", "named by"
_REFERENCES = {
    OWN_FOLDER: references.own_folder,
    NAMED: references.paths,
    "called by": references.commands,
    "imported by": references.imports,
    "beside the script": references.beside_a_script,
}
"""How a file can refer to others. The words stand between the two in a reason: "tone.md, named by guide.md"."""
_ACTIVE_FOLDERS = ("hooks", "agents", "bin", "monitors", "output-styles")
ACTIVE_PARTS = (PLUGIN_FILE, *_ACTIVE_FOLDERS, "settings.json", ".mcp.json", ".lsp.json")
"""Claude Code loads these with a plugin, whichever skill is in use."""
_LISTED = ("name", "description", "when_to_use", "disable-model-invocation", "paths")


@dataclass(frozen=True)
class Way:
    wording: str = ""
    source: str = ""


def reach(tree: Tree, path: str, root: str, also: Also) -> dict[str, Way]:
    """All that the target at `path` reaches when `root` is loaded, nearest first."""
    pending = deque((file, step, True) for file, step in _starts(tree, path, root, also))
    reached: dict[str, Way] = {}
    followed = set()
    while pending:
        file, step, follow = pending.popleft()
        reached.setdefault(file, step)
        if follow and file not in followed:
            followed.add(file)
            for each, (wording, onward) in named_by(tree, file, PROJECT if root == PROJECT else "").items():
                if each not in followed:
                    pending.append((each, Way(wording, file), onward))
    return reached


@per_tree
def named_by(tree: Tree, path: str, root: str = "") -> dict[str, tuple[str, bool]]:
    """The files that one file refers to: how, and whether the agent would go on to what they name."""
    source = Source(tree, path)
    found: dict[str, tuple[str, bool]] = {}
    in_a_project = {OWN_FOLDER: references.own_folder, "imported by": memory_imports, NAMED: project_files}
    for wording, find in (in_a_project if root == PROJECT else _REFERENCES).items():
        for place in sorted(set(find(source))):
            for file in files_at(tree, place):
                first, onward = found.get(file, (wording, False))
                found[file] = first, onward or _leads_on(source, file, by_name=file == place)
    return found


@per_tree
def files_at(tree: Tree, place: str) -> list[str]:
    """The file, or those in the folder, that an agent may be given."""
    return [path for path in ([place] if tree.is_file(place) else tree.walk(place)) if not is_withheld(tree, path)]


def active_files(tree: Tree, root: str) -> list[str]:
    if root == PROJECT:
        return project.configuration_files(tree)
    parts = ACTIVE_PARTS if is_plugin(tree, root) else ()
    return [file for part in parts for file in files_at(tree, posixpath.join(root, part))]


@per_tree
def offered_files(tree: Tree, root: str) -> list[str]:
    """The skills and commands among which the agent chooses when `root` is loaded."""
    if tree.is_file(root):
        return [root]
    skills = [posixpath.join(folder, SKILL_FILE) for folder in find_skills(tree, root)]
    return skills + files_at(tree, posixpath.join(root, "commands"))


def listing(content: bytes) -> list[str]:
    """What the agent knows of a skill or a command before it calls it."""
    header = read_frontmatter(content)
    # Without a description, Claude Code shows the first line of the text.
    first = "" if header.value("description") else split_frontmatter(decoded(content))[1].strip().partition("\n")[0]
    return [first, *map(header.value, _LISTED)]


def _starts(tree: Tree, path: str, root: str, also: Also) -> Iterator[tuple[str, Way]]:
    main = path if tree.is_file(path) else posixpath.join(path, SKILL_FILE)
    own = offered_files(tree, root) if path == root else [main] if tree.is_file(main) else []
    yield from ((file, Way()) for file in own)
    loaded = Way() if path == PROJECT else Way(f"loaded with the {project.NAME if root == PROJECT else 'plugin'}")
    yield from ((file, loaded) for file in active_files(tree, root))
    if root == PROJECT:  # any of them may be handed a part of the work
        yield from ((file, loaded) for file in (*files_at(tree, f"{root}/agents"), *offered_files(tree, root)))
    yield from unnamed_files(tree, own, root, also).items()


def unnamed_files(tree: Tree, mains: Iterable[str], root: str, also: Also) -> dict[str, Way]:
    owners = {"", root, *(name for file in mains for name in _names_of(file))}
    patterns = sorted({pattern for owner in owners for pattern in also.get(owner, ())})
    places = (place for pattern in patterns for place in references.matches(tree, "", pattern))
    return {file: Way("read though nothing names it") for place in places for file in files_at(tree, place)}


def _names_of(main: str) -> tuple[str, str]:
    path = main.removesuffix(SKILL_FILE).rstrip("/")
    return path, posixpath.basename(path).removesuffix(".md")


def _leads_on(source: Source, file: str, by_name: bool) -> bool:
    """A README lists everything, so it counts as a way further only where the text points at that very file."""
    name = posixpath.basename(file)
    if name == SKILL_FILE or not EVERYDAY.fullmatch(name):
        return True
    is_near = is_within(file, source.folders[0] if source.skill is None else source.skill)
    return by_name and (is_near or references.gives_the_way_to(source, file))


_CODE = re.compile(r"^ {0,3}(`{3,}|~{3,}).*?^ {0,3}\1|`[^`\n]+`", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"(?<![^\s*_~>\[])@(?:\"([^\"\n]+)\"|((?:\\ |[^\s#*\]])+))")
_PROMPT = re.compile(r"(^|/)\.claude/(commands|agents|skills)/.+\.md$")
_PROSE = (*PROSE, ".rst")


def memory_imports(source: Source) -> Iterator[str]:
    """`@docs/style.md`. Emphasis, a link or a quote around it makes no difference.

    In a memory file, it starts from that file's folder, and does not count inside code. The text of a command, an agent
    or a skill is a prompt, where it counts anywhere and may also start from the top of the repository.
    """
    is_prompt = _PROMPT.search(source.path)
    for quoted, bare in _IMPORT.findall(source.text if is_prompt else _CODE.sub(" ", source.text)):
        spellings = (quoted or bare.replace("\\ ", " "), bare.rstrip(".,;:!?)_~`"))
        starts = source.folders if is_prompt else source.folders[:1]
        paths = (inside(posixpath.join(start, each)) for start in starts for each in spellings)
        yield from {path for path in paths if path and source.tree.is_file(path)}


def project_files(source: Source) -> Iterator[str]:
    """Further instructions, or a hook's programs. The code that a text mentions is what the agent works on."""
    is_text = source.path.endswith(_PROSE)
    hooks = read_frontmatter(source.text.encode()).value("hooks") if is_text else ""
    for mention in source.mentions if is_text or source.is_script or source.path == SETTINGS else ():
        is_hook = source.path == SETTINGS or posixpath.basename(mention) in hooks
        for path in located(source, mention) if "*" not in mention.removeprefix("*/") else ():
            is_loaded = is_hook or path.endswith(_PROSE if is_text else SCRIPTS)
            if is_within(path, PROJECT) or (is_loaded and source.tree.is_file(path)):
                yield path


def memory_files(tree: Tree) -> list[str]:
    """The files whose text is in every conversation. AGENTS.md is one only where the top has no CLAUDE.md."""
    ours, theirs = ([name, f"{PROJECT}/{name}"] for name in MEMORY_FILES)
    rules = (path for path in tree.walk(f"{PROJECT}/rules") if not read_frontmatter(tree.text(path)).value("paths"))
    starts = (*(ours if any(map(tree.is_file, ours)) else theirs), *rules)
    present = (path for path in starts if path.endswith(".md") and tree.is_file(path))
    return closure(present, lambda path: sorted(memory_imports(Source(tree, path))))
