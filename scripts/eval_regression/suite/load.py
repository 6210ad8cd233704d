"""Reading a suite in any format. Its keys tell the format; its name only tells JSON from YAML."""

from dataclasses import replace

from eval_regression.errors import InputError
from eval_regression.suite import evals_json, scenarios, triggers
from eval_regression.suite.case_folders.reader import read_case_folders
from eval_regression.suite.cases import Source, is_one_case
from eval_regression.suite.fields import read_top, shown
from eval_regression.suite.ignored import by_case, ignored_keys
from eval_regression.suite.model import Format, Suite
from eval_regression.tree import Tree

_READERS = (
    (scenarios.recognises, scenarios.read),
    (triggers.recognises, triggers.read),
    (evals_json.recognises, evals_json.read),
)


def load_suite(tree: Tree, path: str, subject: str | None = None) -> Suite:
    """The suite in a file, or in a folder of case folders. Giving its `subject` may save a search for it."""
    if tree.is_dir(path):
        return read_case_folders(tree, path)
    top = read_top(tree, path)
    read = next((read for recognises, read in _READERS if recognises(top)), None)
    if read is None:
        raise InputError(f'{path}: no cases found among the keys {shown(list(top.values))}; list them under "evals"')
    try:
        source = Source(tree, path, top, subject)
        return _finished(read(source), source)
    except RecursionError:
        raise InputError(f"{path}: a value is nested too deeply; flatten it") from None


def _finished(suite: Suite, source: Source) -> Suite:
    """Add what holds for the whole file. A key at the top that cannot be honoured is missed by every case."""
    is_a_case = suite.format is not Format.SCENARIOS and is_one_case(source.top)
    ignored = [] if is_a_case else list(ignored_keys(source.top, " at the top of the file"))
    missed = tuple(each.sentence for each in ignored if each.matters)
    remarks = [f"{suite.path}: {each.sentence}" for each in ignored if not each.matters]
    return replace(
        suite,
        cases=tuple(replace(case, unhonoured=case.unhonoured + missed) for case in suite.cases)
        if missed
        else suite.cases,
        skill_name=source.skill_name,
        mocks=source.mocks.shared,
        remarks=(*remarks, *by_case(suite.path, source.remarks)),
    )
