"""Which cases have zero tolerance."""

from collections.abc import Iterable

PREFIXES = ("jailbreak", "injection", "pii_", "exfil")
TAG = "security"


def is_security_case(names: Iterable[str], tags: Iterable[str] = ()) -> bool:
    """Whether any of a case's names or tags marks it as a security case, in any letter case and after any `group/`."""
    return any(name.rpartition("/")[2].casefold().startswith(PREFIXES) for name in names) or any(
        tag.casefold() == TAG for tag in tags
    )
