"""Which parts of an edit the trials saw. A part is not tested unless a graded trial was seen to use it.

New text needs a trial of the new version, and a deletion one of the old. A script or a hook has to run.
"""

import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from eval_regression.collecting import by_key
from eval_regression.edit.changes import as_tree
from eval_regression.edit.findings import Untested, Why
from eval_regression.edit.parts import Edit, Kind, Part, split_lines
from eval_regression.edit.programs import Hook, hooks_of, loaded_by, server_files
from eval_regression.edit.references import Source
from eval_regression.files import PROSE, is_binary
from eval_regression.messages import some
from eval_regression.suite.checks import Triggered
from eval_regression.suite.layout import AGENT
from eval_regression.suite.model import Case
from eval_regression.trial import Seen
from eval_regression.versions.frontmatter import read_frontmatter

Trials = Sequence[tuple[Case, Seen]]
DESCRIBING = ("description", "when_to_use")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


@dataclass(frozen=True)
class _Need:
    """One thing that trials must have used for a part to be tested."""

    subject: str
    why: Why
    trials: int = 0


@dataclass(frozen=True)
class Coverage:
    edit: Edit
    old: Trials
    new: Trials

    def trials_that_saw(self, part: Part) -> int:
        return min(need.trials for need in self._needs(part))

    def untested(self, parts: Sequence[Part], instead: Mapping[Why, Why]) -> list[Untested]:
        """`instead` has the better reasons for what this run could not have shown."""
        unmet = ((need, part) for part in parts for need in self._needs(part) if not need.trials)
        lines = by_key(((need.subject, instead.get(need.why, need.why)), part) for need, part in unmet)
        first = {subject: why.of(subject, _lines(found)) for (subject, why), found in reversed(lines.items())}
        return sorted(first.values(), key=lambda each: each.subject)

    def _needs(self, part: Part) -> Iterator[_Need]:
        path = part.hunk.path
        old, new = (file.content if file else None for file in self.edit.files(path))
        is_deletion = new is None or (part.hunk.kind is Kind.LINES and not part.added.strip())
        version, key = (self.edit.old, self.edit.former(path)) if is_deletion else (self.edit.new, path)
        trials = self.old if is_deletion else self.new
        if any(content and content.startswith(_LFS_POINTER) for content in (old, new)):
            yield _Need(part.file, Why.LFS)
        elif part.settings:
            yield from (need for setting in part.settings for need in self._setting(part, setting))
        elif Source(as_tree(version), version.repository_path(key)).is_script:
            yield _Need(part.file, self._reason(part, Why.NOT_RUN), _count(trials, lambda seen: key in seen.ran))
        else:
            lines = _written(version.files[key].content, part, is_deletion)
            used = _count(trials, lambda seen: key in seen.ran or lines <= set(seen.lines.get(key, ())))
            yield _Need(part.file, self._reason(part, Why.GONE if is_deletion else Why.UNSEEN), used)

    def _setting(self, part: Part, name: str) -> Iterator[_Need]:
        """No request holds a setting. The exceptions are what a skill is offered as, and the hooks that run."""
        path, subject, description = part.hunk.path, f"{name} in {part.file}", f"the description in {part.file}"
        old, new = self.edit.files(path)
        settings = read_frontmatter(new.content if new else b"").settings
        if name == "hooks" and (hooks := list(self._hooks(part))):
            yield from hooks
        elif name in settings and (name == "name" or (name in DESCRIBING and old is None)):
            offered = sum(max(seen.lines.get(path, ()), default=0) >= settings[name].line for _, seen in self.new)
            yield _Need(subject, Why.UNSEEN, offered)
        elif name not in DESCRIBING or not settings:
            yield _Need(subject, Why.SERVER if name.endswith("Servers") else Why.SETTING)
        elif self.edit.new.form == AGENT and path == self.edit.new.target:
            yield _Need(description, Why.DELEGATION)
        else:  # every request holds it, but only a case that leaves the choice to the agent depends on it
            picking = (seen for case, seen in self.new if _should_trigger(case, posixpath.dirname(path)))
            lines = {settings[key].line for key in (name, "description") if key in settings}
            listed = sum(lines <= set(each.lines.get(path, ())) for each in picking)  # a long listing is cut short
            yield _Need(description, Why.DESCRIPTION, listed)

    def _hooks(self, part: Part) -> Iterator[_Need]:
        old, new = self._declared
        files = (part.file, self.edit.old.repository_path(self.edit.former(part.hunk.path)))
        for hooks, others, trials in ((new, old, self.new), (old, new, self.old)):
            kept = {hook.name for hook in others if hook.file in files}
            for hook in (hook for hook in hooks if hook.file in files and hook.name not in kept):
                ran = sum(hook.name in seen.hooks for _, seen in trials)
                yield _Need(f"the {hook.event} hook in {part.file}", Why.HOOK, ran)

    def _reason(self, part: Part, usual: Why) -> Why:
        return usual if part.file.endswith(PROSE) else self._programs.get(part.file, usual)

    @cached_property
    def _declared(self) -> tuple[list[Hook], list[Hook]]:
        return list(hooks_of(self.edit.old)), list(hooks_of(self.edit.new))

    @cached_property
    def _programs(self) -> dict[str, Why]:
        old, new = self.edit.old, self.edit.new
        servers = dict.fromkeys(server_files(old) | server_files(new), Why.SERVER)
        return servers | dict.fromkeys(loaded_by(new, " ".join(hook.command for hook in self._declared[1])), Why.HOOK)


def _count(trials: Trials, has_used: Callable[[Seen], bool]) -> int:
    """A trigger case ends before the skill is followed, so it tests none of the text."""
    return sum(has_used(seen) for case, seen in trials if not case.tests_triggering)


def _written(content: bytes, part: Part, is_deletion: bool) -> set[int]:
    lines = split_lines(b"" if is_binary(content) else content)
    span = range(len(lines)) if part.hunk.kind is not Kind.LINES else part.hunk.old if is_deletion else part.hunk.new
    header = read_frontmatter(content).length if part.hunk.kind is Kind.FILE and part.file.endswith(".md") else 0
    return {at + 1 for at in span if lines[at].strip() and at >= header} or {1}


def _should_trigger(case: Case, skill: str) -> bool:
    """A near miss is not enough: a description that never triggers passes it."""
    wants = (each.check.expected for each in case.assertions if isinstance(each.check, Triggered))
    return case.skill in (None, skill) and any(wants)


def _lines(parts: Sequence[Part]) -> str:
    if any(part.hunk.kind is not Kind.LINES for part in parts):
        return "this file"
    spans = list(dict.fromkeys(f"{part.start}-{part.end}".removesuffix(f"-{part.start}") for part in parts))
    return f"line{'s' if spans[1:] or '-' in spans[0] else ''} {some(spans)}"
