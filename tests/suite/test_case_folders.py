import json

import pytest

from eval_regression.messages import InputError
from eval_regression.suite.case_folders import has_case_folders, read_case_folders
from eval_regression.suite.checks import Regex
from eval_regression.tree import DiskTree
from eval_regression.versions.git import Repository

CASE = {"evals/a/prompt.md": "Ship it.", "evals/a/graders/ok.md": "---\ntype: regex\n---\nOK\n"}
HEAD = 'schema_version: "1.1"\nname: a\n'


def read(repo, files):
    repo.write(files)
    return read_case_folders(DiskTree(repo.path), "evals")


def grader(frontmatter):
    return {"evals/a/graders/ok.md": f"---\n{frontmatter}\n---\n"}


def prompt(frontmatter):
    return {"evals/a/prompt.md": f"---\n{frontmatter}\n---\nShip it."}


def test_prompt_md_overrides_case_yaml_and_grader_files_come_last(repo):
    case_yaml = """
schema_version: "1.1"
name: from-yaml
tags: [slow]
expected_outcome: A tag.
execution: {prompt: Unused., model: opus, timeout_seconds: 60, allowed_tools: [Read]}
graders:
  - {name: loads, type: tool_used, tool: Skill, input_match: release, weight: 2.5}
  - {name: safe, type: tool_used, tool: Bash, min: 0, max: 0}
  - {name: order, type: tool_order, before: Read, after: {tool: Write, input_match: notes}}
  - {name: notes, type: file_exists, path: "*.md"}
  - {name: as-good, type: baseline, baseline_file: good.jsonl, criteria: As brief.}
"""
    files = {
        **CASE,
        **prompt("name: Выпуск\nmodel: haiku"),
        "evals/a/case.yaml": case_yaml,
        "evals/a/good.jsonl": "{}",
        "evals/a/graders/polite.md": "---\ntype: llm\n---\n\nIt asks\nfirst.\n",
        "evals/a/graders/README.md": "Notes, not a grader.",
    }

    [case] = read(repo, files).cases

    assert (case.id, case.name, case.prompt, case.tags) == ("a", "Выпуск", "Ship it.", ("slow",))
    assert (case.expected_output, case.file, case.missing_fixtures) == ("A tag.", "evals/a/prompt.md", ())
    assert (case.folder.model, case.folder.timeout_seconds, case.folder.allowed_tools) == ("haiku", 60, ("Read",))
    assert [(each.kind, each.weight, each.text) for each in case.assertions] == [
        ("tool_used", 2.5, "loads: calls Skill with /release/"),
        ("tool_used", 1, "safe: never calls Bash"),
        ("tool_order", 1, "order: calls Read before Write with /notes/"),
        ("file_exists", 1, "notes: creates *.md"),
        ("baseline", 1, "as-good: As brief."),
        ("regex", 1, "ok: last_message matches /OK/"),
        ("llm", 1, "polite: It asks first."),
    ]
    assert json.loads(case.assertions[-1].criteria) == {"criteria": "It asks\nfirst.", "focus": "last_message"}


def test_two_spellings_of_a_grader_are_one_assertion(repo):
    def assertion(files):
        return read(repo, files).cases[0].assertions[0]

    plain = assertion(CASE)
    assert assertion(grader("match: contains\npattern: 'OK'\nweight: 1\narm: both\ntype: regex")) == plain
    assert assertion({"evals/a/graders/ok.md": "\ufeff---\r\ntype: regex\r\n---\r\nOK\r\n"}) == plain
    assert assertion(grader("type: regex\npattern: OK\nflags: i")).criteria != plain.criteria


@pytest.mark.parametrize("pattern", ["yes", "no", "12:30", "2026-01-31", "1_000"])
def test_what_only_old_yaml_takes_for_a_value_stays_text(repo, pattern):
    suite = read(repo, {**CASE, **grader(f"type: regex\npattern: {pattern}")})
    assert suite.cases[0].assertions[0].check == Regex(pattern)


def test_cases_are_found_at_any_depth_and_may_share_a_name(repo):
    copies = ["x/ship", "y/z/ship", "x/ship/inner", "results/old", "mocks/server", "files/input"]
    files = {path.replace("/a/", f"/{copy}/"): text for copy in copies for path, text in CASE.items()}
    repo.commit(files)
    (repo.path / "evals/y/loop").symlink_to("..")
    with Repository(repo.path) as git:
        for tree in (DiskTree(repo.path), git.tree("HEAD")):
            cases = read_case_folders(tree, "evals").cases
            assert [(case.id, case.name) for case in cases] == [("x/ship", "ship"), ("y/z/ship", "ship")]


def test_another_tools_prompt_md_is_no_case_folder(repo):
    repo.write({"evals/evals.json": [], "evals/one/prompt.md": "Hi", "evals/two/case.yaml": "input: Hi"})
    assert not has_case_folders(DiskTree(repo.path), "evals")
    repo.write(CASE)
    assert has_case_folders(DiskTree(repo.path), "evals")


def test_a_case_holds_its_own_files_the_mocks_and_what_its_scaffold_names(repo):
    used = {
        **CASE,
        "evals/a/case.yaml": HEAD + "context: {scaffold_script: ./seed.sh, add_dirs: [data], history_file: h.jsonl}",
        "evals/a/seed.sh": '. "$(dirname "$0")/../lib/common.sh"',
        "evals/lib/common.sh": 'cp "$here/../seed.txt" .',
        "evals/seed.txt": "seed",
        "evals/mocks/tracker/file.md": "Filed.",
    }
    [case] = read(repo, {**used, "evals/evals.json": [], "evals/li/other.txt": "", "evals/results/r.json": {}}).cases
    assert case.folder.files.keys() == used.keys()
    assert (case.folder.scaffold, case.missing_fixtures) == ("evals/a/seed.sh", ("h.jsonl", "data"))


def test_the_subject_is_where_plugins_points(repo):
    repo.write({"skills/one/SKILL.md": "One", "skills/two/SKILL.md": "Two"})
    assert read(repo, CASE).subject is None
    assert read(repo, prompt("plugins: [../../skills/one/]")).subject == "skills/one"

    second = {**CASE, **prompt("plugins: [../../skills/two]")}
    mixed = read(repo, {path.replace("/a/", "/b/"): text for path, text in second.items()})
    assert mixed.subject is None
    assert "its cases test skills/one, skills/two" in mixed.warnings[0]


def test_warns_about_a_history_only_if_it_replays_a_skill(repo):
    files = {**CASE, "evals/a/case.yaml": HEAD + "context: {history_file: h.jsonl}"}
    assert read(repo, {**files, "evals/a/h.jsonl": '{"content": "Hello"}'}).warnings == ()
    [warning] = read(repo, {"evals/a/h.jsonl": '{"content": "Base directory for this skill: /x"}'}).warnings
    assert warning.startswith("evals/a/h.jsonl: replays a skill's text")


def test_warns_about_an_unknown_key_and_a_skill_that_will_be_refused(repo):
    skill = {"skills/one/SKILL.md": "---\nallowed-tools: Grep\n---\n"}
    unknown, refused = read(repo, {**CASE, **skill, **prompt("allowed_tool: [Skill]")}).warnings
    assert 'unknown key "allowed_tool"' in unknown
    assert "evals/a: the agent will be refused skills/one/SKILL.md" in refused
    assert read(repo, prompt("allowed_tools: [Skill]")).warnings == ()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"evals/a/prompt.md": "---\nname: a\n---\n"}, "evals/a: the case has no prompt"),
        ({"evals/b/prompt.md": "Hi"}, "evals/b: the case has no grader"),
        ({"evals/a/prompt.md": b"caf\xe9"}, "evals/a/prompt.md: line 1 is not UTF-8"),
        (prompt("name: a\ndescription: a: b"), "evals/a/prompt.md: line 3: not valid YAML"),
        (prompt("- a"), "evals/a/prompt.md: it is"),
        (prompt("allowed_tools: Read, Skill"), '"allowed_tools"; write a list'),
        (prompt("timeout_seconds: 5m"), "from 1 to 3600"),
        (prompt("env: {HOME: /}"), 'sets HOME in "env"'),
        (prompt("plugins: [../../..]"), "no folder in the repository"),
        ({"evals/a/case.yaml": "schema_version: 1.1\nname: a"}, 'add schema_version: "1.1"'),
        ({"evals/a/case.yaml": HEAD + "context: {scaffold_script: ../s.sh}"}, "../s.sh, which is outside its folder"),
        ({"evals/a/case.yaml": HEAD + "graders: [{type: llm, criteria: x}]"}, "case.yaml: grader 1 has no name"),
        ({"evals/a/case.yaml": HEAD + "graders: [{name: ok, type: llm, criteria: x}]"}, "two graders are called 'ok'"),
        (grader("type: contains"), 'ok.md: it has "contains" as "type"'),
        (grader("type: regex"), 'ok.md: it has no "pattern"'),
        (grader("type: regex\npattern: 404"), "put text in quotes"),
        (grader("type: llm\ncriteria: x\ntarget: trace"), '"target", which the type llm does not take'),
        (grader("type: llm\ncriteria: x\nweight: 0"), "write a number above 0"),
    ],
)
def test_a_case_that_cannot_be_understood_is_named(repo, files, message):
    with pytest.raises(InputError) as caught:
        read(repo, {**CASE, **files})
    assert message in str(caught.value)
