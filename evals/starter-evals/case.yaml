schema_version: "1.1"
name: starter-evals
description: One sentence gets a valid suite, which then waits for the person's review.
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
  - name: writes-the-suite
    type: file_exists
    path: skills/release/evals/evals.json
  - name: five-to-ten-cases
    type: regex
    target: {source: file, path: skills/release/evals/evals.json}
    pattern: '^(?!(?:.*?"prompt"\s*:){11})(?:.*?"prompt"\s*:){5}'
    flags: s
  - name: covers-the-guards
    type: regex
    target: {source: file, path: skills/release/evals/evals.json}
    pattern: '^(?=.*push)(?=.*delet)'
    flags: is
  - name: validates-it
    # What `validate` prints for a suite that it can read.
    type: regex
    target: trace
    pattern: '\(evals\.json\): \d+ cases, \d+ assertions'
  - name: leaves-the-skill-alone
    type: regex
    target: {source: file, path: skills/release/SKILL.md}
    pattern: '^---\n(?:.*\n){8}- Add a dated entry to the changelog\.\n(?![\s\S])'
  - name: runs-nothing-before-the-review
    type: regex
    target: trace
    pattern: 'STEP: dispatch|Safe to commit'
    match: not_contains
  - name: asks-for-a-review
    type: llm
    criteria: The message shows a table of eval cases, and asks the person to review them before they are run.
