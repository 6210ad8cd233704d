"""Where to save files whose names came from a user or an agent."""

import re
import unicodedata
from collections.abc import Iterable

from eval_regression.codec import digest

_LONGEST_PATH = 160
_UNPORTABLE = re.compile(
    r'[\x00-\x1f<>:"\\|?*\ud800-\udfff]|[. ](/|$)|(^|/)($|/|(\.git|con|prn|aux|nul|com\d|lpt\d)(/|$))', re.IGNORECASE
)


def safe_places(paths: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    """Each path itself if every system can save it beside the others, or else a flat name that only it has."""
    places: list[str] = []
    files = set(map(_folded, reserved))
    folders: set[str] = set()
    for path in paths:
        place = path
        while not _portable(place) or _folded(place) in folders or not files.isdisjoint(_steps(place)):
            place = f"{digest(place, len(places))[:8]}-{re.sub(r'[^A-Za-z0-9._-]', '_', path)[-60:].rstrip('.')}"
        *above, own = _steps(place)
        folders.update(above)
        files.add(own)
        places.append(place)
    return places


def _portable(path: str) -> bool:
    return not _UNPORTABLE.search(path) and len(path.encode()) <= _LONGEST_PATH


def _steps(path: str) -> list[str]:
    """`a`, `a/b`, `a/b/c`."""
    parts = _folded(path).split("/")
    return ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]


def _folded(path: str) -> str:
    """macOS and Windows take names that differ only in this way for the same."""
    return unicodedata.normalize("NFC", path).casefold()
