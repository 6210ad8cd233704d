"""YAML as `claude plugin eval` reads it: version 1.2, where `yes`, `12:30` and `2026-01-31` are text."""

import re
from functools import cache
from typing import TYPE_CHECKING

from eval_regression.files import parse_text, parse_yaml, split_frontmatter
from eval_regression.suite.fields import Fields
from eval_regression.tree import Tree

if TYPE_CHECKING:
    import yaml

_PLAIN_VALUES = {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?",
    "merge": "<<",
}


def read_yaml(tree: Tree, path: str) -> Fields:
    return _fields(parse_text(tree.read(path), path), path)


def read_markdown(tree: Tree, path: str) -> tuple[Fields, str]:
    """The frontmatter and the body."""
    header, body = split_frontmatter(parse_text(tree.read(path), path))
    return _fields("\n" + header, path), body.strip()  # the blank line stands for `---`, so line numbers hold


def _fields(text: str, path: str) -> Fields:
    import yaml

    if parse_yaml(text, path, unique_keys=True) is None:  # also reports bad syntax and oversized documents
        return Fields({}, f"{path}: it")
    return Fields.of(yaml.load(text, _loader()), f"{path}: it")


@cache
def _loader() -> "type[yaml.SafeLoader]":
    import yaml

    resolvers = [(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{form})$")) for tag, form in _PLAIN_VALUES.items()]
    base = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return type("Loader", (base,), {"yaml_implicit_resolvers": {None: resolvers}})
