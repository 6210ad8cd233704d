"""The `corpus:` section of the config file."""

from dataclasses import dataclass

from eval_regression.config import CONFIG_FILE, parse_config
from eval_regression.errors import InputError
from eval_regression.tree import Tree, inside


@dataclass(frozen=True)
class Settings:
    index: str | None = None
    required_categories: tuple[str, ...] = ()
    required_scenarios: tuple[str, ...] = ()
    strict_ids: bool = False


def read_settings(tree: Tree) -> Settings:
    """Read from a tree, not from disk: a comparison needs the old commit's settings too."""
    values = parse_config(tree.read(CONFIG_FILE), "corpus") if tree.is_file(CONFIG_FILE) else {}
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
    return Settings(index and inside(index), required[0], required[1], strict_ids)


def _tags(name: str, value: object) -> tuple[str, ...]:
    if value is None:
        return ()
    if not isinstance(value, list) or not all(isinstance(tag, str) for tag in value):
        raise _invalid(name, "a list of tags, such as [failure, ambiguity]")
    return tuple(value)


def _invalid(name: str, wanted: str) -> InputError:
    return InputError(f'{CONFIG_FILE}: "{name}" under "corpus" is not valid; make it {wanted}')
