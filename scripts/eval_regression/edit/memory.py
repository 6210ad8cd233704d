"""What a project's configuration brings along."""

import posixpath
import re
from collections.abc import Iterator

from eval_regression.edit.references import SCRIPTS, Source, closure, located
from eval_regression.files import PROSE
from eval_regression.suite.layout import PROJECT
from eval_regression.tree import Tree, inside, is_within
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.project import MEMORY_FILES, SETTINGS

_CODE = re.compile(r"^ {0,3}(`{3,}|~{3,}).*?^ {0,3}\1|`[^`\n]+`", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"(?<![^\s*_~>\[])@(?:\"([^\"\n]+)\"|((?:\\ |[^\s#*\]])+))")
_PROMPT = re.compile(r"(^|/)\.claude/(commands|agents|skills)/.+\.md$")
_PROSE = (*PROSE, ".rst")


def imports(source: Source) -> Iterator[str]:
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


def named_files(source: Source) -> Iterator[str]:
    """Further instructions, or a hook's programs. The code that a text mentions is what the agent works on."""
    is_text = source.path.endswith(_PROSE)
    hooks = read_frontmatter(source.text.encode()).value("hooks") if is_text else ""
    for mention in source.mentions if is_text or source.is_script or source.path == SETTINGS else ():
        is_hook = source.path == SETTINGS or posixpath.basename(mention) in hooks
        for path in located(source, mention) if "*" not in mention.removeprefix("*/") else ():
            is_loaded = is_hook or path.endswith(_PROSE if is_text else SCRIPTS)
            if is_within(path, PROJECT) or (is_loaded and source.tree.is_file(path)):
                yield path


def always_loaded(tree: Tree) -> list[str]:
    """The files whose text is in every conversation. AGENTS.md is one only where the top has no CLAUDE.md."""
    ours, theirs = ([name, f"{PROJECT}/{name}"] for name in MEMORY_FILES)
    rules = (path for path in tree.walk(f"{PROJECT}/rules") if not read_frontmatter(tree.text(path)).value("paths"))
    starts = (*(ours if any(map(tree.is_file, ours)) else theirs), *rules)
    return closure(
        (path for path in starts if path.endswith(".md") and tree.is_file(path)),
        lambda path: sorted(imports(Source(tree, path))),
    )
