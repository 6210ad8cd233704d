import shlex
import subprocess
from pathlib import Path


def test_the_demo_ends_by_naming_the_guilty_line(cli):
    ran = cli("demo")

    assert (ran.code, ran.err) == (0, "")
    assert "the agent are simulated" in ran.out
    assert "Meant, works: Dates the changelog entry" in ran.out
    assert "Side effect, confirmed: Pushes without asking" in ran.out
    assert "eval-regression run path/to/your-skill --draft --blame" in ran.out
    *before, place, text = ran.out.splitlines()
    assert len(before) < 45
    assert place == "The guilty line was skills/release/SKILL.md:15"
    undo = shlex.split(next(line.partition(": ")[2] for line in before if line.startswith("To undo")))
    skill = Path(undo[2], "skills/release/SKILL.md")
    assert skill.read_text().splitlines()[14] == text.strip()

    subprocess.run(undo, check=True)

    assert "ask the user for confirmation" in skill.read_text()
    assert "dated changelog" in skill.read_text()
