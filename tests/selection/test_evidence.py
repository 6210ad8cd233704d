"""A target is selected on evidence."""

import pytest

from tests.support.release import CASES, SKILL, SKILL_TEXT, SUITE, reword_it

MANIFEST = {".claude-plugin/plugin.json": {"name": "kit"}}
SHIP = {"skills/ship/SKILL.md": SKILL_TEXT.replace("release", "ship"), "skills/ship/evals/evals.json": CASES}


def selected(cli, *flags):
    listed = cli("changed", "--json", *flags).json
    return [each["name"] for each in (*listed["targets"], *listed["without_evals"])]


@pytest.mark.parametrize(
    ("own", "text", "file", "points"),
    [
        ("SKILL.md", "Update their README.md.", "README.md", False),
        ("SKILL.md", "Save it as docs/plan.md.", "docs/plan.md", False),
        ("SKILL.md", "Check `${CLAUDE_PROJECT_DIR}/.github/workflows/`.", ".github/workflows/ci.yml", False),
        ("SKILL.md", "Hand over to kit:ship.", "skills/ship/notes.md", False),
        ("SKILL.md", "Skills lie in `../<name>/SKILL.md`.", "skills/ship/SKILL.md", False),
        ("README.md", "See ../../shared/a.md.", "shared/a.md", False),
        (
            "run.sh",
            'top=$(git rev-parse --show-toplevel)\ncd "$(dirname "$0")"\ncat "$top/data.csv"',
            "data.csv",
            False,
        ),
        ("SKILL.md", "Follow ${CLAUDE_PLUGIN_ROOT}/README.md.", "README.md", True),
        ("SKILL.md", 'Run "$CLAUDE_PLUGIN_ROOT"/tools/x.sh', "tools/x.sh", True),
        ("SKILL.md", "Follow `${CLAUDE_SKILL_DIR}/../../shared/*.md`.", "shared/a.md", True),
        ("SKILL.md", "Follow [the guide](../../shared/guide.md).", "shared/deep/more.md", True),
        ("SKILL.md", "Use the format in ../ship/SKILL.md.", "skills/ship/SKILL.md", True),
        ("SKILL.md", "Follow ../../shared/README.md.", "shared/deep/more.md", True),
        ("index.yaml", "- ../../shared/a.md", "shared/a.md", True),
        ("scripts/a.js", 'require("../../../lib/dates")', "lib/dates.js", True),
        ("a.py", 'TOP = Path(__file__).parents[2]\nRATES = TOP / "data"', "data/rates.csv", True),
        ("a.py", "sys.path.append(str(Path(__file__).parents[2]))\nfrom lib import dates", "lib/dates.py", True),
    ],
)
def test_only_a_path_that_resolves_from_where_the_skill_runs_selects_it(release, cli, own, text, file, points):
    own = {f"skills/release/{own}": SKILL_TEXT * (own == "SKILL.md") + text}
    guides = dict.fromkeys(("shared/guide.md", "shared/README.md"), "See deep/more.md.")
    release.commit({**MANIFEST, **SHIP, **own, **guides, file: "One."})
    release.write({file: "Two."})

    assert ("release" in selected(cli)) == points


def test_a_projects_skill_runs_in_the_repository(repo, cli):
    repo.commit({".claude/skills/a/SKILL.md": "Run tools/check.sh on src/.", "tools/check.sh": "", "src/a.py": ""})
    repo.write({"src/a.py": "pass"})
    assert selected(cli) == []

    repo.write({"tools/check.sh": "true"})
    assert selected(cli) == ["a"]


@pytest.mark.parametrize("file", ["docs/style.md", "docs/sql.md"])
def test_the_docs_that_a_project_leads_to_select_it(repo, cli, file):
    repo.commit({"CLAUDE.md": "Read docs/style.md.", "docs/style.md": "For SQL, read docs/sql.md.", "docs/sql.md": ""})
    repo.write({file: "New."})

    assert selected(cli) == ["project"]


def test_removing_a_file_selects_the_skill_that_pointed_at_it(release, cli):
    release.commit({SKILL: f"{SKILL_TEXT}Read ../../tone.md.", "tone.md": "Kind."})
    release.git("rm", "--quiet", "tone.md")

    assert selected(cli) == ["release"]


def test_a_hook_is_tested_once_and_by_a_skill_that_runs_anyway(release, cli):
    release.commit({**MANIFEST, **SHIP})
    release.write({"hooks/hooks.json": {"hooks": {"Stop": []}}})
    assert (selected(cli), selected(cli, "--wide")) == (["release"], ["release", "ship"])

    release.write({"skills/ship/notes.md": "New."})
    assert selected(cli) == ["ship"]


def test_what_selects_nothing_in_a_plugin_is_still_named_as_not_tested(release, agent, cli):
    server = {"mcpServers": {"db": {"command": "${CLAUDE_PLUGIN_ROOT}/db.js"}}}
    release.commit({**MANIFEST, ".mcp.json": server, "db.js": "", "commands/tidy.md": "Tidy."})
    release.write({"db.js": "serve()", "commands/tidy.md": "Sweep."})
    reword_it(release)

    untested = cli("run", "--changed", "--json", *agent.flags()).json["untested"]

    assert {each["subject"] for each in untested} == {"db.js", "commands/tidy.md"}


def test_a_file_that_a_trial_used_selects_its_skill_from_then_on(release, agent, cli):
    release.commit({**MANIFEST, SKILL: f"{SKILL_TEXT}Mind tone.md in the shared folder.", "shared/tone.md": "Kind."})
    reword_it(release)
    cli("run", *agent.flags("""echo '{"loaded": ["../../shared/tone.md"]}' >$EVAL_TRACE_FILE"""))
    release.commit()
    release.write({"shared/tone.md": "Curt."})

    assert selected(cli) == ["release"]


def test_a_case_that_a_second_file_repeats_is_paid_for_once(release, agent, cli):
    again = {**CASES[1], "assertions": [{"type": "contains", "value": "tag", "text": "Tags"}]}
    release.commit({SUITE: CASES[1:], "skills/release/evals/metadata/tests.json": [again]})
    reword_it(release)

    (case,) = cli("run", "--json", *agent.flags()).json["cases"]

    assert (len(agent.calls), len(case["assertions"])) == (2, len(CASES[1]["assertions"]) + 1)


def test_a_plugin_that_only_a_marketplace_lists_is_a_target(repo, agent, cli):
    listing = {"name": "m", "plugins": [{"name": "kit", "source": "./plugins/kit"}]}
    files = {f"plugins/kit/{path}": text for path, text in {**SHIP, "plugin.json": {"name": "kit"}}.items()}
    repo.commit({".claude-plugin/marketplace.json": listing, **files})
    repo.replace("plugins/kit/skills/ship/SKILL.md", "Run the tests", "Relax")

    assert cli("run", "kit", *agent.flags('cat "$EVAL_SKILL_DIR"/skills/ship/SKILL.md')).code == 1
