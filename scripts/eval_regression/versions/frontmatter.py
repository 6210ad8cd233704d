"""A Markdown file's frontmatter, as Claude Code reads it.

Claude Code parses it as YAML 1.2. If that fails, it quotes the values that look troublesome and tries once more.
If that fails too, the file has no settings. tests/versions/test_frontmatter.py holds these rules against the binary.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from textwrap import dedent
from typing import Any

from eval_regression.files import decoded

# The header ends at the next three dashes, even in the middle of a line.
_HEADER = re.compile(r"---[^\S\n]*\n(.*?)---", re.DOTALL)
_TROUBLESOME = re.compile(r"""^([a-zA-Z_-]+): +(?!".*"$|'.*'$| )(.*(?:[][{}*&#!|>%@`]|: ).*)$""", re.MULTILINE)
_FIRST_LINE = 2
_STAND_INS = (
    (r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]", " "),
    (r"(?m)^[ \t]+$", ""),
    (r"(?<=\S)[ \t]+", " "),
    (r"(?<=\S)\?", "\N{FULLWIDTH QUESTION MARK}"),
)
"""PyYAML refuses these control characters, tabs and question marks, where Claude Code's parser takes them."""


@dataclass(frozen=True)
class Setting:
    value: str
    """Without its layout, so good for comparing and not for showing. Empty for null."""
    is_scalar: bool
    line: int = field(compare=False)
    source: str = field(compare=False)
    """As YAML of its own."""


@dataclass(frozen=True)
class Frontmatter:
    settings: Mapping[str, Setting] = field(default_factory=dict)
    problem: str = ""
    """Why Claude Code finds no settings, with the remedy."""
    line: int = 1
    length: int = 0

    def key_at(self, line: int) -> str:
        return max(((each.line, key) for key, each in self.settings.items() if each.line <= line), default=(0, ""))[1]

    def value(self, key: str) -> str:
        return self.settings[key].value if key in self.settings else ""

    def meaning(self, key: str) -> str:
        """Like `value`, but in a list or a mapping the indentation counts."""
        setting = self.settings.get(key)
        return dedent(setting.source).strip() if setting and not setting.is_scalar else self.value(key)


def read_frontmatter(content: bytes) -> Frontmatter:
    text = decoded(content)
    if header := _HEADER.match(text):
        return _read_header(header[1], cut_short=not header[1].endswith("\n"))
    if text.partition("\n")[0].rstrip() == "---":
        return Frontmatter(problem="its frontmatter never ends; close it with a line of ---")
    return Frontmatter(problem="it does not start with frontmatter; make --- its very first line, and save it as UTF-8")


@lru_cache(maxsize=1024)  # selection, the cache key and the checks each read the same few
def _read_header(header: str, cut_short: bool) -> Frontmatter:
    quoted = _TROUBLESOME.sub(lambda line: f"{line[1]}: {json.dumps(line[2], ensure_ascii=False)}", header)
    first = _parse(header)
    found = _parse(re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), quoted)) if first.problem else first
    if cut_short and (found.problem or "description" not in found.settings):
        problem = "its frontmatter ends at the --- inside this line; write that another way"
        return Frontmatter(problem=problem, line=_FIRST_LINE + header.count("\n"))
    return first if found.problem else found


def _parse(header: str) -> Frontmatter:
    import yaml

    for pattern, stand_in in _STAND_INS:
        header = re.sub(pattern, stand_in, header)
    try:
        top = yaml.compose(header, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "end of stream" in str(error.problem) else error.problem_mark
        return _invalid(str(error.problem), mark.line if mark else 0)
    except RecursionError:
        return _invalid("it is nested too deeply", 0)
    settings = {}
    for key, node in top.value if isinstance(top, yaml.MappingNode) else ():
        source = header[node.start_mark.index : node.end_mark.index]
        # YAML 1.2 wants every further line of a quoted or bracketed value indented, and PyYAML does not.
        if source.startswith(tuple("\"'[{")) and (flush := re.search(r"\n[^\s\]}#]", source)):
            return _invalid("this line is not indented", node.start_mark.line + source.count("\n", 0, flush.end()))
        settings[str(key.value)] = _setting(node, source, _FIRST_LINE + key.start_mark.line)
    return Frontmatter(settings, length=_FIRST_LINE + header.count("\n"))


def _setting(node: Any, source: str, line: int) -> Setting:
    is_scalar = isinstance(node.value, str)
    text = "" if node.tag.endswith(":null") else node.value if is_scalar else source
    return Setting(" ".join(text.split()), is_scalar, line, " " * node.start_mark.column + source)


def _invalid(detail: str, line: int) -> Frontmatter:
    remedy = "put the whole value in quotes, or indent it below a >"
    return Frontmatter(problem=f"its frontmatter is not valid YAML ({detail}); {remedy}", line=_FIRST_LINE + line)
