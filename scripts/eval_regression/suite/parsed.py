"""A suite file, parsed. Its name only tells JSON from YAML."""

import re
from functools import partial

from eval_regression.files import parse_json, parse_yaml
from eval_regression.suite.fields import Fields
from eval_regression.suite.model import NoCases
from eval_regression.suite.spellings import TEXT_KEYS
from eval_regression.tree import Tree

DATA_SUFFIXES = (".json", ".yaml", ".yml")


def read_top(tree: Tree, path: str) -> Fields:
    """The file's top-level object. A bare list is the list of cases."""
    data = tree.read(path)
    parse = partial(parse_yaml, texts=TEXT_KEYS) if path.lower().endswith((".yaml", ".yml")) else parse_json
    document = None if re.fullmatch(rb"(\xef\xbb\xbf)?\s*", data) else parse(data, path, unique_keys=True)
    if document in (None, {}):
        raise NoCases(f"{path}: is empty; add a case with a prompt and an assertion")
    return Fields.of({"evals": document} if isinstance(document, list) else document, f"{path}: the top level")
