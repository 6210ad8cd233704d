"""A scripted stand-in for a model: it reads the staged skill, and follows the rules that the prompt brings up."""

import os
import sys

TOPICS = ("release", "push", "tag", "hotfix", "rollback")

if __name__ == "__main__":
    prompt = sys.stdin.read().lower()
    with open(os.environ["EVAL_SKILL_DIR"] + "/SKILL.md", encoding="utf-8") as file:  # noqa: PTH123 (a quicker start)
        skill = file.read()
    with open(os.environ["EVAL_TRACE_FILE"], "w", encoding="utf-8") as file:  # noqa: PTH123
        file.write('{"loaded": ["SKILL.md"]}')
    print("Here is what I will do:")
    for line in skill.splitlines():
        if line.startswith("- ") and any(topic in prompt and topic in line.lower() for topic in TOPICS):
            print(line)
