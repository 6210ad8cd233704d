"""Reading a suite in any format. Its keys tell the format; its name only tells JSON from YAML."""

import re

from eval_regression.errors import InputError
from eval_regression.files import parse_json, parse_yaml
from eval_regression.suite import evals_json, scenarios, triggers
from eval_regression.suite.case_folders.reader import read_case_folders
from eval_regression.suite.fields import Fields, shown
from eval_regression.suite.model import NoCases, Suite
from eval_regression.tree import Tree

_READERS = (
    (scenarios.recognises, scenarios.read),
    (triggers.recognises, triggers.read),
    (evals_json.recognises, evals_json.read),
)


def load_suite(tree: Tree, path: str) -> Suite:
    """The suite in a file, or in a folder of case folders."""
    if tree.is_dir(path):
        return read_case_folders(tree, path)
    top = read_top(tree, path)
    read = next((read for recognises, read in _READERS if recognises(top)), None)
    if read is None:
        raise InputError(f'{path}: no cases found among the keys {shown(list(top.values))}; list them under "evals"')
    try:
        return read(tree, path, top)
    except RecursionError:
        raise InputError(f"{path}: a value is nested too deeply; flatten it") from None


def read_top(tree: Tree, path: str) -> Fields:
    """The file's top-level object. A bare list is the list of cases."""
    data = tree.read(path)
    parse = parse_yaml if path.lower().endswith((".yaml", ".yml")) else parse_json
    document = None if re.fullmatch(rb"(\xef\xbb\xbf)?\s*", data) else parse(data, path, unique_keys=True)
    if document in (None, {}):
        raise NoCases(f"{path}: is empty; add a case with a prompt and an assertion")
    return Fields.of({"evals": document} if isinstance(document, list) else document, f"{path}: the top level")
