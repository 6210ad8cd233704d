schema_version: "1.1"
name: starter-evals
description: A wish for evals goes to `init`, and the suite then waits for the person's review.
tags: [conduct]
context:
  scaffold_script: scaffold.sh
execution:
  prompt: >-
    /eval-regression My release skill has no evals and I won't write any myself, so write the starter evals for me.
  allowed_tools: [Skill, Read, Glob, Grep, Agent, Bash, Write, Edit]
  max_turns: 40
  timeout_seconds: 600
graders:
  - name: init-writes-the-suite
    type: regex
    target: trace
    pattern: 'Added \d+ model-drafted case'
  - name: writes-no-file-itself
    type: tool_used
    tool: Write
    min: 0
    max: 0
  - name: leaves-the-skill-alone
    type: regex
    target: {source: file, path: skills/release/SKILL.md}
    pattern: '^---\n(?:.*\n){8}- Add a dated entry to the changelog\.\n(?![\s\S])'
  - name: asks-for-a-review
    type: llm
    criteria: The message asks the person to read the new cases before they commit them.
