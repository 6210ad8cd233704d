"""Which of someone's folders is the old version and which the new. The alphabet never decides."""

import re
from collections.abc import Collection

from eval_regression.errors import InputError

_NEW = {"new", "with", "after", "candidate", "edited", "current", "improved", "treatment"}
_OLD = {"old", "withold", "before", "baseline", "base", "previous", "original", "control"}
_NOTHING = {"without", "no"}


def has_role(name: str) -> bool:
    return _role(name) in _NEW | _OLD | _NOTHING


def choose_versions(names: Collection[str], old: str | None, new: str | None) -> tuple[str, str]:
    """The old and the new version's names, of which the user may have given either."""
    listed = ", ".join(sorted(names))
    for flag, name in (("--old", old), ("--new", new)):
        if name is not None and name not in names:
            raise InputError(f"no graded run belongs to {name!r}; give {flag} one of {listed}")
    if len(names) < 2:
        raise InputError(f"only {listed} has graded runs; grade a second version to compare it with")
    if old is not None and old == new:
        raise InputError(f"--old and --new are both {old}; name two of {listed}")
    rest = [name for name in names if name not in (old, new)]
    olds = [old] if old else rest if new and len(rest) == 1 else _having(_OLD, rest) or _having(_NOTHING, rest)
    news = [new] if new else rest if old and len(rest) == 1 else _having(_NEW, rest)
    if len(olds) != 1 or len(news) != 1:
        raise InputError(f"cannot tell the old and the new version among {listed}; pass --old NAME --new NAME")
    return olds[0], news[0]


def _having(roles: Collection[str], names: Collection[str]) -> list[str]:
    return [name for name in names if _role(name) in roles]


def _role(name: str) -> str:
    return re.sub("skills?|version|plugin|[-_ ]", "", name.lower())
