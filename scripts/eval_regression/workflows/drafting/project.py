"""What the drafter is told of the code that a project's trials work on, so that its tasks fit."""

import re
from pathlib import Path

from eval_regression.credentials import Mask
from eval_regression.versions.git import Repository
from eval_regression.versions.version import Checkout

_MANIFEST = re.compile(
    r"(.*/)?(package\.json|pyproject\.toml|setup\.cfg|tox\.ini|requirements\.txt|Cargo\.toml|go\.mod|Gemfile|pom\.xml"
    r"|build\.gradle(\.kts)?|composer\.json|mix\.exs|Package\.swift|[^/]+\.csproj|CMakeLists\.txt|Makefile|[Jj]ustfile)"
)
_FILES, _MANIFESTS, _MANIFEST_BYTES = 1000, 10, 6000


def describe(checkout: Checkout) -> dict[str, object]:
    """Of a large project, what lies nearest to the top."""
    with Repository(Path(checkout.repository)) as repository:
        tree, own = repository.tree(checkout.commit), {**checkout.edited, **checkout.own}
        paths = sorted(set(tree.paths).difference(checkout.without) | own.keys(), key=lambda p: (p.count("/"), p))
        names = list(filter(_MANIFEST.fullmatch, paths))[:_MANIFESTS]
        manifests = Mask()({path: own[path].content if path in own else tree.text(path) for path in names})
    return {
        "files": sorted(paths[:_FILES]),
        "files_left_out": len(paths[_FILES:]),
        "manifests": {path: text[:_MANIFEST_BYTES].decode(errors="replace") for path, text in manifests.items()},
    }
