"""The `corpus:` section of the config file."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from eval_regression.config import CONFIG_FILE, _settings
from eval_regression.errors import InputError
from eval_regression.files import parse_yaml
from eval_regression.tree import Tree, inside


@dataclass(frozen=True)
class Settings:
    index: str | None = None
    required_categories: tuple[str, ...] = ()
    required_scenarios: tuple[str, ...] = ()
    strict_ids: bool = False
    selection: Mapping[str, object] = field(default_factory=dict)
    """The top-level defaults that decide which cases a run takes."""


def read_settings(tree: Tree) -> Settings:
    """Read from a tree, not from disk: a comparison needs the old commit's settings too."""
    document = parse_yaml(tree.read(CONFIG_FILE), CONFIG_FILE) if tree.is_file(CONFIG_FILE) else None
    config = _settings(document, "the file")
    values = _settings(config.get("corpus"), '"corpus"')
    index, strict_ids = values.pop("index", None), values.pop("strict-ids", False)
    if index is not None and not (isinstance(index, str) and inside(index)):
        raise _invalid("index", "a path inside the repository")
    if not isinstance(strict_ids, bool):
        raise _invalid("strict-ids", "true or false")
    required = [_tags(name, values.pop(name, None)) for name in ("required-categories", "required-scenarios")]
    if values:
        raise InputError(
            f'{CONFIG_FILE}: "corpus" has the unknown setting "{next(iter(values))}"; '
            "use index, required-categories, required-scenarios or strict-ids"
        )
    selection = {name: value for name, value in config.items() if name in ("evals", "case", "tag")}
    return Settings(index and inside(index), required[0], required[1], strict_ids, selection)


def _tags(name: str, value: object) -> tuple[str, ...]:
    if value is None:
        return ()
    if not isinstance(value, list) or not all(isinstance(tag, str) for tag in value):
        raise _invalid(name, "a list of tags, such as [failure, ambiguity]")
    return tuple(value)


def _invalid(name: str, wanted: str) -> InputError:
    return InputError(f'{CONFIG_FILE}: "{name}" under "corpus" is not valid; make it {wanted}')
