"""A run of every case with no model, saved as one manifest per trial."""

import hashlib
import posixpath
import re
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from eval_regression import __version__
from eval_regression.corpus.cases import folder_inputs, id_change
from eval_regression.corpus.catalog import Catalog, in_scope
from eval_regression.corpus.changes import Change, Kind, worst_first
from eval_regression.corpus.matching import Matching
from eval_regression.files import json_text, parse_json, write_atomically
from eval_regression.messages import InputError, counted
from eval_regression.suite.fields import Fields
from eval_regression.suite.model import Case
from eval_regression.versions.git import Repository

FOLDER_SUFFIX = ".manifests"
"""Follows the suite's path in the name of its manifests' folder: the format has no field for that path."""
MISSING = "missing"
_HARNESS = "eval-regression"
_COMPLETED = "completed"
_STATUSES = (_COMPLETED, "error", "timeout", "stopped")


@dataclass(frozen=True)
class Manifest:
    file: Path
    skill: str
    suite: str
    """The skill's name, if another tool wrote the manifest."""
    case: str
    status: str
    prompt_hash: str
    fixture_hashes: Mapping[str, str]
    harness: str
    steps: int | None
    """A fake trial takes one more than the case has assertions."""


def _read_all(folder: Path) -> list[Manifest]:
    return [_read(file, folder) for file in sorted(folder.rglob("*.manifest.json")) if file.is_file()]


def diff_runs(old: Path, new: Path) -> list[Change]:
    matching = Matching(_by_suite(old), after := _by_suite(new))
    matching.by_key(lambda run: run[0].suite)
    matching.by_key(lambda run: (run[0].skill, _prompts(run)))
    matching.by_likeness(_prompts, 0.3)
    matching.by_key(lambda run: run[0].skill)
    changes = [change for pair in matching.pairs for change in _diff_suite(*pair)]
    for run in matching.removed:
        changes.append(Kind.SUITE_REMOVED.at(run[0].suite, None, f"The suite of {counted(len(run), 'case')} is gone."))
        changes += _diff_suite(run, [])
    for run in matching.added:
        changes.append(Kind.SUITE_ADDED.at(run[0].suite, None, f"The suite of {counted(len(run), 'case')} is new."))
    for each in (manifest for run in after for manifest in run if manifest.status != _COMPLETED):
        changes.append(Kind.TRIAL_INCOMPLETE.at(each.suite, each.case, f'Its trial has the status "{each.status}".'))
    return worst_first(changes)


def _prompts(run: Sequence[Manifest]) -> frozenset[str]:
    return frozenset(manifest.prompt_hash for manifest in run)


def _read(file: Path, top: Path) -> Manifest:
    fields = Fields.of(parse_json(file.read_bytes(), str(file)), f"{file}: the manifest")

    def part(name: str, parent: Fields = fields) -> Fields:
        return Fields.of(parent.values.get(name) or {}, f'{file}: "{name}"')

    case, folder = part("case"), file.parent.relative_to(top).as_posix()
    for holder, key in ((case, "case_id"), (case, "prompt_hash"), (fields, "status")):
        if not holder.key(key):
            raise holder.error(f'has no "{key}"; write it again with `eval-regression corpus run`')
    if fields.text("status") not in _STATUSES:
        raise fields.error(f'has the status "{fields.text("status")}"; write one of {", ".join(_STATUSES)}')
    skill = part("candidate").text("skill_name") or folder
    steps = part("outputs").values.get("tool_event_count")
    return Manifest(
        file,
        skill,
        folder.removesuffix(FOLDER_SUFFIX) if folder.endswith(FOLDER_SUFFIX) else skill,
        case.text("case_id"),
        fields.text("status"),
        case.text("prompt_hash"),
        part("fixture_hashes", case).values,
        part("harness").text("name"),
        steps if isinstance(steps, int) and part("adapter").text("name") == "fake" else None,
    )


def _by_suite(folder: Path) -> list[list[Manifest]]:
    """One manifest for each case: of several trials, one that did not complete."""
    suites: dict[str, dict[str, Manifest]] = defaultdict(dict)
    for manifest in _read_all(folder):
        other = suites[manifest.suite].setdefault(manifest.case, manifest)
        if (other.prompt_hash, other.fixture_hashes) != (manifest.prompt_hash, manifest.fixture_hashes):
            raise InputError(f"{other.file} and {manifest.file} hold two states of one case; remove the older")
        if manifest.status != _COMPLETED:
            suites[manifest.suite][manifest.case] = manifest
    if not suites:
        raise InputError(f"{folder}: has no *.manifest.json files; write them with `eval-regression corpus run --out`")
    return [list(cases.values()) for cases in suites.values()]


def _diff_suite(old: Sequence[Manifest], new: Sequence[Manifest]) -> Iterator[Change]:
    suite = (new or old)[0].suite
    matching = Matching(old, new)
    matching.by_key(lambda manifest: (manifest.case, manifest.prompt_hash))
    matching.by_key(lambda manifest: manifest.prompt_hash)
    matching.by_key(lambda manifest: manifest.case)
    for before, after in matching.pairs:
        yield from (kind.at(suite, before.case, detail) for kind, detail in _diff_case(before, after))
    yield from (Kind.CASE_REMOVED.at(suite, manifest.case, "The case is gone.") for manifest in matching.removed)
    yield from (Kind.CASE_ADDED.at(suite, manifest.case, "The case is new.") for manifest in matching.added)


def _diff_case(old: Manifest, new: Manifest) -> Iterator[tuple[Kind, str]]:
    if old.case != new.case:
        yield id_change(old.case, new.case)
    if old.prompt_hash != new.prompt_hash:
        yield Kind.PROMPT_CHANGED, f"The prompt's hash was {old.prompt_hash}, and now is {new.prompt_hash}."
    for path in dict.fromkeys([*old.fixture_hashes, *new.fixture_hashes]):
        before, after = old.fixture_hashes.get(path), new.fixture_hashes.get(path)
        if before != after:
            kind = Kind.CASE_SKIPPED if before and after == MISSING else Kind.FIXTURE_CHANGED
            yield kind, f"The hash of {path} was {before or 'not listed'}, and now is {after or 'not listed'}."
    if old.steps and new.steps and new.steps < old.steps:
        yield Kind.ASSERTION_DROPPED, f"It had {counted(old.steps - 1, 'assertion')}, and now has {new.steps - 1}."


def run_corpus(catalog: Catalog, scope: Sequence[str], out: Path, repository: Repository | None) -> int:
    """Write the manifests in place of those of an earlier run, and return how many there are."""
    earlier = _read_all(out) if out.exists() else []
    if foreign := next((manifest.file for manifest in earlier if manifest.harness != _HARNESS), None):
        raise InputError(f"{foreign}: another tool wrote this manifest; remove it, or give --out an empty folder")
    out.mkdir(parents=True, exist_ok=True)
    paths = catalog.within(scope)
    for path in paths:
        subject, name = catalog.subject(path), catalog.skill_name(path)
        tree = ""
        if repository and repository.find_commit("HEAD"):  # the root tree of the last commit that touched the skill
            tree = repository.git("log", "-1", "--format=%T", "--", f":(literal){subject or '.'}").strip()
        candidate = {"skill_name": name, "skill_path": subject or name, "tree_hash": tree[:16] or "unknown"}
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
        "harness": {"name": _HARNESS, "version": __version__},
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
