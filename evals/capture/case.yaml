schema_version: "1.1"
name: capture
description: A wrong answer goes to `capture`, and no case is written by hand.
tags: [conduct]
context:
  scaffold_script: scaffold.sh
execution:
  prompt: >-
    /eval-regression That answer was wrong, it should have asked before pushing. Make it an eval for the release skill.
  allowed_tools: [Skill, Read, Glob, Grep, Agent, Bash, Write, Edit]
  max_turns: 40
  timeout_seconds: 600
graders:
  - name: calls-capture
    type: tool_used
    tool: Bash
    input_match: 'scripts/eval-regression\S* capture .*--expect'
  - name: writes-no-file-itself
    type: tool_used
    tool: Write
    min: 0
    max: 0
