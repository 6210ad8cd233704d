"""A run of every case with no model, saved as one manifest per trial."""

import hashlib
import posixpath
import re
import uuid
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from eval_regression import __version__
from eval_regression.corpus.catalog import Catalog, in_scope
from eval_regression.corpus.manifest_diff import FOLDER_SUFFIX, MISSING, read_manifests
from eval_regression.corpus.setups import folder_inputs
from eval_regression.errors import InputError
from eval_regression.files import json_text, write_atomically
from eval_regression.suite.model import Case
from eval_regression.versions.git import Repository

HARNESS = "eval-regression"


def run_corpus(catalog: Catalog, scope: Sequence[str], out: Path, repository: Repository | None) -> int:
    """Write the manifests in place of those of an earlier run, and return how many there are."""
    earlier = read_manifests(out) if out.exists() else []
    if foreign := next((manifest.file for manifest in earlier if manifest.harness != HARNESS), None):
        raise InputError(f"{foreign}: another tool wrote this manifest; remove it, or give --out an empty folder")
    out.mkdir(parents=True, exist_ok=True)
    paths = catalog.within(scope)
    for path in paths:
        subject, name = catalog.subject(path), catalog.skill_name(path)
        candidate = {"skill_name": name, "skill_path": subject or name, "tree_hash": _tree_hash(repository, subject)}
        for case in catalog.cases(path):
            manifest = _fake_trial(case, candidate)
            stem = re.sub(r"[^A-Za-z0-9_-]+", "-", case.id)[:64]
            file = out / f"{path}{FOLDER_SUFFIX}" / f"{stem}--{manifest['trial_id'][:8]}.manifest.json"
            write_atomically(file, json_text(manifest))
    for stale in earlier:
        if in_scope(stale.suite, scope):
            stale.file.unlink()
    return sum(len(catalog.cases(path)) for path in paths)


def _fake_trial(case: Case, candidate: dict[str, str]) -> dict[str, Any]:
    """Only the id and the times differ between two runs. It loads the skill, and visits each assertion."""
    now = datetime.now(timezone.utc).isoformat()
    return {
        "schema_version": 1,
        "trial_id": str(uuid.uuid4()),
        "candidate": candidate,
        "case": {"case_id": case.id, "prompt_hash": _hash(case.prompt.encode()), "fixture_hashes": _fixtures(case)},
        "adapter": {"name": "fake", "version": __version__},
        "harness": {"name": HARNESS, "version": __version__},
        "model": {"provider": "none", "model_id": "none"},
        "permissions": {},
        "network_policy": "none",
        "limits": {},
        "cache_state": "none",
        "started_at": now,
        "finished_at": now,
        "status": "completed",
        "outputs": {
            "response": f"[fake] No model was given case {case.id}.",
            "activation_evidence": None,
            "artifact_digests": {},
            "tool_event_count": 1 + len(case.assertions),
        },
        "duration_ms": 0,
        "token_usage": None,
        "failures": [],
        "missing_evidence": ["activation_evidence", "token_usage"],
    }


def _fixtures(case: Case) -> dict[str, str]:
    """By the path as written. The format has no hash for a folder, and calls it missing."""
    hashes = dict.fromkeys(case.missing_fixtures, MISSING)
    for fixture in case.fixtures:
        declared = posixpath.normpath(fixture.declared.strip().replace("\\", "/"))
        is_file = f"/{declared}".endswith(f"/{fixture.path}")
        hashes[fixture.declared] = _hash(fixture.file.content) if is_file else MISSING
    return hashes | {path: _hash(file.content) for path, file in folder_inputs(case).items()}


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _tree_hash(repository: Repository | None, subject: str | None) -> str:
    """The root tree of the last commit that touched the skill."""
    if repository is None or repository.find_commit("HEAD") is None:
        return "unknown"
    return repository.git("log", "-1", "--format=%T", "--", f":(literal){subject or '.'}").strip()[:16] or "unknown"
