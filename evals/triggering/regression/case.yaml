schema_version: "1.1"
name: triggering-regression
description: A question about an edit loads eval-regression.
tags: [triggering]
execution:
  prompt: I reworded my release skill this morning. Did that break anything?
  allowed_tools: [Skill, Read]
  disallowed_tools: [Bash, Write, Edit, Agent]
  max_turns: 15
graders:
  - name: loads-eval-regression
    type: tool_used
    tool: Skill
    input_match: '"skill":"(eval-regression:)?eval-regression"'
