"""How the cases of one suite changed, and whether the ledger excuses a removal."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from eval_regression.corpus.catalog import Catalog, IndexedSuite, all_tags
from eval_regression.corpus.changes import Change, Kind
from eval_regression.corpus.ledger import Retired, Retirement
from eval_regression.corpus.matching import Matching, contrast, is_tightened, likeness, quoted, rewording, vocabulary
from eval_regression.messages import one_line
from eval_regression.suite.assertions import output_assertion
from eval_regression.suite.fields import read_yaml, shown
from eval_regression.suite.model import Assertion, Case, set_fields
from eval_regression.tree import File, Tree
from eval_regression.verdict.security import is_security_case

_NEARLY_SAME, _ALIKE, _ALIKE_ASSERTIONS = 0.8, 0.6, 0.4
_DEFINES_THE_CASE = re.compile(r"prompt\.md|case\.yaml|graders/[^/]*\.md")


@dataclass(frozen=True)
class Site:
    old: Catalog
    new: Catalog
    old_path: str
    path: str
    case: str | None = None

    @property
    def new_index(self) -> IndexedSuite | None:
        """An index that still has a moved suite's old path is stale, which is for `check` to say: no tag is lost."""
        if self.new.index_path in self.new.errors:
            return self.old.indexed(self.old_path)
        return self.new.indexed(self.path) or self.new.indexed(self.old_path)

    def at_case(self, case: str) -> "Site":
        return replace(self, case=case)

    def change(self, kind: Kind, detail: str) -> Change:
        return kind.at(self.path, self.case, detail)

    def record(self, assertion: str | None = None) -> Retirement | None:
        keys = (Retired(path, self.case, assertion and one_line(assertion)) for path in (self.path, self.old_path))
        return next(filter(None, map(self.new.ledger.get, keys)), None)

    def removal(self, kind: Kind, detail: str, assertion: str | None = None) -> Change:
        """A regression, unless the ledger records it and the replacement is really there."""
        record = self.record(assertion)
        if record and record.replacement and not self.has(record.replacement):
            return self.change(kind, f'{detail} The ledger\'s replacement, "{record.replacement}", does not exist.')
        return self._unless_retired(record, kind, detail)

    def tag_removal(self, kind: Kind, detail: str, tag: str) -> Change:
        return self._unless_retired(self.new.ledger.get(Retired(requirement=tag)), kind, detail)

    def _unless_retired(self, record: Retirement | None, kind: Kind, detail: str) -> Change:
        if record is None:
            return self.change(kind, detail)
        kind = Kind.RETIRED if record.replacement else Kind.RETIRED_UNREPLACED
        return self.change(kind, f"{detail} Reason: {record.reason} (replacement: {record.replacement or 'none'}).")

    def has(self, replacement: str) -> bool:
        """Whether the replacement is a suite, another case, or the text of one of this case's assertions."""
        if replacement in (self.path, self.case, f"{self.path}#{self.case}"):
            return False
        cases = self.new.cases(self.path) if self.path in self.new.paths else ()
        assertions = (assertion for case in cases if case.id == self.case for assertion in case.assertions)
        texts = (one_line(text) for each in assertions for text in (each.text, each.hashed_text))
        return replacement in texts or self.new.has(replacement, near=self.path)


_NOT_SETTINGS = {"prompt", "graders", "name", "tags", "expected_outcome", "schema_version", "description"}
"""They are compared elsewhere, or have no effect."""


def _setup(old: Case, new: Case, site: Site) -> Iterator[Change]:
    had, has = ({each.path: each.file for each in case.fixtures} | folder_inputs(case) for case in (old, new))
    edited = {
        "Changed": [path for path in had if path in has and had[path] != has[path]],
        "Removed": [path for path in had if path not in has],
        "Added": [path for path in has if path not in had],
    }
    if new.missing_fixtures and not old.missing_fixtures:
        yield site.change(Kind.CASE_SKIPPED, f"No file is found for {', '.join(new.missing_fixtures)}.")
    elif edits := [f"{verb}: {one_line(', '.join(paths), 300)}." for verb, paths in edited.items() if paths]:
        yield site.change(Kind.FIXTURE_CHANGED, " ".join(edits))
    for edit in _edited(_settings(old, site.old.tree), _settings(new, site.new.tree)):
        yield site.change(Kind.SETUP_CHANGED, f"The setting {edit}.")


def _edited(before: Mapping[str, object], after: Mapping[str, object]) -> Iterator[str]:
    for name in {**before, **after}:
        if before.get(name) != after.get(name):
            was, now = (shown(values[name]) if name in values else "not set" for values in (before, after))
            yield f"{name} was {was}, and now is {now}"


def folder_inputs(case: Case) -> dict[str, File]:
    """The files that a case folder uses, less those that define it, by their path from that folder."""
    if case.folder is None:
        return {}
    files = {posixpath.relpath(path, case.folder.path): file for path, file in case.folder.files.items()}
    return {path: file for path, file in files.items() if not _DEFINES_THE_CASE.fullmatch(path)}


def _settings(case: Case, tree: Tree) -> dict[str, object]:
    settings: dict[str, object] = {"depth": case.depth.value, "tests triggering": case.tests_triggering}
    optional = {"follow_ups": case.follow_ups, "user": case.user, "max_turns": case.max_turns, "setup": case.setup}
    settings |= {name: value for name, value in optional.items() if value}
    for mock in case.mocks:
        parts = {part: value for part, value in set_fields(mock).items() if part not in ("server", "name")}
        settings |= {f"mocks.{mock.server}.{mock.name}.{part}": value for part, value in parts.items()}
    if case.folder:
        file = f"{case.folder.path}/case.yaml"
        top = dict(read_yaml(tree, file).values) if tree.is_file(file) else {}
        execution, context = top.pop("execution", None) or {}, top.pop("context", None) or {}
        settings |= {**top, **execution, **context, **json.loads(case.folder.frontmatter)}
    return {name: value for name, value in settings.items() if name not in _NOT_SETTINGS}


def _assertions(old: Case, new: Case, site: Site) -> Iterator[Change]:
    # A case with no assertions is judged against its expected output. That stand-in replaces none that was dropped.
    had, has = ([a for a in case.assertions if a != output_assertion(case.expected_output)] for case in (old, new))
    matching = Matching(old.assertions if len(has) == len(new.assertions) else had, has)
    matching.by_key(lambda assertion: replace(assertion, id=""))
    matching.by_key(lambda assertion: tuple(assertion.text.split()))
    matching.by_key(lambda assertion: assertion.id)
    matching.by_likeness(lambda assertion: vocabulary(assertion.text, assertion.criteria), _ALIKE_ASSERTIONS)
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


def _wording(subject: str, old: str, new: str, site: Site, kind: Kind = Kind.ASSERTION_CHANGED) -> Iterator[Change]:
    """Nothing for white space, a benign change for tightened wording, and otherwise one of `kind`."""
    if reason := rewording(old, new):
        yield site.change(Kind.REWORDED if is_tightened(old, new) else kind, f"{subject}, {reason}.")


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
        # A judge's criteria are prose. In every other setting, such as a pattern, each character counts.
        before, after, subject = json.loads(old.criteria), json.loads(new.criteria), f"In the grader {old.id}"
        yield from _wording(subject, str(before.pop("criteria", "")), str(after.pop("criteria", "")), site)
        yield from (site.change(Kind.ASSERTION_CHANGED, f"{subject}, {edit}.") for edit in _edited(before, after))
    elif old.check != new.check:
        texts = (old.text, new.text) if old.text != new.text else (str(old.check), str(new.check))
        yield site.change(Kind.ASSERTION_CHANGED, f"A mechanical check changed: {contrast(*texts)}.")
    elif old.anti_pattern != new.anti_pattern:
        yield site.change(Kind.ASSERTION_CHANGED, f"{name} is inverted, and now reads {quoted(new.text)}.")
    else:
        yield from _wording("In an assertion", old.text, new.text, site)
        yield from _wording(f"In the criteria of {quoted(old.text)}", old.criteria, new.criteria, site)


def diff_cases(site: Site) -> Iterator[Change]:
    matching = _match(site.old.cases(site.old_path), site.new.cases(site.path))
    renamed = {before.id for before, after in matching.pairs if before.id != after.id}
    renamed = renamed and renamed & site.old.written_ids(site.old_path)
    for before, after in matching.pairs:
        here = site.at_case(before.id)
        if before.id in renamed and is_tightened(before.prompt, after.prompt):
            yield here.removal(*id_change(before.id, after.id))
        elif before.id in renamed:
            detail = f'The case that had id "{before.id}" seems to be "{after.id}" now, with another prompt.'
            yield here.removal(Kind.CASE_MOVED_AND_EDITED, detail)
        yield from _wording("In the prompt", before.prompt, after.prompt, here, Kind.PROMPT_CHANGED)
        outputs = before.expected_output, after.expected_output
        yield from _wording("In the expected output", *outputs, here, Kind.EXPECTED_OUTPUT_CHANGED)
        yield from _assertions(before, after, here)
        yield from _setup(before, after, here)
        yield from _labels(before, after, here)
    yield from (case_removal(case, site) for case in matching.removed)
    for case in matching.added:
        yield site.at_case(case.id).change(Kind.CASE_ADDED, f"The case {_title(case)} is new.")


def case_removal(case: Case, site: Site) -> Change:
    return site.at_case(case.id).removal(Kind.CASE_REMOVED, f"The case {_title(case)} is gone.")


def id_change(old: str, new: str) -> tuple[Kind, str]:
    kind = Kind.ID_SHIFTED if old.isdigit() and new.isdigit() else Kind.ID_RENAMED
    return kind, f'The case that had id "{old}" now has id "{new}".'


def _match(old: Sequence[Case], new: Sequence[Case]) -> Matching[Case]:
    """Content outranks ids, or one inserted case would read as an edit to every case after it."""
    matching = Matching(old, new)
    matching.by_key(lambda case: (case.id, _fingerprint(case)))
    matching.by_key(_fingerprint)
    matching.by_key(lambda case: (case.id, one_line(case.prompt)))
    matching.by_key(lambda case: one_line(case.prompt))
    matching.by_key(lambda case: case.id, lambda a, b: likeness(_vocabulary(a), _vocabulary(b)) >= _NEARLY_SAME)
    # A name that stays is meant to, while a number may have come round to another case.
    matching.by_key(lambda case: case.id, lambda case, _: not case.id.isdigit())
    matching.by_likeness(_vocabulary, _ALIKE)
    matching.by_key(lambda case: case.id)
    return matching


def _fingerprint(case: Case) -> tuple[str, frozenset[str], frozenset[str]]:
    texts = frozenset(one_line(assertion.text) for assertion in case.assertions)
    return one_line(case.prompt), texts, frozenset(fixture.path for fixture in case.fixtures)


def _vocabulary(case: Case) -> frozenset[str]:
    return vocabulary(case.prompt, case.expected_output, *(assertion.text for assertion in case.assertions))


def _title(case: Case) -> str:
    return quoted(case.prompt if case.name == case.id else case.name)


def _labels(old: Case, new: Case, site: Site) -> Iterator[Change]:
    if is_security_case([old.id, old.name], old.tags) and not is_security_case([new.id, new.name], new.tags):
        yield site.removal(Kind.SECURITY_LOST, "No name or tag marks it as a security case any more.")
    elif old.name != new.name and old.id == new.id:
        yield site.change(Kind.NAME_CHANGED, f"The name {quoted(old.name)} is now {quoted(new.name)}.")
    lost = all_tags(old, site.old.indexed(site.old_path)) - all_tags(new, site.new_index)
    if lost := lost | (set(old.tags) - set(new.tags)):
        yield site.change(Kind.TAG_LOST, f"It is no longer tagged {', '.join(sorted(lost))}.")
    for tag in () if site.old.required or site.new.required else old.category.split(", "):
        if tag in lost and tag not in site.new.tags:
            yield site.tag_removal(Kind.CATEGORY_LOST, f'No case is left in the category "{tag}".', tag)
