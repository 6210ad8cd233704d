"""How much a version makes the model read."""

from collections.abc import Iterable
from dataclasses import dataclass

from eval_regression.edit.changes import always_loaded
from eval_regression.edit.programs import is_invocable
from eval_regression.edit.reach import listing
from eval_regression.edit.rules import instruction_files
from eval_regression.files import decoded, split_frontmatter
from eval_regression.versions import project
from eval_regression.versions.frontmatter import read_frontmatter
from eval_regression.versions.version import Version

_BYTES_PER_TOKEN = 4


@dataclass(frozen=True)
class Weight:
    """In estimated tokens. A file that the text only points to is in neither, since the model may never open it."""

    always: int
    """In every conversation: descriptions, or a project's memory."""
    loaded: int
    """Once the target is used, or a project's rules for some paths apply."""


@dataclass(frozen=True)
class Weights:
    old: Weight
    new: Weight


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
    return round(sum(len(text.replace("\r\n", "\n").strip().encode()) for text in texts) / _BYTES_PER_TOKEN)
