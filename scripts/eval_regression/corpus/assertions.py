"""How the assertions of one case changed."""

import json
from collections.abc import Iterator
from dataclasses import replace

from eval_regression.corpus.changes import Change, Kind
from eval_regression.corpus.excuses import Site
from eval_regression.corpus.matching import Matching
from eval_regression.corpus.wording import contrast, describe_edit, is_reformatted, is_tightened, quoted, vocabulary
from eval_regression.suite.assertions import output_assertion
from eval_regression.suite.fields import shown
from eval_regression.suite.model import Assertion, Case

_ALIKE = 0.4


def diff_assertions(old: Case, new: Case, site: Site) -> Iterator[Change]:
    # A case with no assertions is judged against its expected output. That stand-in replaces none that was dropped.
    written = _written(new)
    matching = Matching(old.assertions if len(written) == len(new.assertions) else _written(old), written)
    matching.by_key(lambda assertion: replace(assertion, id=""))
    matching.by_key(lambda assertion: tuple(assertion.text.split()))
    matching.by_key(lambda assertion: assertion.id)
    matching.by_likeness(lambda assertion: vocabulary(assertion.text, assertion.criteria), _ALIKE)
    for before, after in matching.pairs:
        yield from _edits(before, after, site)

    added = matching.added
    for dropped in matching.removed:
        # A ledger from the first release knows a check by the words that it had then.
        key = dropped.hashed_text if dropped.hashed_text and site.record(dropped.hashed_text) else dropped.text
        if added and not site.record(key):
            yield site.change(Kind.ASSERTION_REPLACED, f"Assertion {contrast(dropped.text, added.pop(0).text)}.")
        else:
            yield site.removal(Kind.ASSERTION_DROPPED, f"Assertion {quoted(dropped.text)} is gone.", key)
    for assertion in added:
        yield site.change(Kind.ASSERTION_ADDED, f"Assertion {quoted(assertion.text)} is new.")


def diff_wording(subject: str, old: str, new: str, kind: Kind, site: Site) -> Iterator[Change]:
    """Nothing for white space, a benign change for tightened wording, and otherwise one of `kind`."""
    if is_reformatted(old, new):
        return
    if is_tightened(old, new):
        yield site.change(Kind.REWORDED, f"{subject}, the wording changed: {contrast(old, new)}.")
    else:
        yield site.change(kind, f"{subject}, {describe_edit(old, new)}.")


def _written(case: Case) -> list[Assertion]:
    stand_in = output_assertion(case.expected_output)
    return [assertion for assertion in case.assertions if assertion != stand_in]


def _edits(old: Assertion, new: Assertion, site: Site) -> Iterator[Change]:
    name = f"Assertion {quoted(old.text)}"
    if old.weight != new.weight:
        yield site.change(Kind.ASSERTION_CHANGED, f"{name} had weight {old.weight:g}, and now has {new.weight:g}.")
    if old.turn != new.turn:
        was, now = (f"turn {each.turn}" if each.turn else "no one turn" for each in (old, new))
        yield site.change(Kind.ASSERTION_CHANGED, f"{name} looked at {was}, and now looks at {now}.")

    if (old.kind, old.grader) != (new.kind, new.grader):
        yield site.change(Kind.ASSERTION_CHANGED, f"{name} was decided by {old.kind}, and now is by {new.kind}.")
    elif old.grader:
        yield from _grader_edits(old, new, site)
    elif old.check != new.check:
        texts = (old.text, new.text) if old.text != new.text else (str(old.check), str(new.check))
        yield site.change(Kind.ASSERTION_CHANGED, f"A mechanical check changed: {contrast(*texts)}.")
    elif old.anti_pattern != new.anti_pattern:
        yield site.change(Kind.ASSERTION_CHANGED, f"{name} is inverted, and now reads {quoted(new.text)}.")
    else:
        yield from diff_wording("In an assertion", old.text, new.text, Kind.ASSERTION_CHANGED, site)
        subject = f"In the criteria of {quoted(old.text)}"
        yield from diff_wording(subject, old.criteria, new.criteria, Kind.ASSERTION_CHANGED, site)


def _grader_edits(old: Assertion, new: Assertion, site: Site) -> Iterator[Change]:
    """A judge's criteria are prose. In every other setting, such as a pattern, each character counts."""
    before, after = json.loads(old.criteria), json.loads(new.criteria)
    prose = str(before.pop("criteria", "")), str(after.pop("criteria", ""))
    yield from diff_wording(f"In the grader {old.id}", *prose, Kind.ASSERTION_CHANGED, site)
    for name in before:
        if before[name] != after[name]:
            detail = f"In the grader {old.id}, {name} was {shown(before[name])}, and now is {shown(after[name])}."
            yield site.change(Kind.ASSERTION_CHANGED, detail)
