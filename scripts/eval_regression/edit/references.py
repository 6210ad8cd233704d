"""The ways in which one file can name another. Each is a function from a `Source` to paths in its tree."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from urllib.parse import unquote

from eval_regression.collecting import by_key
from eval_regression.files import decoded
from eval_regression.suite.discover import find_skills
from eval_regression.suite.layout import PLUGIN_FILE, SKILL_FILE, ancestors, is_plugin, is_skill
from eval_regression.tree import ListedTree, Tree, inside, is_within, per_tree
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.version import plugin_settings, working_settings

SCRIPTS = (".py", ".sh", ".bash", ".zsh", ".js", ".mjs", ".cjs", ".ts", ".mts", ".tsx", ".rb", ".pl", ".ps1", ".php")
_OF_EVERY_PROJECT = "readme|changelog|licen[cs]e|contributing|claude|agents|skill"
EVERYDAY = re.compile(rf"(?i)({_OF_EVERY_PROJECT})(\.[a-z.-]+)?|package\.json|pyproject\.toml")
"""Names that every project has. Said bare, they usually mean a file of the user's own."""

_URL = re.compile(r"\b[a-z]{3,9}://[^\s)>\"'`]+")
_VARIABLE = r"\$\{[^{}\n]{1,80}\}|\$\w+|\{\{?[\w -]{1,40}\}\}?|<[\w -]{1,40}>"
_WORD = re.compile(rf"(?:{_VARIABLE}|[\w./*+~%-])+")
_SPACED = re.compile(r"(?<=[`\"'(<])[^`\"'()<>\n]{1,200}(?=[`\"')>])")
_LINK = re.compile(r"\]\(\s*<?([^)<>\n#?]+?)>?(?:[#?][^)\s]*)?(?:\s+\"[^\"\n]*\")?\s*\)")
_LESS_USUAL = (
    re.compile(_WORD.pattern, re.ASCII),  # Chinese and Japanese put no space around a path
    re.compile(r"(?:\.\./|\$\{\w+\}/)[^\n`]{1,200}?\.[A-Za-z]\w{0,5}?(?![A-Za-z0-9/])"),
    re.compile(r"(?<=`)[^`\n]{1,200}\.[A-Za-z]\w{0,5}(?=`)"),
)
_CHARACTER_CLASS = re.compile(r"\\[sdwSDW][*+]")  # of a regular expression, and no Windows path
_ROOTED = re.compile(r"(?:\*|~)?/(.*)")
INSTALLED = re.compile(r"(?:^|/)\.[\w-]+/skills/(.+)")
_QUOTED = re.compile(r"[\"']([\w.-]{2,80})[\"']")
_PYTHON_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+\(?([\w., \t]+)", re.MULTILINE)
_PYTHON_MODULE = re.compile(r"\s-m\s+([\w.]+)")
_ABOUT_A_SITE = re.compile(r"""["']/\w|(?i:\b(page|path|url|site|route|slug|endpoint)s?\b)|\b(GET|POST|PUT)\b""")
_PAGE = re.compile(r"(?i)(?<!\brun )(?<!\brun `)(?<!\buse )(?<!\buse `)/[\w-]+(?![\w:-])")
_COMMAND = re.compile(
    r"(?<![\w./~*}>:-])/(?:[\w-]+:)?([\w-]+)(?![\w/-])"
    r"|\bskills?(?:\(|:[ \t]*)[\"'`]?([\w-]+)"
    r"|\b(?:invoke|call|load|run|follow|read|use)s?[ \t]+(?:the[ \t]+)?"
    r"(?:[`*\"']*([\w-]+)[`*\"']*(?:'s)?[ \t]+(?:skill|command)|skill[ \t]+[`*\"']*([\w-]+))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Source:
    tree: Tree
    path: str

    @cached_property
    def text(self) -> str:
        content = self.tree.text(self.path)
        if self.path.endswith(PLUGIN_FILE):  # its list of skills loads each of them, but not for the others
            return str({key: value for key, value in working_settings(content).items() if key != "skills"})
        return _without_urls(content)

    @cached_property
    def folders(self) -> list[str]:
        """Those above the file, nearest first. A path in it may start from any of them."""
        return list(ancestors(self.path))

    @cached_property
    def skill(self) -> str | None:
        return next((folder for folder in self.folders if is_skill(self.tree, folder)), None)

    @cached_property
    def plugin(self) -> str | None:
        return next((folder for folder in self.folders if is_plugin(self.tree, folder)), None)

    @cached_property
    def shelves(self) -> list[str]:
        """The folders in which the skills and commands that it could call lie."""
        beside = [] if self.skill is None else [posixpath.dirname(self.skill)]
        homes = self.folders if self.plugin is None else [self.plugin]
        usual = (posixpath.join(home, name) for home in homes for name in ("skills", "commands"))
        return [folder for folder in dict.fromkeys([*beside, *usual]) if self.tree.is_dir(folder)]

    @cached_property
    def mentions(self) -> set[str]:
        return mentions_in(self.text)

    def line_of(self, mention: str) -> int:
        end = mention.rpartition("*")[2]
        return next((number for number, line in enumerate(self.text.split("\n"), 1) if end in unquote(line)), 1)

    @property
    def is_script(self) -> bool:
        return self.path.endswith(SCRIPTS) or self.text.startswith("#!")


def mentions_in(text: str) -> set[str]:
    """All that looks like a path, with `*` for each variable or placeholder."""
    return {*_like_paths(text), *links_in(text)}


def links_in(text: str) -> list[str]:
    return [unquote(link) for link in _LINK.findall(text) if link.strip() and ":" not in link]


def modules_in(text: str, is_script: bool) -> set[str]:
    """As paths: the modules that a text runs or imports, and the names from which a script may build a path."""
    modules = set(_PYTHON_MODULE.findall(text))
    for package, names in _PYTHON_IMPORT.findall(text) if is_script else ():
        modules |= {package, *(f"{package}.{name}" for name in re.findall(r"[\w.]+", names))}
    stems = filter(None, (module.strip(".").replace(".", "/") for module in modules))
    words = _QUOTED.findall(text) if is_script else ()
    return {*(stem + end for stem in stems for end in (".py", "/__init__.py")), *(f"*/{word}" for word in words)}


def own_folder(source: Source) -> Iterator[str]:
    if posixpath.basename(source.path) == SKILL_FILE:
        yield source.folders[0]


def paths(source: Source) -> Iterator[str]:
    """`../_shared/tone.md`, `${CLAUDE_PLUGIN_ROOT}/data/`, `styles/*.md`, a link, or just `tone.md`."""
    for mention in source.mentions:
        yield from located(source, mention) or _by_its_end(source, mention)
    for guess in unusual_paths(source.text) - source.mentions:
        yield from located(source, guess)


def commands(source: Source) -> Iterator[str]:
    """`/notes`, `kit:notes` or "use the notes skill". A bare "see also notes" is none."""
    names = _like_commands(source.text)
    if source.plugin is not None:
        plugin = plugin_settings(source.tree.text(posixpath.join(source.plugin, PLUGIN_FILE))).get("name")
        prefix = re.escape(str(plugin or posixpath.basename(source.plugin)))
        names |= set(re.findall(rf"{prefix}:([\w-]+)", source.text))
    for shelf in source.shelves if names else ():
        for name in names:
            files = (posixpath.join(shelf, name, SKILL_FILE), posixpath.join(shelf, f"{name}.md"))
            yield from filter(source.tree.is_file, files)
    if names and source.plugin is not None:
        declared = _declared_names(source.tree, source.plugin)
        yield from (declared[name] for name in names if name in declared)


def imports(source: Source) -> Iterator[str]:
    """A script's modules, and the parts from which it may build a path, as in `root / "data"`."""
    for module in modules_in(source.text, source.is_script):
        yield from located(source, module)


def beside_a_script(source: Source) -> Iterator[str]:
    """No reading of a script shows all that it loads, so it brings its folder. A plugin's top is too much."""
    folder = source.folders[0]
    if source.is_script and source.skill is None:
        is_top = folder in ("", source.plugin) or any(is_within(shelf, folder) for shelf in source.shelves)
        siblings = filter(source.tree.is_file, source.tree.children(folder))
        yield from (path for path in siblings if path.endswith(SCRIPTS)) if is_top else [folder]


def located(source: Source, mention: str) -> list[str]:
    """What a path means. One that does not say where it starts means the nearest such file."""
    if not may_exist(source.tree, mention):
        return []
    rooted = _ROOTED.fullmatch(mention)
    installed = INSTALLED.search(mention)
    explicit = bool(rooted) or mention.startswith("../")
    path = rooted[1] if rooted else mention
    if mention.startswith("/") and "/" not in path and "." not in path:  # a command, or a page of a site
        return []
    if path.startswith("*/") and "." not in path:  # as in the address `/${account}/ads`
        return []
    if "*" in path and not re.search(r"\w" if explicit else r"^[^*]*\w/", path):
        return []
    found = []
    for folder in source.folders:
        found += [each for each in matches(source.tree, folder, path) if explicit or _is_meant(source, folder, each)]
        if found and not explicit:
            break
    if not found and installed:
        found = [each for shelf in source.shelves for each in matches(source.tree, shelf, installed[1])]
    # To name a folder that the file itself lies in is to say where it is, not to read everything there.
    is_layout = path.endswith("*/") and (installed or path not in source.text)  # as in "skills lie in `skills/<name>/`"
    if is_layout and not set(found).isdisjoint(source.folders):
        return []
    return [each for each in found if each not in source.folders]


def gives_the_way_to(source: Source, file: str) -> bool:
    ways = (each for each in (*source.mentions, *unusual_paths(source.text)) if "/" in each)
    return any(file in located(source, each) for each in ways if each.endswith(posixpath.basename(file)))


def _is_meant(source: Source, start: str, path: str) -> bool:
    """Far from the skill, a folder such as `src/` is where the user works, and no part of the skill."""
    home = source.plugin if source.plugin is not None else posixpath.dirname(source.skill or source.path)
    return is_within(start, home) or source.tree.is_file(path)


def matches(tree: Tree, folder: str, pattern: str) -> list[str]:
    path = inside(posixpath.join(folder, pattern))
    if path is None:
        return []
    if "*" not in path:
        if tree.resolve(path) is not None:
            return [path]
        is_module = pattern.startswith(".") and "/" in pattern  # as in require("../lib/dates")
        stem = path.removesuffix(".js")
        return [stem + suffix for suffix in (*SCRIPTS, ".json") if tree.is_file(stem + suffix)] if is_module else []
    fixed = posixpath.dirname(path.partition("*")[0])
    if "**" in path:
        return [each for each in tree.walk(fixed) if fnmatchcase(each, path.replace("**/", "*"))]
    found = [fixed]
    for part in path[len(fixed) :].strip("/").split("/"):
        found = [each for at in found for each in tree.children(at) if fnmatchcase(posixpath.basename(each), part)]
    return found


def _by_its_end(source: Source, mention: str) -> Iterator[str]:
    """A file that is not where the text has it: "tone.md in the shared folder", "the notes skill's steps.md"."""
    name = posixpath.basename(mention)
    if not may_exist(source.tree, name) or mention.startswith(("/", "../", "~")):
        return
    if not re.fullmatch(r"[\w -]+\.[a-z]\w{0,5}", name):
        return
    end = mention.removeprefix("*/").removeprefix("./")
    lines = " ".join(line for line in source.text.split("\n") if end in line)
    words = set(re.findall(r"[\w-]+", lines))
    named = (posixpath.join(shelf, each) for shelf in source.shelves for each in words if may_exist(source.tree, each))
    for skill in (folder for folder in named if is_skill(source.tree, folder)):
        yield from (path for path in source.tree.walk(skill) if path.endswith(f"/{end}"))
    if source.plugin is not None and not EVERYDAY.fullmatch(name):
        yield from (at for at in _shared_files(source.tree, source.plugin).get(name, ()) if at.endswith(f"/{end}"))


@per_tree
def _shared_files(tree: Tree, plugin: str) -> dict[str, list[str]]:
    skills = set(find_skills(tree, plugin)) - {plugin}
    return by_key((posixpath.basename(path), path) for path in tree.walk(plugin) if skills.isdisjoint(ancestors(path)))


def may_exist(tree: Tree, path: str) -> bool:
    """Most of what looks like a path in a script, such as `self.name`, is the name of nothing in the tree."""
    name = path.removesuffix("/__init__.py").rstrip("/").rpartition("/")[2]
    if "*" in name or name in ("", ".", "..") or not isinstance(tree, ListedTree):
        return True
    return name in tree.names or path.lstrip("*~/").startswith(".")  # require("../lib/dates") leaves the ending out


@per_tree
def _declared_names(tree: Tree, plugin: str) -> dict[str, str]:
    """A plugin's skill may lie anywhere, and its frontmatter may give it another name than its folder's."""
    files = {posixpath.join(folder, SKILL_FILE): folder for folder in find_skills(tree, plugin)}
    return {read_frontmatter(tree.text(file)).value("name") or posixpath.basename(files[file]): file for file in files}


@lru_cache(maxsize=2048)  # most files are the same in both versions
def _without_urls(content: bytes) -> str:
    return "\n".join(_URL.sub(" ", line) if "://" in line else line for line in decoded(content).split("\n"))


@lru_cache(maxsize=2048)
def _like_paths(text: str) -> frozenset[str]:
    text = _CHARACTER_CLASS.sub(" ", text).replace("\\", "/")
    words = {*_WORD.findall(text), *(each for each in _SPACED.findall(text) if " " in each)}
    plain = {_plain(word) for word in words if "/" in word or "." in word}
    return frozenset(word for word in plain if "/" in word or re.search(r"\.\w+$", word))


@lru_cache(maxsize=2048)
def unusual_paths(text: str) -> frozenset[str]:
    """Those with spaces, signs or escapes in them, or with no space around them. Most of these are no path at all."""
    lines = "\n".join(re.sub(r"\\(?=[ _()&'\[\]])", "", line) for line in text.split("\n") if "/" in line)
    words = {word for pattern in _LESS_USUAL for word in pattern.findall(lines) if "/" in word and "." in word}
    return frozenset(_plain(word.replace("?", "*")) for word in words)


@lru_cache(maxsize=2048)
def _like_commands(text: str) -> frozenset[str]:
    """In a line about a site, or in quotes as in JSON, `/pricing` is a page."""
    calling = (line for line in text.split("\n") if "/" in line or "skill" in line.lower() or "command" in line.lower())
    lines = (_PAGE.sub("", line) if _ABOUT_A_SITE.search(line) else line for line in calling)
    return frozenset(name for groups in _COMMAND.findall("\n".join(lines)) for name in groups if name)


def _plain(word: str) -> str:
    word = re.sub(_VARIABLE, "*", unquote(word)).rstrip(".")
    word = re.sub("/+", "/", word)
    return word.strip("*") if word.startswith("*") and not word.startswith("*/") else word
