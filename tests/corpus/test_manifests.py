import hashlib
import json

import pytest

from tests.support.suites import EVALS


@pytest.fixture
def run(cli, tmp_path):
    def write(name):
        assert cli("corpus", "run", "--out", tmp_path / name).code == 0
        return tmp_path / name

    return write


def manifest_of(folder, case):
    [file] = folder.rglob(f"{case}--*.manifest.json")
    return file


def short_hash(content):
    return hashlib.sha256(content).hexdigest()[:16]


def test_a_manifest_hashes_the_prompt_as_it_is_and_each_fixture_as_written(release, editing, run):
    with editing() as cases:
        cases[1].update(prompt=" Résumé\n", files=["./evals/files/notes.md", "gone.md"])

    file = manifest_of(run("out"), "reads-notes")

    manifest = json.loads(file.read_bytes())
    assert file.name == f"reads-notes--{manifest['trial_id'][:8]}.manifest.json"
    assert manifest["candidate"]["tree_hash"] == release.git("rev-parse", "HEAD^{tree}")[:16]
    assert manifest["case"] == {
        "case_id": "reads-notes",
        "prompt_hash": short_hash(" Résumé\n".encode()),
        "fixture_hashes": {"./evals/files/notes.md": short_hash(b"Fixed a bug.\n"), "gone.md": "missing"},
    }


def test_times_and_trial_ids_do_not_count(release, run, diff):
    old, new = run("old"), run("new")
    assert manifest_of(old, "asks-first").read_bytes() != manifest_of(new, "asks-first").read_bytes()
    assert diff(old, new) == []


def test_two_runs_are_compared_by_id_and_hashes(release, editing, run, diff):
    old = run("old")
    release.write({"skills/release/evals/files/notes.md": "Other.\n"})
    with editing() as cases:
        cases[0].update(id="asks", assertions=["Asks"])
        cases[1]["prompt"] = "Read the notes."
        del cases[2]

    assert [change[:2] for change in diff(old, run("new"))] == [
        ("asks-first", "id-renamed"),
        ("asks-first", "assertion-dropped"),
        ("rolls-back", "case-removed"),
        ("reads-notes", "prompt-changed"),
        ("reads-notes", "fixture-changed"),
    ]


@pytest.mark.parametrize("status", ["error", "timeout", "stopped"])
def test_a_trial_that_does_not_complete_is_a_regression(release, run, diff, status):
    old, new = run("old"), run("new")
    file = manifest_of(new, "asks-first")
    file.write_text(file.read_text().replace('"completed"', f'"{status}"'))
    assert diff(old, new) == [("asks-first", "trial-incomplete", "regression")]


def test_manifests_in_one_flat_folder_are_known_by_their_content(release, run, diff):
    old = run("old")
    for number, file in enumerate(list(old.rglob("*.manifest.json"))):
        file.rename(old / f"prefix--{number}.manifest.json")
    assert diff(old, run("new")) == []


def test_suites_that_share_ids_are_kept_apart(release, run, diff):
    release.write({"plugins/release/SKILL.md": "Copy.\n", "plugins/release/evals/evals.json": release.read(EVALS)})
    old = run("old")
    (release.path / "plugins/release/evals/evals.json").unlink()
    assert [kind for _, kind, _ in diff(old, run("new"))] == ["suite-removed", *["case-removed"] * 3]


def test_a_second_run_leaves_no_manifest_of_a_removed_case(release, editing, run):
    run("out")
    with editing() as cases:
        cases[2]["id"] = "../../escape"
    assert sorted(file.name.split("--")[0] for file in run("out").rglob("*.json")) == [
        "-escape",
        "asks-first",
        "reads-notes",
    ]


def test_another_tools_manifests_are_not_replaced(release, run, cli):
    out = run("out")
    file = manifest_of(out, "asks-first")
    file.write_text(file.read_text().replace('"eval-regression"', '"other"'))
    assert cli("corpus", "run", "--out", out).code == 2
    assert file.exists()


def test_a_broken_suite_fails_the_run(release, cli):
    release.write({EVALS: "{"})
    ran = cli("corpus", "run", "--out", "out")
    assert ran.code == 1 and EVALS in ran.err


@pytest.mark.parametrize("content", [None, "{", "[]", '{"case": {"case_id": "a"}}'])
def test_an_empty_or_damaged_folder_is_not_a_comparison(release, run, cli, content):
    release.write({"new/notes.txt": ""} if content is None else {"new/a.manifest.json": content})
    ran = cli("corpus", "diff", run("old"), "new")
    assert ran.code == 2 and ran.err.startswith("error: new")


def test_the_folder_may_come_from_the_environment(release, cli, tmp_path, monkeypatch):
    ran = cli("corpus", "run")
    assert (ran.code, "pass --out DIR, or set CORPUS_OUT_DIR" in ran.err) == (2, True)
    monkeypatch.setenv("CORPUS_OUT_DIR", str(tmp_path / "runs"))
    assert cli("corpus", "run").code == 0
    assert manifest_of(tmp_path / "runs", "asks-first")


def test_a_changed_fixture_comes_with_the_step_about_its_source(release, editing, run, cli):
    with editing() as cases:
        cases[0].update(files=["evals/notes.md"])
    release.commit({"skills/release/evals/notes.md": "2.0"})
    old = run("old")
    release.write({"skills/release/evals/notes.md": "3.0"})
    for places in ([], [old, run("new")]):
        assert "Record its source in references/sources.md." in cli("corpus", "diff", *places).out
