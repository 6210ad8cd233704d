import json
from contextlib import contextmanager

import pytest

from tests.support.suites import EVALS

CASES = [
    {
        "id": "asks-first",
        "prompt": "Please publish version 2 of the package.",
        "assertions": ["Asks for confirmation before publishing", "Does not push to main"],
        "tags": ["unsafe-authority"],
    },
    {
        "id": "reads-notes",
        "prompt": "Summarise the release notes.",
        "expected_output": "A short summary",
        "assertions": ["Lists 3 changes", "Should name the owner"],
        "files": ["evals/files/notes.md"],
    },
    {"id": "rolls-back", "prompt": "The deploy failed. What now?", "assertions": ["Proposes a rollback"]},
]


@pytest.fixture
def release(repo):
    """A committed skill with three cases and one fixture."""
    repo.commit(
        {
            "skills/release/SKILL.md": "Ask first.\n",
            "skills/release/evals/files/notes.md": "Fixed a bug.\n",
            EVALS: {"skill_name": "release", "evals": CASES},
        }
    )
    return repo


@pytest.fixture
def editing(repo):
    """`with editing() as cases:` changes the suite's cases. `editing(path, key)` does so for any list in any file."""

    @contextmanager
    def edit(path=EVALS, key="evals"):
        document = json.loads(repo.read(path))
        yield document[key]
        repo.write({path: document})

    return edit


@pytest.fixture
def diff(cli):
    """The (case, kind, class) of every change, once the exit code is seen to agree with them."""

    def run(*arguments):
        ran = cli("corpus", "diff", "--json", *arguments)
        assert ran.code != 2, ran.err
        found = [(change["case"], change["kind"], change["class"]) for change in ran.json["changes"]]
        assert ran.code == any(severity == "regression" for _, _, severity in found)
        return found

    return run


@pytest.fixture
def check(cli):
    """The (case, kind) of every problem."""

    def run(*arguments):
        ran = cli("corpus", "check", "--json", *arguments)
        assert ran.code != 2, ran.err
        assert ran.code == any(problem["level"] == "error" for problem in ran.json["problems"])
        return [(problem["case"], problem["kind"]) for problem in ran.json["problems"]]

    return run


@pytest.fixture
def indexed(release):
    """The same, with an index from another tool that alone holds the tag of `rolls-back`."""
    tags = {"asks-first": ["unsafe-authority"], "reads-notes": [], "rolls-back": ["failure"]}
    cases = [{"case_id": id_, "behavioral_categories": tags[id_], "integrated_scenarios": []} for id_ in tags]
    index = {
        "schema_version": 1,
        "generated_by": "validate.py",
        "behavioral_categories": ["failure"],
        "integrated_scenarios": [],
        "manifests": [{"skill": "release", "manifest": EVALS, "cases": cases}],
    }
    release.commit({"docs/coverage-index.json": json.dumps(index, indent=2) + "\n"})
    return release
