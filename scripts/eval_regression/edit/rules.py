"""What a version makes the model read: its weight, and its rules, which are files, sections, paragraphs or items."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from eval_regression.edit.changes import always_loaded, as_tree, files_in_reach
from eval_regression.edit.findings import Weight
from eval_regression.edit.parts import Edit, blocks, split_lines
from eval_regression.edit.pointers import named_in
from eval_regression.edit.programs import is_invocable
from eval_regression.edit.reach import listing
from eval_regression.edit.references import EVERYDAY
from eval_regression.files import PROSE, decoded, is_binary, split_frontmatter
from eval_regression.suite.layout import SKILL_FILE
from eval_regression.tree import StagedPath, is_within
from eval_regression.versions import project
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.version import Version

_LOADED_BY_A_PLUGIN = ("agents/", "commands/")
_HEADING = re.compile(r" {0,3}(?P<marks>#{1,6})\s.*|[^\n]+\n(?P<line>=|-)(?P=line){2,}", re.DOTALL)
_NO_HEADING = 7


@dataclass(frozen=True)
class Rule:
    path: StagedPath
    start: int
    """From 1, and inclusive like `end`."""
    end: int
    text: str
    parts: tuple["Rule", ...] = ()
    """A section has two or more."""

    @property
    def leaves(self) -> list["Rule"]:
        return [leaf for part in self.parts for leaf in part.leaves] or [self]


def find_rules(version: Version) -> list[Rule]:
    return [rule for path in instruction_files(version) for rule in _file_rules(version, path)]


def single_rules(version: Version) -> list[Rule]:
    files = (_blocks(path, split_lines(version.files[path].content)) for path in instruction_files(version))
    return [block for own in files for block in own if _level(block) == _NO_HEADING]


def changed_rules(edit: Edit) -> list[Rule]:
    """The outermost rules that hold nothing but paragraphs and list items which the edit wrote or changed."""
    written = [part.hunk for part in edit.parts if part.hunk.new]

    def is_changed(leaf: Rule) -> bool:
        return any(it.path == leaf.path and it.new.start < leaf.end and leaf.start <= it.new.stop for it in written)

    return list(_outermost(find_rules(edit.new), lambda rule: all(map(is_changed, rule.leaves))))


def without_rule(version: Version, rule: Rule) -> Version:
    """The file itself always stays, so that whatever points to it still resolves."""
    file = version.files[rule.path]
    lines = split_lines(file.content)
    content = b"".join([*lines[: rule.start - 1], *lines[rule.end :]])
    return replace(version, files={**version.files, rule.path: replace(file, content=content)})


def instruction_files(version: Version) -> list[str]:
    """What Claude Code loads for the target, then the prose files that those name, and so on."""
    tree, root, keys = as_tree(version), version.root, version.keys
    if version.form == project.NAME:  # its skills, agents and commands are targets of their own
        loaded = [*always_loaded(version), *project.configuration_files(tree)]
        named = (version.repository_path(path) for path in sorted(files_in_reach(version, None)))
        found = [*loaded, *(path for path in named if not EVERYDAY.fullmatch(posixpath.basename(path)))]
        found = [path for path in found if not keys[path].startswith(("skills/", *_LOADED_BY_A_PLUGIN))]
    else:
        skills = [posixpath.join(folder, SKILL_FILE) for folder in version.skills]
        mains = [path for path in ([version.target] if version.form else skills) if is_within(path, version.target)]
        if not version.target and SKILL_FILE not in version.files:
            mains += [path for path in version.files if path.startswith(_LOADED_BY_A_PLUGIN)]
        found = [version.repository_path(path) for path in mains if path in version.files]
        for source in (path for path in found if path.lower().endswith(PROSE)):  # it grows as we go
            named = (path for path in named_in(tree, source, root) if posixpath.basename(path) != SKILL_FILE)
            found += [path for path in named if path not in found]
    prose = (path for path in found if path.lower().endswith(PROSE) and not is_binary(tree.read(path)))
    return [keys[path] for path in dict.fromkeys(prose)]


def _file_rules(version: Version, path: str) -> Iterator[Rule]:
    lines = split_lines(version.files[path].content)
    rules = list(_sections(lines, list(_blocks(path, lines))))
    if rules:
        whole = _cut(path, lines, rules[0].start, rules[-1].end, rules)
        # A skill without its whole body is no test of any one rule.
        is_main = path == version.target or posixpath.basename(path) in (SKILL_FILE, *project.INSTRUCTIONS)
        rules = list(whole.parts or rules) if is_main else [whole]
    # A `---` line that moved to the top would turn text into frontmatter, and the skill might not load.
    return _outermost(rules, lambda rule: _header(without_rule(version, rule), path) == _header(version, path))


def _header(version: Version, path: str) -> str:
    return split_frontmatter(decoded(version.files[path].content))[0]


def _blocks(path: str, lines: Sequence[bytes]) -> Iterator[Rule]:
    text = decoded(b"".join(lines))
    _, body = split_frontmatter(text)
    above = text.count("\n") - body.count("\n") if body else len(lines)
    for block in blocks(lines[above:]):
        numbers = [above + index + 1 for index in block if lines[above + index].strip()]
        if numbers and re.search(r"\w", (rule := _cut(path, lines, numbers[0], numbers[-1])).text):
            yield rule


def _sections(lines: Sequence[bytes], pieces: Sequence[Rule]) -> Iterator[Rule]:
    """Gather what stands under each heading. A heading with nothing under it is no rule."""
    levels = [_level(piece) for piece in pieces]
    start = 0
    while start < len(pieces):
        stop = next((index for index in range(start + 1, len(pieces)) if levels[index] <= levels[start]), len(pieces))
        first = pieces[start]
        if levels[start] == _NO_HEADING:
            yield first
        elif parts := list(_sections(lines, pieces[start + 1 : stop])):
            yield _cut(first.path, lines, first.start, parts[-1].end, parts)
        start = stop


def _cut(path: str, lines: Sequence[bytes], start: int, end: int, parts: Sequence[Rule] = ()) -> Rule:
    """A section of one part takes that part's place, which saves trying nearly the same mutant twice."""
    text = decoded(b"".join(lines[start - 1 : end])).rstrip()
    return Rule(path, start, end, text, parts[0].parts if len(parts) == 1 else tuple(parts))


def _level(block: Rule) -> int:
    heading = _HEADING.fullmatch(block.text)
    if heading is None:
        return _NO_HEADING
    return len(heading["marks"]) if heading["marks"] else 1 + (heading["line"] == "-")


def _outermost(rules: Sequence[Rule], wanted: Callable[[Rule], bool]) -> Iterator[Rule]:
    for rule in rules:
        if wanted(rule):
            yield replace(rule, parts=tuple(_outermost(rule.parts, wanted)))
        else:
            yield from _outermost(rule.parts, wanted)


BYTES_PER_TOKEN = 4


def weigh(version: Version) -> Weight:
    files = {version.repository_path(key): version.files[key].content for key in instruction_files(version)}
    if version.form == project.NAME:
        memory = always_loaded(version)
        always = [_body(files[path]) for path in files if path in memory]
        loaded = [files[path] for path in files if path not in memory and project.is_configuration(path)]
    else:
        own = version.repository_path(version.target)
        loaded = [files[path] for path in files if path == own or is_invocable(path)]
        offered = (each for each in loaded if read_frontmatter(each).value("disable-model-invocation") != "true")
        always = [text for each in offered for text in listing(each)]
    return Weight(_tokens(always), _tokens(map(_body, loaded)))


def _body(content: bytes) -> str:
    return split_frontmatter(decoded(content))[1]


def _tokens(texts: Iterable[str]) -> int:
    return round(sum(len(text.replace("\r\n", "\n").strip().encode()) for text in texts) / BYTES_PER_TOKEN)
