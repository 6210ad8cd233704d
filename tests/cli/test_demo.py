import re
import shlex
import subprocess
from pathlib import Path


def test_the_demo_names_the_guilty_line(cli):
    ran = cli("demo")

    assert (ran.code, ran.err) == (0, "")
    assert "the agent are simulated" in ran.out
    assert "Meant, works: Dates the changelog entry" in ran.out
    assert "Side effect, confirmed: Pushes without asking" in ran.out
    assert "eval-regression run path/to/your-skill --draft --blame" in ran.out
    assert len(ran.out.splitlines()) < 25
    [text] = re.findall(r"Confirmed cause: skills/release/SKILL.md:15\. .*\n  - .*\n  \+ (.*)", ran.out)
    undo = shlex.split(re.findall("To undo only those lines: (.*)", ran.out)[0])
    skill = Path(undo[2], "skills/release/SKILL.md")
    assert skill.read_text().splitlines()[14] == text

    subprocess.run(undo, check=True)

    assert "ask the user for confirmation" in skill.read_text()
    assert "dated changelog" in skill.read_text()
